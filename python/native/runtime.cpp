#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tilewright/error.hpp>
#include <tilewright/runtime.hpp>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

using namespace nb::literals;

constexpr std::pair<const char*, TuningMode> kModes[] = {{"first-call", TuningMode::first_call},
                                                         {"background", TuningMode::background},
                                                         {"off", TuningMode::off},
                                                         {"cache-only", TuningMode::cache_only}};

TuningMode mode_named(const std::string& name) {
  for (const auto& [known, mode] : kModes) {
    if (name == known) return mode;
  }
  throw InvalidArgument("tuning must be first-call, background, off or cache-only, not " + name);
}

void construct(Runtime* self, const std::optional<std::string>& tuning,
               const std::optional<std::string>& cache_path,
               const std::optional<std::vector<std::string>>& readonly_caches,
               const std::optional<std::string>& capture_path, std::optional<double> budget_seconds,
               std::optional<double> neighbour_ratio) {
  Settings settings = Settings::from_environment();
  if (tuning) settings.tuning = mode_named(*tuning);
  settings.cache_path = cache_path.value_or(settings.cache_path);
  settings.readonly_caches = readonly_caches.value_or(settings.readonly_caches);
  settings.capture_path = capture_path.value_or(settings.capture_path);
  settings.budget_seconds = budget_seconds.value_or(settings.budget_seconds);
  settings.neighbour_ratio = neighbour_ratio.value_or(settings.neighbour_ratio);
  new (self) Runtime(std::move(settings));
}

/// A runtime pickles as a call of its constructor with the settings that it has.
nb::tuple reduce(const Runtime& runtime) {
  const Settings& settings = runtime.settings();
  nb::dict given;
  for (const auto& [name, mode] : kModes) {
    if (mode == settings.tuning) given["tuning"] = name;
  }
  given["cache_path"] = settings.cache_path;
  given["readonly_caches"] = settings.readonly_caches;
  given["capture_path"] = settings.capture_path;
  given["budget_seconds"] = settings.budget_seconds;
  given["neighbour_ratio"] = settings.neighbour_ratio;
  const nb::object partial = nb::module_::import_("functools").attr("partial");
  return nb::make_tuple(partial(nb::type<Runtime>(), **given), nb::tuple());
}

nb::dict statistics_of(const Runtime& runtime) {
  const Statistics statistics = runtime.statistics();
  nb::dict result;
  result["compiles"] = statistics.compiles;
  result["timings"] = statistics.timings;
  result["problems_tuned"] = statistics.problems_tuned;
  result["cache_hits"] = statistics.cache_hits;
  return result;
}

std::vector<std::string> usable_devices() {
  std::vector<std::string> names;
  for (const PluginDescription& plugin : list_plugins()) {
    for (const DeviceDescription& device : plugin.devices) {
      if (device.unusable_reason.empty()) names.push_back(device.name);
    }
  }
  return names;
}

}  // namespace

void bind_runtime(nb::module_& module) {
  const nb::call_guard<WithoutGil> unlocked;
  nb::class_<Runtime>(module, "Runtime", "Settings that are not given come from the environment.")
      .def("__init__", construct, nb::kw_only(), "tuning"_a = nb::none(),
           "cache_path"_a = nb::none(), "readonly_caches"_a = nb::none(),
           "capture_path"_a = nb::none(), "budget_seconds"_a = nb::none(),
           "neighbour_ratio"_a = nb::none())
      .def_static("shared", [] { return Runtime::shared(); })
      .def("__reduce__", reduce)
      .def("statistics", statistics_of)
      .def("freeze_kernels", &Runtime::freeze_kernels, "frozen"_a)
      .def("pause_tuning", &Runtime::pause_tuning, unlocked)
      .def("resume_tuning", &Runtime::resume_tuning, unlocked)
      .def("wait_for_tuning", &Runtime::wait_for_tuning, unlocked);
  module.def("devices", usable_devices, "The names that `target` takes.");
}

}  // namespace tilewright::python
