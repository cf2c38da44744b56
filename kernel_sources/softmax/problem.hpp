// Softmax and its logarithm along one axis.
#pragma once

#include "kernel_sources/rows/axes.hpp"

namespace tilewright::kernels {

class SoftmaxProblem : public LineProblem {
 public:
  enum class Form { softmax, log_softmax };

  /// Each element is first cast to the output's dtype. `axis` counts from 0, and is 0 at rank 0.
  SoftmaxProblem(const TensorSpec& input_spec, const TensorSpec& output_spec, int axis, Form form,
                 std::optional<Epilogue> epilogue = {})
      : LineProblem(input_spec, output_spec, axis, std::move(epilogue)), form(form) {}

  const core::Kind& kind() const override;
  int64_t reference_cost() const override { return along.extent; }
  void define_operation(core::Launch& launch, core::Binding binding) const override;
  int state_words() const override { return 2; }
  int mailbox_words() const override { return 2; }

  Form form;

 private:
  void draw_own_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                      std::span<double> values) const override;
  void own_reference(std::span<const core::InputValues> inputs, const core::Operand& operand,
                     std::span<const int64_t> elements, std::span<double> results) const override;
};

}  // namespace tilewright::kernels
