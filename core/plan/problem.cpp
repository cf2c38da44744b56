#include "core/plan/problem.hpp"

#include <algorithm>

namespace tilewright::core {

bool Problem::has_empty_outputs() const {
  return std::ranges::none_of(operands_, [](const Operand& operand) {
    return operand.is_output && operand.elements() > 0;
  });
}

int64_t Problem::bytes_moved() const {
  int64_t bytes = 0;
  for (const Operand& operand : operands_) {
    bytes += std::min(operand.elements(), operand.span()) * size_of(operand.dtype);
  }
  return bytes;
}

bool Problem::can_overwrite(const Operand& input) const {
  const Operand& output = operands_.back();
  return can_run_in_place() && !input.is_output && output.span() == output.elements() &&
         input.dtype == output.dtype && input.shape == output.shape &&
         input.strides == output.strides && input.alignment <= output.alignment;
}

double Problem::tolerance(const Operand& output) const {
  switch (output.dtype) {
    case DType::f32:
      return 1e-4;
    case DType::f16:
      return 2e-3;
    case DType::bf16:
      return 1.6e-2;
    default:
      return 0;
  }
}

Operand Problem::add_input(std::string name, const TensorSpec& spec) {
  return add(std::move(name), spec, false);
}

Operand Problem::add_output(std::string name, const TensorSpec& spec) {
  return add(std::move(name), spec, true);
}

std::vector<Operand> Problem::add_results(std::span<const TensorSpec> specs) {
  std::vector<Operand> results;
  for (const TensorSpec& spec : specs) {
    results.push_back(add_output(results.empty() ? "output" : "output2", spec));
  }
  return results;
}

Operand Problem::add(std::string name, const TensorSpec& spec, bool is_output) {
  const int slot = static_cast<int>(operands_.size());
  return operands_.emplace_back(Operand{spec, std::move(name), slot, is_output});
}

}  // namespace tilewright::core
