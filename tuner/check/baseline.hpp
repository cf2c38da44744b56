// Every output as a problem's device reference computes it. Where sums are long, the host can
// afford only a few in float64, and this tells it which ones to compute.
#pragma once

#include <cstddef>
#include <vector>

#include "tuner/check/guarded_buffers.hpp"

namespace tilewright::tuner {

class Baseline {
 public:
  /// Runs the reference on the inputs that `buffers` hold. It is empty if the problem has none, or
  /// if the expectation's samples leave nothing out.
  Baseline(GuardedBuffers& buffers, const Expectation& expectation);

  /// Compiles the reference ahead of its first use.
  static void warm_up(core::Device& device, const core::Problem& problem);

  /// The row-major numbers of the few elements now in `buffers` that lie furthest from the
  /// baseline. None is within half of the tolerance.
  std::vector<int64_t> outliers(const GuardedBuffers& buffers, const core::Operand& output) const;

 private:
  struct Output {
    std::vector<std::byte> bytes;  ///< its whole span
    double rms = 0;
  };

  std::vector<Output> outputs_;  ///< by slot
};

}  // namespace tilewright::tuner
