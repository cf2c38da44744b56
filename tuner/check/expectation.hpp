// The host's side of a check: the inputs, and what a right kernel makes of them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/plan/problem.hpp"

namespace tilewright::tuner {

/// One period of each input. Its length is prime, so that no two rows or channels are alike.
struct Inputs {
  static constexpr int64_t kLongPeriod = 1'000'003;
  static constexpr int64_t kShortPeriod = 65'521;

  static Inputs draw(const core::Problem& problem, core::InputStyle style, uint64_t seed,
                     int64_t period = kLongPeriod);

  std::vector<core::InputValues> values;      ///< by slot; empty for an output
  std::vector<std::vector<std::byte>> bytes;  ///< the same, in each input's dtype
};

/// Some or all elements of an output, with their float64 values.
struct Sample {
  std::vector<int64_t> elements;  ///< ascending row-major numbers
  std::vector<double> exact;
  double rms = 0;  ///< of the finite ones
};

class Expectation {
 public:
  /// `effort` is about how many input elements the reference may read for each output. It takes
  /// more for an output's first and last element, unless it is 0: then no value is compared.
  Expectation(std::shared_ptr<const core::Problem> problem, core::InputStyle style, uint64_t seed,
              int64_t effort);

  const Inputs& inputs() const { return inputs_; }
  const Sample& sample(const core::Operand& output) const { return samples_[output.slot]; }
  /// The sample of just these ascending elements.
  Sample sample_of(const core::Operand& output, std::vector<int64_t> elements) const;

  /// Describes the first of `results` that is not what `sample` says.
  std::optional<std::string> mismatch(const core::Operand& output, const Sample& sample,
                                      std::span<const double> results) const;

 private:
  bool is_cancellation(const core::Operand& output, const Sample& sample,
                       std::span<const double> results, std::span<const size_t> suspects) const;

  std::shared_ptr<const core::Problem> problem_;
  Inputs inputs_;
  std::vector<Sample> samples_;  ///< by slot
};

}  // namespace tilewright::tuner
