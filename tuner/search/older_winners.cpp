#include "tuner/search/older_winners.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <set>

#include "core/base/log.hpp"
#include "tuner/search/guesses.hpp"

namespace tilewright::tuner {

Recheck::Built Recheck::checked(const core::Candidate& candidate) {
  if (limits_.dropped.contains(candidate.text())) return nullptr;
  Built executable;
  std::string failure;
  try {
    executable = core::Executable::build(context_.jit, device_, job_.plan(candidate));
    failure = failure_of(*executable);
  } catch (const DeviceLost& error) {
    throw fault_of(context_.store, job_, candidate, error);
  } catch (const Error& error) {
    if (executable) throw;
    failure = error.what();
  }
  core::log_debug("checked {} for {}: {}", candidate.text(), job_.request.line,
                  failure.empty() ? "right" : failure);
  if (failure.empty()) return executable;
  limits_.dropped[candidate.text()] = failure;
  return nullptr;
}

std::string Recheck::failure_of(const core::Executable& executable) {
  const core::Problem& problem = *job_.request.problem;
  if (set_bytes(problem) + executable.plan().workspace_bytes() > limits_.memory_bytes) {
    throw OutOfMemory("the problem's tensors are more than a check may take");
  }
  const core::OwnedStream stream = device_.create_stream();
  GuardedBuffers buffers(device_, stream.get(), problem, /*sets=*/1);
  // The checker would blame the candidate for what these throw.
  buffers.prepare(executable.plan());
  Inspector::warm_up(device_);
  if (!expectation_) {
    expectation_ = std::make_shared<const Expectation>(
        job_.request.problem, core::InputStyle::plain, 0, reference_effort(problem, limits_));
  }
  return Checker(buffers).check(executable, expectation_).failure;
}

Recheck::Built Recheck::renew(const StoredWinner& winner) {
  Built executable = checked(winner.candidate);
  if (!executable) return nullptr;
  std::vector<cache::Binary> binaries = binaries_of(*executable);
  cache::Winner record = winner.record;
  record.scope = job_.scope;
  record.created = 0;
  record.binary_keys.clear();
  if (!binaries.empty()) record.compiler = binaries.front().compiler;
  // What failed may be right today, and so becomes a challenger.
  std::erase_if(record.measurements, [](const cache::Measurement& each) {
    return !each.failure.empty() && each.failure != cache::kUntried;
  });
  context_.store.store_winner(std::move(record), std::move(binaries));
  return executable;
}

std::vector<Challenger> challengers_of(const Job& job, const cache::Winner& winner) {
  std::set<std::string> variants = {winner.variant};
  std::set<std::pair<std::string, std::string>> known = {{winner.variant, winner.config}};
  for (const cache::Measurement& each : winner.measurements) {
    variants.insert(each.variant);
    known.emplace(each.variant, each.config);
  }
  std::vector<Challenger> challengers;
  for (const core::Candidate& candidate : all_candidates(job)) {
    const std::string variant(candidate.variant->name());
    if (known.contains({variant, candidate.config.text()})) continue;
    challengers.push_back({candidate, variants.insert(variant).second});
  }
  std::ranges::stable_sort(challengers, std::greater(), &Challenger::leads_new_variant);
  return challengers;
}

}  // namespace tilewright::tuner
