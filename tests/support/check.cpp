#include "tests/support/check.hpp"

#include <tilewright/error.hpp>

#include <gtest/gtest.h>

#include <cstdlib>

#include "core/device/registry.hpp"
#include "core/dispatch/jit.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/search/task_pool.hpp"

namespace tilewright::test {
namespace {

core::Request request_for(const core::Problem& problem) {
  std::string line = problem.kind().name;
  for (const core::Operand& operand : problem.operands()) {
    line += " " + operand.name + "=" + operand.text();
  }
  return {.line = line, .problem = {std::shared_ptr<void>(), &problem}};
}

CheckOptions options_for(const CandidateFilter& filter) {
  const bool all = std::getenv("TILEWRIGHT_TEST_ALL_CONFIGS") != nullptr;
  return {.configs_per_variant = all ? 0 : filter.configs_per_variant, .variant = filter.variant};
}

void fail_for_want_of_candidates(const core::Request& request, const core::Target& target,
                                 const CandidateFilter& filter) {
  std::string reasons;
  if (!request.problem->has_empty_outputs()) {
    for (const core::Offer& offer : core::offers(request, target)) {
      reasons += "\n  " + std::string(offer.variant->name()) + ": " + offer.fit.reason;
    }
  }
  ADD_FAILURE() << "no candidate " << filter.variant << " for " << request.line << reasons;
}

void skip(const std::string& reason) { GTEST_SKIP() << reason; }

int expect_compiles(const core::Request& request, const core::Plugin& plugin,
                    const core::Target& target, const CandidateFilter& filter) {
  const std::vector<core::Candidate> candidates =
      tuner::candidates_to_check(request, target, options_for(filter), filter.generic);
  if (candidates.empty()) fail_for_want_of_candidates(request, target, filter);

  tuner::TaskPool pool(tuner::available_cores());
  std::vector<tuner::Task<void>> tasks;
  for (const core::Candidate& candidate : candidates) {
    tasks.push_back(pool.submit([&] {
      const core::Plan plan = candidate.plan(*request.problem, target);
      for (const core::Launch& launch : plan.packing) core::compile(plugin, target, launch);
      for (const core::Launch& launch : plan.launches) core::compile(plugin, target, launch);
    }));
  }
  for (size_t i = 0; i < tasks.size(); ++i) {
    try {
      tasks[i].get();
    } catch (const Error& error) {
      ADD_FAILURE() << request.line << "\n"
                    << tuner::name_of(candidates[i]).text() << ": " << error.what();
    }
  }
  return static_cast<int>(tasks.size());
}

}  // namespace

int expect_candidates_right(const core::Problem& problem, Device device,
                            const CandidateFilter& filter) {
  const core::Request request = request_for(problem);
  const std::vector<CheckResult> results =
      tuner::check(*device.internal(), {&request, 1}, options_for(filter), filter.generic);
  if (results.empty()) fail_for_want_of_candidates(request, device.internal()->target(), filter);
  for (const CheckResult& result : results) {
    if (result.failure.empty()) continue;
    ADD_FAILURE() << request.line << "\n" << result.name.text() << ": " << result.failure;
  }
  return static_cast<int>(results.size());
}

int expect_candidates_compile(const core::Problem& problem, const std::string& target,
                              const CandidateFilter& filter) {
  for (const core::PluginFile& file : core::plugin_files()) {
    const auto found = file.plugin ? file.plugin->find_target(target) : std::nullopt;
    if (found && file.plugin->compiler_version()) {
      return expect_compiles(request_for(problem), *file.plugin, *found, filter);
    }
  }
  skip("no compiler for " + target + " is installed");
  return 0;
}

}  // namespace tilewright::test
