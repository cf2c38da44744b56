// For the kinds whose kernels store their results as they are, unless the call has an epilogue.
#pragma once

#include <optional>

#include "kernel_sources/epilogue/by_offset.hpp"

namespace tilewright::kernels {

class FusingProblem : public core::Problem {
 public:
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  double tolerance(const core::Operand& output) const override;
  bool terms_may_cancel() const override { return epilogue_.has_value(); }

  /// Its tensors have the call's axes, and its accumulator is the operator's own result.
  const std::optional<Epilogue>& epilogue() const { return epilogue_; }
  /// The first output, with the kind's own axes.
  const core::Operand& result() const { return result_; }
  /// Gives `launch` the parameters of by_offset.kernel, if there is an epilogue.
  void define_epilogue(core::Launch& launch, int run, core::Binding binding) const;

 protected:
  /// Adds the tensors that follow the operator's own inputs: the operands of `epilogue`, and the
  /// outputs. `view` is the first output with the kind's own axes. Returns `result()`.
  core::Operand add_result(const TensorSpec& view, std::optional<Epilogue> epilogue);

  /// As those of core::Problem, for the operator alone.
  virtual void draw_own_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                              std::span<double> values) const = 0;
  virtual void own_reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                             std::span<const int64_t> elements,
                             std::span<double> results) const = 0;
  /// Whether the operator only selects or moves elements.
  virtual bool is_exact() const { return false; }

 private:
  std::optional<Epilogue> epilogue_;
  core::Operand result_;
};

}  // namespace tilewright::kernels
