// Folds the elements along some axes into one result.
#pragma once

#include "kernel_sources/reduction/folds.hpp"
#include "kernel_sources/rows/axes.hpp"

namespace tilewright::kernels {

struct ReductionParameters {
  Fold fold = Fold::sum;
  /// The reduced axes, counted from 0. An empty list reduces nothing. An index counts over them in
  /// row-major order.
  std::vector<int> axes;
  double correction = 1;  ///< of a variance
  double order = 2;       ///< of Fold::norm_p
};

class ReductionProblem : public FusingProblem {
 public:
  /// The outputs may keep the reduced axes, with extent 1, or not. Unless they hold positions,
  /// counts or truths, each element of the input is first cast to their dtype. With an `epilogue`,
  /// there is one spec, and it is floating.
  ReductionProblem(const TensorSpec& input_spec, std::span<const TensorSpec> output_specs,
                   const ReductionParameters& parameters, std::optional<Epilogue> epilogue = {});

  const core::Kind& kind() const override;
  int64_t reference_cost() const override { return length(); }

  int64_t result_count() const { return count_of(kept); }
  /// The elements that go into one result.
  int64_t length() const { return count_of(reduced); }

  Fold fold;
  DType cast;  ///< what each element is first cast to
  double correction;
  double order;
  Axes kept;
  Axes reduced;
  core::Operand input;                 ///< has the kept axes, then the reduced
  std::vector<core::Operand> outputs;  ///< have the kept axes

 private:
  void draw_own_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                      std::span<double> values) const override;
  void own_reference(std::span<const core::InputValues> inputs, const core::Operand& operand,
                     std::span<const int64_t> elements, std::span<double> results) const override;
  bool is_exact() const override { return traits_of(fold).is_exact; }
};

}  // namespace tilewright::kernels
