#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tuner/check/baseline.hpp"
#include "tuner/check/inspector.hpp"
#include "tuner/check/summary_check.hpp"

namespace tilewright::tuner {

struct Verdict {
  std::string failure;  ///< empty if the candidate is right
  double seconds = 0;   ///< the faster of its two runs, launch latency included
};

/// Runs candidates on the first set of guarded buffers, and finds what they get wrong.
class Checker {
 public:
  explicit Checker(GuardedBuffers& buffers);

  /// Runs a candidate twice, on poisoned outputs. Throws DeviceLost, and nothing else.
  Verdict check(const core::Executable& executable,
                const std::shared_ptr<const Expectation>& expectation);
  /// Puts the inputs on the device, unless they are there.
  void load(const std::shared_ptr<const Expectation>& expectation);

 private:
  using Failure = std::optional<std::string>;

  Verdict run_twice(const core::Executable& executable);
  void run(const core::Executable& executable, const core::Event& start, const core::Event& end);
  Failure memory_failure(std::span<const ScanReport> reports);
  Failure value_failure(const core::Operand& output, std::span<const ScanReport> reports);
  Failure sample_failure(const core::Operand& output, const ScanReport& report);
  Failure counter_failure();

  GuardedBuffers& buffers_;
  Inspector inspector_;
  std::vector<core::Event> events_;
  std::shared_ptr<const Expectation> loaded_;
  std::map<std::shared_ptr<const Expectation>, Baseline> baselines_;
  SummaryCheck summary_check_;
  std::vector<uint32_t> input_checksums_;  ///< by slot
};

}  // namespace tilewright::tuner
