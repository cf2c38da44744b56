#include "kernel_sources/normalization/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {
namespace {

struct Moments {
  double mean = 0;
  double deviation = 1;
};

Axes axes_of(const TensorSpec& tensor, int first, int end) {
  Axes axes;
  for (int i = first; i < end; ++i) axes.push_back({tensor.shape[i], tensor.strides[i]});
  return axes;
}

Moments moments_of(const NormProblem& problem, const core::InputValues& values, int64_t line) {
  if (problem.statistics == Statistics::given) return {};
  const TensorSpec& input = problem.tensors.input;
  const int64_t length = problem.length();
  const auto average = [&](auto term) {
    double sum = 0;
    for (int64_t first = 0; first < length; first += input.shape.back()) {
      const int64_t start = input.offset_of(line * length + first);
      for (int64_t i = 0; i < input.shape.back(); ++i)
        sum += term(values[start + i * input.strides.back()]);
    }
    return sum / static_cast<double>(length);
  };
  const double mean = problem.statistics == Statistics::mean_square ? 0 : average(std::identity());
  const double variance = average([&](double x) { return (x - mean) * (x - mean); });
  return {mean, std::sqrt(variance + problem.epsilon)};
}

}  // namespace

std::vector<TensorSpec*> NormTensors::all() {
  std::vector<TensorSpec*> specs = {&input, &lines};
  for (core::Operand* tensor : epilogue.tensors()) specs.push_back(tensor);
  return specs;
}

void NormTensors::arrange(const std::vector<int>& axes) {
  for (TensorSpec* tensor : all()) {
    Dims shape, strides;
    for (const int axis : axes) {
      shape.push_back(axis < 0 ? 1 : tensor->shape[axis]);
      strides.push_back(axis < 0 ? 0 : tensor->strides[axis]);
    }
    tensor->shape = shape;
    tensor->strides = strides;
  }
}

void NormTensors::collapse() {
  std::vector<int> left;
  for (int axis = 0; axis < rank(); ++axis) {
    const auto continues = [&](const TensorSpec* tensor) {
      return tensor->strides[left.back()] == tensor->strides[axis] * tensor->shape[axis];
    };
    if (!left.empty() && std::ranges::all_of(all(), continues)) {
      for (TensorSpec* tensor : all()) tensor->shape[axis] *= tensor->shape[left.back()];
      left.pop_back();
    }
    left.push_back(axis);
  }
  arrange(left);
}

bool NormTensors::join_groups(int groups) {
  const int64_t width = input.shape.back();
  const auto continues = [&](const TensorSpec* tensor) {
    return tensor == &lines || tensor->strides[groups] == tensor->strides.back() * width;
  };
  if (!std::ranges::all_of(all(), continues)) return false;
  for (TensorSpec* tensor : all()) {
    tensor->shape[groups] *= width;
    tensor->shape.back() = 1;
    if (tensor != &lines) tensor->strides[groups] = tensor->strides.back();
  }
  return true;
}

int NormTensors::pack() const {
  const int last = rank() - 1;
  return std::min(epilogue.longest_run({last, last}), widest_access(input, {last, last}));
}

void NormTensors::define(core::Launch& launch) const {
  launch.address("INPUT", input)
      .constant("INPUT_DTYPE", input.dtype)
      .extents("INPUT_STRIDE", input.strides)
      .extents("EXTENT", input.shape);
  epilogue.define(launch, {.run = pack(), .axes = {rank() - 1, rank() - 1}, .broadcast_axes = 2});
}

NormProblem::NormProblem(const NormCall& call)
    : statistics(call.statistics), epsilon(call.epsilon) {
  // The operands get their slots once they have their final axes.
  Epilogue& epilogue = tensors.epilogue;
  tensors.input = {call.input};
  tensors.lines = {DType::f32, call.input.shape, Dims::filled(call.input.rank(), 0)};
  epilogue.expression = call.epilogue;
  for (const NamedSpec& operand : call.operands)
    epilogue.full_operands.push_back({operand.spec, operand.name});
  for (const TensorSpec& output : call.outputs) epilogue.outputs.push_back({output});

  std::vector<int> axes, along;
  for (int axis = 0; axis < call.input.rank(); ++axis) {
    if (call.input.shape[axis] == 1) continue;
    (std::ranges::count(call.line_axes, axis) > 0 ? along : axes).push_back(axis);
  }
  for (std::vector<int>* set : {&axes, &along}) {
    std::ranges::stable_sort(*set, std::greater(),
                             [&](int axis) { return call.outputs[0].strides[axis]; });
  }
  int64_t line_stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); line_stride *= call.input.shape[*axis++])
    tensors.lines.strides[*axis] = line_stride;
  if (along.empty()) along.push_back(-1);
  axes.insert(axes.end(), along.begin(), along.end());
  tensors.arrange(axes);
  tensors.collapse();
  while (!tensors.runs_along_line(kept_rank)) ++kept_rank;

  tensors.input = add_input("input", tensors.input);
  for (core::Operand& operand : epilogue.full_operands) operand = add_input(operand.name, operand);
  epilogue.outputs =
      add_results(std::vector<TensorSpec>(epilogue.outputs.begin(), epilogue.outputs.end()));
}

int64_t NormProblem::bytes_reread() const {
  return statistics == Statistics::given ? 0 : tensors.input.span_bytes();
}

void NormProblem::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                             std::span<double> values) const {
  LineInputs inputs(axes_of(operand, 0, kept_rank), axes_of(operand, kept_rank, operand.rank()),
                    operand.dtype, seed, values);
  if (operand.name == "running_var") return inputs.draw_uniform(0.1, 2);
  if (operand.slot != tensors.input.slot) return inputs.draw_uniform(-2, 2);
  inputs.draw_uniform(-1, 3);
  if (statistics == Statistics::given) return;
  // Lines with the same statistics would hide a kernel that takes one for another.
  inputs.vary_lines();
  if (style == core::InputStyle::plain) return;
  inputs.add_large_offsets();
  if (line_count() > 2) inputs.sprinkle({std::nan(""), std::numeric_limits<double>::infinity()});
  inputs.rescale({0x1p-90, 1, 0x1p90});
}

void NormProblem::reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                            std::span<const int64_t> elements, std::span<double> results) const {
  const EpilogueReference finish(tensors.epilogue, inputs, output);
  const core::InputValues& values = inputs[tensors.input.slot];
  int64_t line = -1;
  Moments moments;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] / length() != line) {
      line = elements[i] / length();
      moments = moments_of(*this, values, line);
    }
    const double x = values[tensors.input.offset_of(elements[i])];
    results[i] = finish.value((x - moments.mean) / moments.deviation, elements[i], 0);
  }
}

}  // namespace tilewright::kernels
