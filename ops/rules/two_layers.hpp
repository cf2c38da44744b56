// What operators of two fused layers share: their tensors, `hidden` and the epilogue.
#pragma once

#include "kernel_sources/epilogue/two_layers.hpp"
#include "ops/rules/definition.hpp"
#include "ops/rules/epilogue.hpp"

namespace tilewright::ops {

class TwoLayerRule : public Rule {
 public:
  enum Slot { kInput, kHiddenWeight, kWeight, kHiddenBias, kBias, kResidual };

  explicit TwoLayerRule(const Arguments& arguments);

  void canonicalize(Inputs inputs, Arguments& arguments) const override;
  bool is_known_to_plugins() const override { return epilogue_.is_known_to_plugins(); }

 protected:
  /// The output of `shape`, once all tensors but `input` and `weight` are checked.
  TensorSpec checked_output(Inputs inputs, int64_t hidden, const Dims& shape) const;
  kernels::TwoLayerCall call_of(Inputs inputs, Outputs outputs) const;

 private:
  core::Expression hidden_;
  EpilogueRule epilogue_;
};

/// `definition` with the inputs of a TwoLayerRule, and its parameters after the definition's own.
Definition with_two_layers(Definition definition);

}  // namespace tilewright::ops
