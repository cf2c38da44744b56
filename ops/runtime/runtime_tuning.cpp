// The public tuning functions: from problem lines to the tuner.
#include <tilewright/error.hpp>
#include <tilewright/tuning.hpp>
#include <tilewright/workload.hpp>

#include <fmt/format.h>

#include "core/device/registry.hpp"
#include "kernel_sources/own/problem.hpp"
#include "ops/call/request.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/offline.hpp"
#include "tuner/report.hpp"
#include "tuner/search/generic_forms.hpp"
#include "tuner/timing/timer.hpp"

namespace tilewright {
namespace {

core::Device& opened(Device device) {
  if (device.is_host()) {
    throw InvalidArgument("kernels do not run on the host; name a device, or take Device::best()");
  }
  return *device.internal();
}

tuner::TunerContext& context_of(const Runtime& runtime) {
  return runtime.internal().tuner().context();
}

tuner::WinnerStore& store_of(const Runtime& runtime) { return context_of(runtime).store; }

std::vector<core::Request> requests_to_run(std::span<const ProblemLine> lines, Device device) {
  std::vector<core::Request> requests;
  for (const ProblemLine& line : lines) {
    ops::check_fits(line, opened(device));
    requests.push_back(ops::make_request(line));
  }
  return requests;
}

// Those of the problems that have something to run.
template <class... Place>
std::vector<tuner::Job> jobs_of(std::span<const ProblemLine> lines, const Place&... place) {
  std::vector<tuner::Job> jobs;
  for (const ProblemLine& line : lines) {
    core::Request request = ops::make_request(line);
    if (!request.problem->has_empty_outputs()) jobs.emplace_back(std::move(request), place...);
  }
  return jobs;
}

std::pair<const core::Plugin*, core::Target> find_target(const std::string& name) {
  std::string backends;
  for (const core::PluginFile& file : core::plugin_files()) {
    if (!file.plugin) continue;
    if (auto target = file.plugin->find_target(name))
      return {file.plugin.get(), std::move(*target)};
    backends += (backends.empty() ? "" : ", ") + file.plugin->name();
  }
  throw InvalidArgument(fmt::format(
      "'{}' is no target of any backend ({}); targets have names like sm_90a, gfx942 and spirv",
      name, backends));
}

// Of the devices here. A name such as "spirv" does not settle the width of a subgroup.
std::vector<core::Target> local_targets_named(const std::string& name, const core::Plugin& plugin) {
  std::vector<core::Target> targets;
  const core::BackendCall scope;
  uint32_t count = 0;
  if (plugin.table().count_devices(&count) != TW_OK) return targets;
  for (uint32_t index = 0; index < count; ++index) {
    TwDeviceInfo info{.struct_size = sizeof(TwDeviceInfo)};
    TwTarget target{.struct_size = sizeof(TwTarget)};
    if (plugin.table().describe_device(index, &info, &target) == TW_OK &&
        info.unusable_reason[0] == '\0' && target.name == name) {
      targets.push_back(core::Target::from_abi(plugin.name(), target));
    }
  }
  return targets;
}

}  // namespace

std::vector<ProblemReport> tune(const Runtime& runtime, Device device,
                                std::span<const ProblemLine> problems, const TuneOptions& options) {
  if (!(options.budget_seconds.value_or(0) >= 0)) {
    throw InvalidArgument(
        fmt::format("the budget is {} seconds; it has to be 0 or more", *options.budget_seconds));
  }
  return tuner::tune(runtime.internal().tuner(), opened(device), requests_to_run(problems, device),
                     options);
}

int cover_range(const Runtime& runtime, Device device, std::span<const ProblemLine> members) {
  return tuner::cover_range(context_of(runtime), opened(device), jobs_of(members, opened(device)));
}

ProblemReport bench(const Runtime& runtime, Device device, const ProblemLine& problem) {
  return tuner::bench(runtime.internal().tuner(), opened(device),
                      requests_to_run({&problem, 1}, device).front());
}

ProblemReport explain(const Runtime& runtime, Device device, const ProblemLine& problem) {
  return tuner::explain(context_of(runtime), {ops::make_request(problem), opened(device)});
}

bool is_covered(const Runtime& runtime, Device device, const ProblemLine& problem) {
  const std::vector<tuner::Job> jobs = jobs_of({&problem, 1}, opened(device));
  return jobs.empty() || runtime.internal().tuner().covering(jobs.front()).has_value();
}

bool is_covered(const Runtime& runtime, Device device, const OwnKernelLine& kernel) {
  return store_of(runtime).has_whole_winner(kernel.text, opened(device),
                                            kernels::OwnVariant::fingerprint());
}

ProblemReport explain_for_target(const Runtime& runtime, const std::string& target,
                                 const ProblemLine& problem) {
  const auto [plugin, typical] = find_target(target);
  return tuner::explain(context_of(runtime), {ops::make_request(problem), *plugin, typical});
}

bool is_covered_for_target(const Runtime& runtime, const std::string& target,
                           const ProblemLine& problem) {
  const auto [plugin, typical] = find_target(target);
  const std::vector<tuner::Job> jobs = jobs_of({&problem, 1}, *plugin, typical);
  return jobs.empty() || runtime.internal().tuner().covering(jobs.front()).has_value();
}

void preload(const Runtime& runtime, Device device, std::span<const ProblemLine> problems) {
  ops::prepare(problems, runtime.internal().dispatcher(), opened(device));
}

std::vector<ProblemReport> compile(const Runtime& runtime, const std::string& target,
                                   std::span<const ProblemLine> problems) {
  const auto [plugin, typical] = find_target(target);
  std::vector<core::Target> targets = local_targets_named(typical.name, *plugin);
  // A problem has one untimed winner for each target name, and the last that is stored stands.
  targets.push_back(typical);
  std::vector<std::string> failures;
  for (const core::Target& each : targets) {
    const auto more = tuner::compile_untimed(store_of(runtime), jobs_of(problems, *plugin, each));
    failures.resize(more.size());
    for (size_t i = 0; i < more.size(); ++i) {
      if (failures[i].empty()) failures[i] = more[i];
    }
  }

  std::vector<ProblemReport> reports;
  auto failure = failures.begin();
  for (const ProblemLine& problem : problems) {
    ProblemReport& report = reports.emplace_back(
        tuner::explain(context_of(runtime), {ops::make_request(problem), *plugin, typical}));
    if (report.origin != Origin::nothing_to_run) report.error = *failure++;
  }
  return reports;
}

DeviceRates measure_rates(Device device) { return tuner::measure_rates(opened(device)); }

std::vector<CheckResult> check(Device device, std::span<const ProblemLine> problems,
                               const CheckOptions& options) {
  return tuner::check(opened(device), requests_to_run(problems, device), options);
}

}  // namespace tilewright
