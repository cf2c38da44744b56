#include "kernel_sources/matmul/problem.hpp"

#include <algorithm>

#include "kernel_sources/gemm/checking.hpp"

namespace tilewright::kernels {
namespace {

/// An axis of the batch, or M, with each tensor's stride: A's, B's, and then the epilogue's.
struct LeadingAxis {
  int64_t extent = 1;
  std::vector<int64_t> strides;
};

bool continues_into(const LeadingAxis& outer, const LeadingAxis& inner) {
  return std::ranges::equal(outer.strides, inner.strides, [&](int64_t stride, int64_t next) {
    return stride == next * inner.extent;
  });
}

/// The last is M.
std::vector<LeadingAxis> merged_axes(const std::vector<core::Operand>& tensors) {
  const int m_axis = tensors[0].rank() - 2;
  std::vector<LeadingAxis> axes;
  for (int index = 0; index <= m_axis; ++index) {
    LeadingAxis axis{tensors[0].shape[index]};
    if (axis.extent == 1) continue;
    for (const core::Operand& tensor : tensors) axis.strides.push_back(tensor.strides[index]);
    if (index == m_axis) axis.strides[1] = 0;
    if (!axes.empty() && continues_into(axes.back(), axis)) {
      axis.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  const LeadingAxis single{1, std::vector<int64_t>(tensors.size())};
  if (axes.empty() || axes.back().strides[1] != 0) axes.push_back(single);
  if (axes.size() == 1) axes.insert(axes.begin(), single);
  return axes;
}

void append_axis(TensorSpec& tensor, int64_t extent, int64_t stride) {
  tensor.shape.push_back(extent);
  tensor.strides.push_back(extent > 1 ? stride : 0);
}

core::Operand on_axes(const core::Operand& tensor, size_t which,
                      const std::vector<LeadingAxis>& axes) {
  core::Operand result = tensor;
  result.shape = result.strides = {};
  const int rows = tensor.rank() - 2;
  for (const LeadingAxis& axis : axes) {
    const bool is_n = which == 1 && &axis == &axes.back();
    append_axis(result, is_n ? tensor.shape[rows] : axis.extent,
                is_n ? tensor.strides[rows] : axis.strides[which]);
  }
  append_axis(result, tensor.shape.back(), tensor.strides.back());
  return result;
}

/// With each element once, so that its size says what has to be read.
TensorSpec unbroadcast(TensorSpec spec) {
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (spec.strides[axis] == 0) spec.shape[axis] = std::min<int64_t>(spec.shape[axis], 1);
  }
  return spec;
}

}  // namespace

Matmul::Matmul(const MatmulCall& call)
    : allow_tf32(call.allow_tf32), constant_weight(call.constant_weight) {
  std::vector<core::Operand> tensors;
  const auto add = [&](const NamedSpec& input) {
    tensors.push_back(add_input(input.name, unbroadcast(input.spec)));
    tensors.back().shape = input.spec.shape;
  };
  add(call.a);
  add(call.b);
  std::ranges::for_each(call.operands, add);
  for (const auto& [name, spec] : call.outputs) tensors.push_back(add_output(name, spec));

  const std::vector<LeadingAxis> axes = merged_axes(tensors);
  a = on_axes(tensors[0], 0, axes);
  b = on_axes(tensors[1], 1, axes);
  for (size_t i = 0; i + 1 < axes.size(); ++i) batch.push_back(axes[i].extent);
  m = axes.back().extent;
  n = b.shape[m_axis()];
  k = a.shape.back();
  epilogue.expression = call.epilogue;
  for (size_t i = 2; i < tensors.size(); ++i) {
    if (tensors[i].is_output) {
      epilogue.outputs.push_back(on_axes(tensors[i], i, axes));
    } else {
      epilogue.add_operand(on_axes(tensors[i], i, axes), n_axis());
    }
  }
}

double Matmul::flops() const {
  return 2 * static_cast<double>(epilogue.outputs.front().elements()) * static_cast<double>(k);
}

void Matmul::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                        std::span<double> values) const {
  gemm::draw_factors(operand.slot == b.slot, reference_cost(), style, seed, values);
}

void Matmul::reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                       std::span<const int64_t> elements, std::span<double> results) const {
  const EpilogueReference finish(epilogue, inputs, result);
  for (size_t i = 0; i < elements.size(); ++i) {
    const int64_t row = elements[i] / n;
    const int64_t column = elements[i] % n;
    double sum = 0;
    if (k > 0) {
      const int64_t a_row = a.offset_of(row * k);
      const int64_t b_row = b.offset_of((row / m * n + column) * k);
      for (int64_t term = 0; term < k; ++term) {
        sum += inputs[a.slot][a_row + term * a.strides.back()] *
               inputs[b.slot][b_row + term * b.strides.back()];
      }
    }
    results[i] = finish.value(sum, elements[i], column);
  }
}

double Matmul::tolerance(const core::Operand& result) const {
  return dtype() == DType::f32 && allow_tf32 ? gemm::kTf32Tolerance : Problem::tolerance(result);
}

}  // namespace tilewright::kernels
