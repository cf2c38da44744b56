// Winners outlive the kernels that they were found with: a check takes the place of a search.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tuner/search/search.hpp"

namespace tilewright::tuner {

/// Compiles a problem's candidates and compares them with the reference, as a search does, but
/// times nothing.
class Recheck {
 public:
  using Built = std::shared_ptr<const core::Executable>;

  Recheck(TunerContext& context, core::Device& device, const Job& job, SearchLimits limits)
      : context_(context), device_(device), job_(job), limits_(std::move(limits)) {}

  /// Null if the candidate is dropped, does not compile or is wrong. Throws OutOfMemory or
  /// CompileError if no check can be made, and DeviceLost.
  Built checked(const core::Candidate& candidate);
  /// The same for an older winner. If it is right, it is stored again for today's kernels.
  Built renew(const StoredWinner& winner);

 private:
  std::string failure_of(const core::Executable& executable);

  TunerContext& context_;
  core::Device& device_;
  const Job& job_;
  SearchLimits limits_;
  std::shared_ptr<const Expectation> expectation_;
};

struct Challenger {
  core::Candidate candidate;
  bool leads_new_variant = false;  ///< the best guess of a variant that the search did not know
};

/// The candidates that the search for this winner did not know of, new variants' best guesses
/// first.
std::vector<Challenger> challengers_of(const Job& job, const cache::Winner& winner);

}  // namespace tilewright::tuner
