#include "kernel_sources/epilogue/fusing_problem.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

namespace tilewright::kernels {
namespace {

/// The inverse of TensorSpec::offset_of, for a tensor that does not overlap itself.
int64_t element_at(const TensorSpec& tensor, int64_t offset) {
  Dims coordinates = Dims::filled(tensor.rank(), 0);
  std::vector<int> order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int axis) { return tensor.strides[axis]; });
  for (const int axis : order) {
    if (tensor.shape[axis] == 1) continue;
    coordinates[axis] = offset / tensor.strides[axis];
    offset %= tensor.strides[axis];
  }
  int64_t element = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    element = element * tensor.shape[axis] + coordinates[axis];
  }
  return element;
}

}  // namespace

core::Operand FusingProblem::add_result(const TensorSpec& view, std::optional<Epilogue> epilogue) {
  epilogue_ = std::move(epilogue);
  if (!epilogue_) return result_ = add_output("output", view);
  for (core::Operand& operand : epilogue_->full_operands)
    operand = add_input(operand.name, operand);
  for (core::Operand& output : epilogue_->outputs) output = add_output(output.name, output);
  result_ = epilogue_->outputs.front();
  result_.shape = view.shape;
  result_.strides = view.strides;
  return result_;
}

void FusingProblem::define_epilogue(core::Launch& launch, int run, core::Binding binding) const {
  if (epilogue_) define_by_offset(launch, *epilogue_, run, binding);
}

void FusingProblem::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                               std::span<double> values) const {
  if (!epilogue_) return draw_own_input(operand, style, seed, values);
  // Results at the ends of f32's range would overflow or be flushed inside any expression.
  if (operand.slot == 0) return draw_own_input(operand, core::InputStyle::plain, seed, values);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-2, 2);
  for (double& value : values) value = uniform(random);
}

void FusingProblem::reference(std::span<const core::InputValues> inputs,
                              const core::Operand& output, std::span<const int64_t> elements,
                              std::span<double> results) const {
  if (!epilogue_) return own_reference(inputs, output, elements, results);
  // The kind numbers the elements otherwise than the call, and takes them in ascending order.
  std::vector<std::pair<int64_t, size_t>> places;
  for (const int64_t element : elements) {
    const int64_t offset = epilogue_->outputs.front().offset_of(element);
    places.emplace_back(element_at(result_, offset), places.size());
  }
  std::ranges::sort(places);
  std::vector<int64_t> own_elements;
  for (const auto& [element, place] : places) own_elements.push_back(element);
  std::vector<double> accumulators(places.size());
  own_reference(inputs, result_, own_elements, accumulators);

  const EpilogueReference finish(*epilogue_, inputs, output);
  for (size_t i = 0; i < places.size(); ++i) {
    const size_t place = places[i].second;
    results[place] = finish.value(accumulators[i], elements[place], 0);
  }
}

double FusingProblem::tolerance(const core::Operand& output) const {
  return is_exact() && !epilogue_ ? 0 : Problem::tolerance(output);
}

}  // namespace tilewright::kernels
