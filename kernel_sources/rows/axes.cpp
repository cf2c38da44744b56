#include "kernel_sources/rows/axes.hpp"

#include <algorithm>
#include <ranges>

namespace tilewright::kernels {
namespace {

bool is_one_run(const Axis& outer, const Axis& inner) {
  const auto continues = [&](AxisField stride) {
    int64_t end = 0;
    return !__builtin_mul_overflow(inner.*stride, inner.extent, &end) && outer.*stride == end;
  };
  return continues(&Axis::input_stride) && continues(&Axis::output_stride) &&
         continues(&Axis::second_output_stride);
}

}  // namespace

Axes collapse(const Axes& axes) {
  if (std::ranges::find(axes, 0, &Axis::extent) != axes.end()) return {Axis{.extent = 0}};
  Axes result;
  for (Axis axis : axes) {
    if (axis.extent == 1) continue;
    if (!result.empty() && is_one_run(result.back(), axis)) {
      axis.extent *= result.back().extent;
      result.pop_back();
    }
    result.push_back(axis);
  }
  if (result.empty()) result.emplace_back();
  return result;
}

Axes sort_by_input_stride(Axes axes) {
  // Unsigned, a stride of 0 less 1 is the largest of all.
  std::ranges::stable_sort(axes, std::greater(), [](const Axis& axis) {
    return static_cast<uint64_t>(axis.input_stride) - 1;
  });
  return axes;
}

int64_t count_of(const Axes& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

std::vector<int64_t> values_of(const Axes& axes, AxisField field) {
  std::vector<int64_t> values;
  values.reserve(axes.size());
  for (const Axis& axis : axes) values.push_back(axis.*field);
  return values;
}

int64_t offset_of(const Axes& axes, AxisField stride, int64_t index) {
  int64_t offset = 0;
  for (const Axis& axis : axes | std::views::reverse) {
    offset += index % axis.extent * (axis.*stride);
    index /= axis.extent;
  }
  return offset;
}

bool lie_side_by_side(const Axes& lines, const Axis& along) {
  if (along.extent <= 1) return true;
  const int64_t distance = lines.back().input_stride;
  return distance != 0 && (distance < along.input_stride || along.input_stride == 0);
}

TensorSpec with_axes(TensorSpec spec, const Axes& axes, AxisField stride) {
  spec.shape = spec.strides = {};
  for (const Axis& axis : axes) {
    if (axis.extent == 1) continue;
    spec.shape.push_back(axis.extent);
    spec.strides.push_back(axis.*stride);
  }
  return spec;
}

LineProblem::LineProblem(const TensorSpec& input_spec, const TensorSpec& output_spec, int axis,
                         std::optional<Epilogue> epilogue) {
  for (int i = 0; i < input_spec.rank(); ++i) {
    const Axis next{input_spec.shape[i], input_spec.strides[i], output_spec.strides[i]};
    if (i == axis) {
      along = next;
    } else {
      lines.push_back(next);
    }
  }
  if (along.extent == 1) along = Axis{};
  lines = collapse(sort_by_input_stride(lines));

  Axes all = lines;
  all.push_back(along);
  input = add_input("input", with_axes(input_spec, all, &Axis::input_stride));
  output = add_result(with_axes(output_spec, all, &Axis::output_stride), std::move(epilogue));
}

}  // namespace tilewright::kernels
