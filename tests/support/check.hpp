// What the tests of kernels assert, with the machinery of `tilewright check`.
#pragma once

#include <tilewright/device.hpp>

#include <string>

#include "core/plan/problem.hpp"

namespace tilewright::test {

struct CandidateFilter {
  /// Only this variant, which then has to accept the problem; empty for all that do.
  std::string variant;
  /// How many configurations of each variant, the best guess among them; 0 for all. The variable
  /// TILEWRIGHT_TEST_ALL_CONFIGS=1 asks for all in every test.
  int configs_per_variant = 2;
  /// Whether the generic form is tried too, where there is one.
  bool generic = true;
};

/// Fails the test for each candidate that does not compile, disagrees with the reference on plain
/// or hostile inputs, writes where it should not, or gives other bits on a second run. Returns how
/// many it tried, which is never 0 in a test that passes.
int expect_candidates_right(const core::Problem& problem, Device device,
                            const CandidateFilter& filter = {});

/// Fails the test for each candidate that does not compile for `target`, such as "sm_90a". It needs
/// no device, and marks the test as skipped if the target's compiler is not installed.
int expect_candidates_compile(const core::Problem& problem, const std::string& target,
                              const CandidateFilter& filter = {});

}  // namespace tilewright::test
