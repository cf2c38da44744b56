// Holds the library's kernels and plans against the lists of parameters in the kernel files. It
// needs no device and no compiler. `--gtest_filter='*pool*'` takes one kind of problem.
#include <tilewright/error.hpp>
#include <tilewright/workload.hpp>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "core/device/registry.hpp"
#include "ops/call/request.hpp"
#include "tests/kernel_sources/parameters/audit.hpp"
#include "tuner/check/inspector.hpp"
#include "tuner/timing/clock.hpp"

namespace tilewright::test {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = TILEWRIGHT_SOURCE_DIR;

const KernelFiles& kernel_files() {
  static const KernelFiles kFiles = [] {
    KernelFiles files;
    for (const fs::path& base : {kRoot / "kernel_sources", kRoot / "tuner"}) {
      for (const fs::path& file : fs::recursive_directory_iterator(base)) {
        if (file.extension() != ".kernel" && file.extension() != ".cu") continue;
        std::ifstream stream(file);
        const std::string path = file.lexically_relative(base);
        files.try_emplace(path, path, std::string(std::istreambuf_iterator(stream), {}));
      }
    }
    return files;
  }();
  return kFiles;
}

const std::vector<std::pair<std::string, std::string>> kTargetNames{
    {"cuda", "sm_90a"},  {"cuda", "sm_80"},   {"rocm", "gfx942"},
    {"rocm", "gfx1100"}, {"vulkan", "spirv"}, {"vulkan", "spirv_basic"}};

// Those of the backends that were built.
std::vector<core::Target> targets() {
  std::vector<core::Target> targets;
  for (const auto& [backend, name] : kTargetNames) {
    const core::Plugin* plugin = core::find_plugin(backend);
    if (plugin != nullptr) targets.push_back(plugin->find_target(name).value());
  }
  return targets;
}

std::vector<std::string> workload_files() {
  std::vector<std::string> paths;
  for (const char* folder : {"cli/conformance", "benchmarks"}) {
    for (const fs::path& file : fs::directory_iterator(kRoot / folder)) {
      if (file.extension() != ".txt" || file.stem() == "CMakeLists") continue;
      paths.push_back(file.lexically_relative(kRoot));
    }
  }
  std::ranges::sort(paths);
  return paths;
}

struct Findings {
  /// Each fault once, with the first plan that has it.
  std::map<std::string, std::string> faults;
  std::set<const KernelFile*> files;
  /// For every variant of the kinds met, how many of its plans were audited.
  std::map<const core::Variant*, int> plans;
};

// The best guess and a few others, which change from call to call.
std::vector<core::Config> some_of(std::vector<core::Config> configs, size_t turn) {
  constexpr size_t kOthers = 3;
  if (configs.size() <= 1 + kOthers) return configs;
  const size_t others = configs.size() - 1;
  std::vector<core::Config> some{configs.front()};
  for (size_t i = 0; i < kOthers; ++i) {
    some.push_back(configs[1 + (turn + i * others / kOthers) % others]);
  }
  return some;
}

void audit_candidate(const core::Request& request, const core::Target& target,
                     const core::Candidate& candidate, Findings& findings) {
  core::Plan plan;
  try {
    plan = candidate.plan(*request.problem, target);
  } catch (const InvalidArgument&) {
    return;  // beyond a limit, and so never on offer
  }
  ++findings.plans[candidate.variant];
  const Faults faults = audit_plan(kernel_files(), plan, target, findings.files);
  if (faults.empty()) return;
  const std::string place =
      fmt::format("{} on {}, for {}", candidate.text(), target.name, request.line);
  for (const std::string& fault : faults) findings.faults.try_emplace(fault, place);
}

void audit_problem(const core::Request& request, const core::Target& target, Findings& findings) {
  const core::Problem& problem = *request.problem;
  for (const core::Variant* variant : problem.kind().variants) {
    const int turn = findings.plans[variant];
    if (variant->fit(problem, target).level == core::Fit::Level::refused) continue;
    for (const core::Config& config : some_of(variant->configs(problem, target), turn)) {
      audit_candidate(request, target, {variant, config}, findings);
      if (!variant->has_generic_form()) continue;
      audit_candidate(request, target, {variant, config, core::Binding::generic}, findings);
    }
  }
}

const Findings& audit_workload(const std::string& path) {
  static std::map<std::string, Findings> audited;
  const auto [entry, is_new] = audited.try_emplace(path);
  if (!is_new) return entry->second;
  const std::vector<core::Target> all = targets();
  for (const ProblemLine& line : problems_of(read_workload(kRoot / path))) {
    const core::Request request = ops::make_request(line);
    for (const core::Target& target : all) audit_problem(request, target, entry->second);
  }
  return entry->second;
}

Faults audit_utility_kernels(std::set<const KernelFile*>& reached) {
  const core::Plan plan{.launches = {tuner::scan_launch(tuner::Region::around(64), nullptr),
                                     tuner::gather_launch(1, DType::f32),
                                     tuner::delay_launch(1, 32)}};
  return audit_plan(kernel_files(), plan, {}, reached);
}

TEST(Lists, NameWhatTheirFilesUse) {
  for (const auto& [path, file] : kernel_files()) {
    for (const std::string& fault : audit_file(kernel_files(), file)) ADD_FAILURE() << fault;
  }
}

TEST(Lists, AreKeptByTheTunersLaunches) {
  std::set<const KernelFile*> reached;
  EXPECT_EQ(audit_utility_kernels(reached), Faults{});
}

TEST(DTypes, AreInKernelsWhatTheTableSays) {
  Macros macros;
  for (const Statement& each : kernel_files().at("common/types.kernel").statements) {
    if (each.kind == Statement::Kind::define) macros[each.macro.name] = &each.macro;
  }
  const auto value_of = [&](const std::string& text) {
    const Value value = evaluate(expand(tokenize(text), macros));
    EXPECT_EQ(value.error, "") << text;
    return value.number;
  };
  for (const DTypeInfo& each : kDTypes) {
    EXPECT_EQ(value_of(fmt::format("DTYPE_{}", each.safetensors_name)),
              static_cast<int>(each.dtype));
    EXPECT_EQ(value_of(fmt::format("SIZE_OF(DTYPE_{})", each.safetensors_name)), each.bytes);
  }
  EXPECT_EQ(value_of(fmt::format("SIZE_OF({})", std::size(kDTypes))), 0);
}

class Plans : public testing::TestWithParam<std::string> {};

TEST_P(Plans, KeepToTheLists) {
  const Findings& findings = audit_workload(GetParam());
  EXPECT_FALSE(findings.files.empty());
  for (const auto& [fault, place] : findings.faults) ADD_FAILURE() << fault << "\n  in " << place;
}

INSTANTIATE_TEST_SUITE_P(, Plans, testing::ValuesIn(workload_files()), [](const auto& info) {
  const fs::path path = info.param;
  return fmt::format("{}_{}", path.parent_path().filename().string(), path.stem().string());
});

TEST(Coverage, ThePlansReachEveryFileAndVariant) {
  if (targets().size() < kTargetNames.size()) GTEST_SKIP() << "a backend was not built";
  Findings all;
  audit_utility_kernels(all.files);
  for (const std::string& path : workload_files()) {
    const Findings& findings = audit_workload(path);
    all.files.insert(findings.files.begin(), findings.files.end());
    for (const auto& [variant, count] : findings.plans) all.plans[variant] += count;
  }
  for (const auto& [path, file] : kernel_files()) EXPECT_TRUE(all.files.contains(&file)) << path;
  for (const auto& [variant, count] : all.plans) EXPECT_GT(count, 0) << variant->name();
}

}  // namespace
}  // namespace tilewright::test
