// A check in place of a search: for a winner whose kernels have changed, and for generic forms.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "tuner/check/expectation.hpp"
#include "tuner/search/context.hpp"

namespace tilewright::tuner {

/// Compiles a problem's candidates and compares them with the reference, as a search does, but
/// times nothing.
class Recheck {
 public:
  /// It makes the `expectation` if none is given.
  Recheck(TunerContext& context, core::Device& device, const Job& job, SearchLimits limits,
          std::shared_ptr<const Expectation> expectation = {})
      : context_(context),
        device_(device),
        job_(job),
        limits_(std::move(limits)),
        expectation_(std::move(expectation)) {}

  /// Null if the candidate is dropped, does not compile or is wrong. Throws OutOfMemory or
  /// CompileError if no check can be made, and DeviceLost.
  Built checked(const core::Candidate& candidate);
  /// Why `checked` has returned null for it.
  const std::string& failure(const core::Candidate& candidate) const {
    return limits_.dropped.at(candidate.text());
  }
  /// `checked` for an older winner. If it is right, it is stored again for today's kernels.
  Built renew(const StoredWinner& winner);

 private:
  std::string failure_of(const core::Executable& executable);

  TunerContext& context_;
  core::Device& device_;
  const Job& job_;
  SearchLimits limits_;
  std::shared_ptr<const Expectation> expectation_;
};

/// Makes each launch of an executable alone, on buffers of its own. If the device refuses one, the
/// JIT rejects that kernel from then on, and this returns true. It needs no compiler.
bool reject_if_unlaunchable(core::Jit& jit, core::Device& device, const core::Problem& problem,
                            const core::Executable& executable);

}  // namespace tilewright::tuner
