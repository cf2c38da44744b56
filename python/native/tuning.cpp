// What tilewright/_tuning.py builds on.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tilewright/tuning.hpp>
#include <tilewright/workload.hpp>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

using Lines = std::vector<WorkloadLine>;

Device device_named(const std::optional<std::string>& target) {
  return target ? Device(*target) : Device::best();
}

std::vector<ProblemReport> tune_lines(const Runtime& runtime,
                                      const std::optional<std::string>& target, const Lines& lines,
                                      std::vector<size_t> network_steps,
                                      std::optional<double> budget_seconds, bool exhaustive,
                                      bool retune) {
  const Device device = device_named(target);
  std::vector<ProblemReport> reports = tune(runtime, device, problems_of(lines),
                                            {.budget_seconds = budget_seconds,
                                             .exhaustive = exhaustive,
                                             .retune = retune,
                                             .network_steps = std::move(network_steps)});
  for (const WorkloadLine& line : lines) {
    if (line.is_range()) cover_range(runtime, device, line.members());
  }
  return reports;
}

std::vector<ProblemReport> explain_lines(const Runtime& runtime,
                                         const std::optional<std::string>& target,
                                         const Lines& lines) {
  std::vector<ProblemReport> reports;
  for (const ProblemLine& problem : problems_of(lines)) {
    reports.push_back(explain(runtime, device_named(target), problem));
  }
  return reports;
}

void bind_reports(nb::module_& module) {
  nb::class_<CandidateReport>(module, "CandidateReport")
      .def_prop_ro("name", [](const CandidateReport& self) { return self.name.text(); })
      .def_ro("seconds", &CandidateReport::seconds)
      .def_ro("reason", &CandidateReport::reason);
  nb::class_<ProblemReport>(module, "ProblemReport")
      .def_ro("line", &ProblemReport::line)
      .def_prop_ro("choice", [](const ProblemReport& self) { return self.choice.text(); })
      .def_prop_ro("origin", [](const ProblemReport& self) { return name_of(self.origin); })
      .def_ro("seconds", &ProblemReport::seconds)
      .def_ro("candidates", &ProblemReport::candidates)
      .def_ro("error", &ProblemReport::error)
      .def("__repr__", [](const ProblemReport& self) {
        const std::string outcome = self.choice.text() + " (" + name_of(self.origin) + ")";
        return "<" + self.line + ": " + (self.error.empty() ? outcome : self.error) + ">";
      });
}

}  // namespace

void bind_tuning(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<WithoutGil> unlocked;
  bind_reports(module);
  nb::class_<WorkloadLine>(module, "WorkloadLine")
      .def(nb::init<std::string, std::string>())
      .def_prop_ro("problems", &WorkloadLine::problems);
  module.attr("__version__") = TILEWRIGHT_VERSION;
  module.def("read_workload", [](const std::string& path) { return read_workload(path); });
  module.def("tune", tune_lines, "runtime"_a, "target"_a.none(), "lines"_a, "network_steps"_a,
             "budget_seconds"_a.none(), "exhaustive"_a, "retune"_a, unlocked);
  module.def("explain", explain_lines, "runtime"_a, "target"_a.none(), "lines"_a, unlocked);
  module.def(
      "preload",
      [](const Runtime& runtime, const std::optional<std::string>& target, const Lines& lines) {
        preload(runtime, device_named(target), problems_of(lines));
      },
      "runtime"_a, "target"_a.none(), "lines"_a, unlocked);
}

}  // namespace tilewright::python
