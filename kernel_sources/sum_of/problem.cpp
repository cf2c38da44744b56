#include "kernel_sources/sum_of/problem.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <random>

namespace tilewright::kernels {
namespace {

using core::Operand;
using Tensors = std::vector<Operand*>;

/// Neighbouring axes that are one run in every tensor.
struct JoinedAxis {
  int64_t extent = 1;
  int innermost = -1;  ///< none, for an axis that only fills a place
};

std::vector<JoinedAxis> join(const std::vector<int>& axes, const Tensors& tensors) {
  std::vector<JoinedAxis> joined;
  for (const int axis : axes) {
    const auto continues = [&](const Operand* tensor) {
      return tensor->strides[joined.back().innermost] ==
             tensor->strides[axis] * tensor->shape[axis];
    };
    if (joined.empty() || !std::ranges::all_of(tensors, continues)) joined.emplace_back();
    joined.back() = {joined.back().extent * tensors.front()->shape[axis], axis};
  }
  return joined;
}

void arrange(Operand& tensor, const std::vector<JoinedAxis>& axes) {
  Dims shape, strides;
  for (const auto& [extent, innermost] : axes) {
    shape.push_back(extent);
    strides.push_back(innermost < 0 ? 0 : tensor.strides[innermost]);
  }
  tensor.shape = shape;
  tensor.strides = strides;
}

}  // namespace

SumOf::SumOf(const core::Expression& expression, const std::vector<NamedSpec>& operands,
             std::span<const TensorSpec> outputs) {
  const TensorSpec& largest = std::ranges::max_element(operands, {}, [](const NamedSpec& each) {
                                return each.spec.span();
                              })->spec;
  std::vector<int> kept, summed;
  for (int axis = 0; axis < largest.rank(); ++axis) {
    if (largest.shape[axis] != 1) (outputs[0].shape[axis] == 1 ? summed : kept).push_back(axis);
  }

  // Without the cast, an epilogue would hand on an operand's bits rather than its value.
  std::vector<core::Expression> results;
  for (int i = 0; i < expression.result_count(); ++i)
    results.push_back(core::Expression::call("f32", {expression.result(i)}));
  terms.expression = core::Expression::join(results);
  for (const auto& [name, spec] : operands) terms.full_operands.push_back(add_input(name, spec));
  terms.outputs = add_results(outputs);
  for (Operand& output : terms.outputs) {
    output.shape = largest.shape;
    for (const int axis : summed) output.strides[axis] = 0;
  }

  for (std::vector<int>* set : {&kept, &summed})
    std::ranges::stable_sort(*set, std::greater(), [&](int axis) { return largest.strides[axis]; });
  std::vector<JoinedAxis> axes = join(kept, terms.tensors());
  std::vector<JoinedAxis> along = join(summed, terms.tensors());
  // Lines that lie along memory are a plane each, so that neighbouring threads read neighbours.
  const bool has_columns = !kept.empty() && (summed.empty() || largest.strides[kept.back()] <=
                                                                   largest.strides[summed.back()]);
  if (!has_columns) axes.emplace_back();
  if (along.empty()) along.emplace_back();
  plane_rank = static_cast<int>(axes.size()) - 1;
  axes.insert(axes.end() - 1, along.begin(), along.end());
  for (Operand* tensor : terms.tensors()) arrange(*tensor, axes);
}

int64_t SumOf::rows() const {
  return Dims(std::span(shape().begin() + plane_rank, shape().end() - 1)).product();
}

int64_t SumOf::planes() const { return Dims(std::span(shape().begin(), plane_rank)).product(); }

void SumOf::draw_input(const Operand& operand, core::InputStyle style, uint64_t seed,
                       std::span<double> values) const {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-2, 2);
  for (double& value : values) {
    value = uniform(random);
    if (!is_floating(operand.dtype))
      value = operand.dtype == DType::boolean ? value > 0 : 4 * value;
  }
  // Only where it spoils few sums.
  const bool is_whole = std::ssize(values) >= operand.elements();
  if (style == core::InputStyle::hostile && is_floating(operand.dtype) && is_whole &&
      planes() * columns() > 4 * std::ssize(operands())) {
    values[random() % values.size()] = std::numeric_limits<double>::quiet_NaN();
  }
}

void SumOf::reference(std::span<const core::InputValues> inputs, const Operand& output,
                      std::span<const int64_t> elements, std::span<double> results) const {
  const int which = output.slot - terms.outputs.front().slot;
  std::vector<DType> dtypes;
  for (const Operand& operand : terms.full_operands) dtypes.push_back(operand.dtype);
  const core::TypedExpression typed(terms.expression, dtypes);
  // The checker counts in the caller's order of axes.
  const auto first_offset = [&](const Operand& operand, int64_t element) {
    TensorSpec lines = operands()[operand.slot];
    lines.shape = output.shape;
    return lines.offset_of(element);
  };
  std::vector<int64_t> starts(dtypes.size());
  std::vector<core::TypedExpression::Number> values(dtypes.size());
  for (size_t i = 0; i < elements.size(); ++i) {
    for (const Operand& operand : terms.full_operands)
      starts[operand.slot] = first_offset(operand, elements[i]);
    results[i] = 0;
    for (int64_t row = 0, end = rows(); row < end; ++row) {
      for (const Operand& operand : terms.full_operands) {
        values[operand.slot] =
            inputs[operand.slot][starts[operand.slot] + operand.offset_of(row * columns())];
      }
      results[i] += core::to_double(typed.evaluate(values)[which]);
    }
  }
}

// A step of the expression takes the host as long as several reads.
int64_t SumOf::reference_cost() const { return 8 * rows() * std::ssize(terms.expression.steps()); }

}  // namespace tilewright::kernels
