// Running sums and products along one axis.
#pragma once

#include "kernel_sources/rows/axes.hpp"

namespace tilewright::kernels {

class ScanProblem : public LineProblem {
 public:
  enum class Operation { sum, product };

  /// Each element is first cast to the output's dtype, which is not bool. `axis` counts from 0, and
  /// is 0 at rank 0.
  ScanProblem(const TensorSpec& input_spec, const TensorSpec& output_spec, int axis,
              Operation operation)
      : LineProblem(input_spec, output_spec, axis), operation(operation) {}

  const core::Kind& kind() const override;
  int64_t reference_cost() const override { return along.extent; }
  void define_operation(core::Launch& launch, core::Binding binding) const override;
  int state_words() const override;
  int mailbox_words() const override;

  Operation operation;

 private:
  void draw_own_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                      std::span<double> values) const override;
  void own_reference(std::span<const core::InputValues> inputs, const core::Operand& operand,
                     std::span<const int64_t> elements, std::span<double> results) const override;
};

}  // namespace tilewright::kernels
