// What problems of two fused layers share: a dense layer over the channels, whose activations are
// never stored, and a second layer that ends in an epilogue.
#pragma once

#include <tilewright/problem_line.hpp>

#include <optional>
#include <vector>

#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

/// A call's tensors, already checked.
struct TwoLayerCall {
  TensorSpec input;          ///< [N, C, ...]
  TensorSpec hidden_weight;  ///< [hidden, C]
  TensorSpec weight;         ///< [hidden, ...]
  std::optional<TensorSpec> hidden_bias;
  core::Expression hidden_activation;  ///< of the accumulator alone
  core::Expression epilogue;
  std::vector<NamedSpec> operands;  ///< of the epilogue, broadcast to the outputs' shape
  std::vector<TensorSpec> outputs;
};

class TwoLayerProblem : public core::Problem {
 public:
  core::Operand input, hidden_weight, weight;
  std::optional<core::Operand> hidden_bias;
  core::Expression hidden_activation;
  Epilogue epilogue;

  int64_t images() const { return input.shape[0]; }
  int64_t channels() const { return input.shape[1]; }
  int64_t hidden() const { return weight.shape[0]; }

  /// Gives `launch` HIDDEN_BIAS and HIDDEN_BIAS_STRIDE, if there is such a bias.
  void define_hidden_bias(core::Launch& launch) const;

  bool terms_may_cancel() const override { return true; }

 protected:
  explicit TwoLayerProblem(TwoLayerCall call);

  /// The hidden bias of `unit`, or 0, for the reference.
  double hidden_bias_of(std::span<const core::InputValues> inputs, int64_t unit) const;
};

}  // namespace tilewright::kernels
