#include "tuner/search/recheck.hpp"

#include <tilewright/error.hpp>

#include <algorithm>

#include "core/base/log.hpp"
#include "tuner/check/checker.hpp"

namespace tilewright::tuner {

Built Recheck::checked(const core::Candidate& candidate) {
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
  const std::lock_guard turn(context_.checking);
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

Built Recheck::renew(const StoredWinner& winner) {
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
    return is_generic_check(each) || (!each.failure.empty() && each.failure != cache::kUntried);
  });
  context_.store.store_winner(std::move(record), std::move(binaries));
  return executable;
}

bool reject_if_unlaunchable(core::Jit& jit, core::Device& device, const core::Problem& problem,
                            const core::Executable& executable) {
  const core::OwnedStream stream = device.create_stream();
  GuardedBuffers buffers(device, stream.get(), problem, /*sets=*/1);
  buffers.load(Inputs::draw(problem, core::InputStyle::plain, 0, Inputs::kShortPeriod), 0);
  buffers.prepare(executable.plan());
  const std::vector<const core::Launch*> launches = launches_of(executable.plan());
  bool is_rejected = false;
  for (size_t i = 0; i < launches.size() && !is_rejected; ++i) {
    try {
      core::Executable(device, {.launches = {*launches[i]}}, {executable.modules()[i]})
          .launch(stream.get(), buffers.memory(0));
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      const std::string reason =
          fmt::format("cannot launch {}: {}", launches[i]->text().name, error.what());
      core::warn_once(reason + "; it gives way to the next candidate");
      jit.reject(device, *launches[i], reason);
      is_rejected = true;
    }
  }
  device.synchronize(stream.get());
  return is_rejected;
}

}  // namespace tilewright::tuner
