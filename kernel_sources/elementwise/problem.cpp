#include "kernel_sources/elementwise/problem.hpp"

#include <array>
#include <limits>
#include <random>

namespace tilewright::kernels {

using core::Expression;

ElementwiseProblem::ElementwiseProblem(const Expression& expression,
                                       const std::vector<NamedSpec>& operands,
                                       std::span<const TensorSpec> outputs) {
  body.expression = expression;
  for (const auto& [name, spec] : operands) body.full_operands.push_back(add_input(name, spec));
  body.outputs = add_results(outputs);
}

void ElementwiseProblem::draw_input(const core::Operand& operand, core::InputStyle style,
                                    uint64_t seed, std::span<double> values) const {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kSpecial = {0.0,
                                   -0.0,
                                   1.0,
                                   -1.0,
                                   2.0,
                                   0.5,
                                   40.0,
                                   -1e-3,
                                   Limits::infinity(),
                                   -Limits::infinity(),
                                   Limits::quiet_NaN()};
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-4, 4);
  for (double& value : values) {
    const bool is_special = style == core::InputStyle::hostile && random() % 4 == 0;
    value = uniform(random);
    if (operand.dtype == DType::boolean) {
      value = value > 0 ? 1 : 0;
    } else if (is_floating(operand.dtype)) {
      if (is_special) value = kSpecial[random() % kSpecial.size()];
    } else {
      value *= !is_special ? 4 : operand.dtype == DType::i32 ? 0x1p29 : 0x1p50;
    }
  }
}

void ElementwiseProblem::reference(std::span<const core::InputValues> inputs,
                                   const core::Operand& output, std::span<const int64_t> elements,
                                   std::span<double> results) const {
  const EpilogueReference reference(body, inputs, output);
  for (size_t i = 0; i < elements.size(); ++i) results[i] = reference.value(0, elements[i], 0);
}

// The reference evaluates each step several times, to tell whether rounding decides the result.
int64_t ElementwiseProblem::reference_cost() const {
  return 64 * std::ssize(body.expression.steps());
}

double ElementwiseProblem::tolerance(const core::Operand& output) const {
  const int step = body.expression.results()[output.slot - body.outputs.front().slot];
  return body.expression.steps()[step].is_operand() ? 0 : Problem::tolerance(output);
}

}  // namespace tilewright::kernels
