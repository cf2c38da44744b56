// Padding and interpolation: along each axis, an output reads the input at a position of its own.
#pragma once

#include <vector>

#include "kernel_sources/epilogue/fusing_problem.hpp"

namespace tilewright::kernels {

/// From an output's coordinate along one axis to the input's.
struct AxisMap {
  /// The values are those of MODE_* in axes.kernel.
  enum class Mode { same, constant, reflect, replicate, circular, nearest, linear };

  Mode mode = Mode::same;
  /// Padding: the input's elements `first` to `first + length - 1` lie at the outputs from `shift`.
  int64_t first = 0, length = 0, shift = 0;
  /// Interpolation: the inputs from one output to the next.
  double scale = 1;
  /// Whether an element's position is that of its centre, half a step in.
  bool is_centred = false;
};

class ResizeProblem final : public FusingProblem {
 public:
  /// `axes` has a map for each axis, and `fill` is what constant padding gives.
  ResizeProblem(const TensorSpec& input_spec, const TensorSpec& output_spec,
                std::vector<AxisMap> axes, double fill, std::optional<Epilogue> epilogue = {});

  const core::Kind& kind() const override;
  int64_t reference_cost() const override { return int64_t{16} << linear_axes(); }
  bool terms_may_cancel() const override { return true; }

  int linear_axes() const;

  core::Operand input, output;
  std::vector<AxisMap> axes;
  double fill;

 private:
  void draw_own_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                      std::span<double> values) const override;
  void own_reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                     std::span<const int64_t> elements, std::span<double> results) const override;
  bool is_exact() const override { return linear_axes() == 0; }
};

}  // namespace tilewright::kernels
