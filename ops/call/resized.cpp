#include "ops/call/resized.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "ops/call/request.hpp"
#include "ops/syntax/sized_line.hpp"

namespace tilewright::ops {
namespace {

// Its axes keep their order in memory, and a broadcast stays one.
TensorSpec with_extent(TensorSpec spec, int axis, int64_t extent) {
  std::vector<int> axes(spec.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, {}, [&](int each) { return spec.strides[each]; });
  if (spec.is_contiguous()) std::ranges::sort(axes, std::greater());
  const Dims before = spec.shape;
  spec.shape[axis] = extent;
  int64_t stride = 1;
  for (const int each : axes) {
    if (spec.strides[each] == 0 && before[each] > 1) continue;
    spec.strides[each] = stride;
    stride *= spec.shape[each];
  }
  return spec;
}

// Throws InvalidArgument if the operator does not take that, as when the axis has the channels.
ProblemLine with_extent(const ProblemLine& line, int axis, int64_t extent) {
  const TensorSpec& first = line.inputs().front().spec;
  const TensorSpec& result = line.outputs().front().spec;
  const auto parse = [&](std::string text, std::span<const NamedSpec> tensors,
                         int64_t output_extent) {
    for (const auto& [name, spec] : tensors) {
      const bool follows =
          spec.rank() == first.rank() && !is_weight(line.operator_name(), name, spec);
      const bool is_like_output = &spec != &first && follows && result.rank() == first.rank() &&
                                  spec.shape[axis] == result.shape[axis];
      TensorSpec resized = spec;
      if (follows && (is_like_output || spec.shape[axis] == first.shape[axis])) {
        resized = with_extent(spec, axis, is_like_output ? output_extent : extent);
      }
      text += fmt::format(" {}={}", name, resized.text());
    }
    return ProblemLine::parse(text);
  };

  // The epilogue's operands have the output's extents, which the line without them gives.
  int64_t output_extent = extent;
  if (result.rank() == first.rank() && result.shape[axis] != first.shape[axis]) {
    const ProblemLine unfused = ProblemLine::parse(split_sizes(line.text()).unfused);
    output_extent =
        parse(unfused.call(), unfused.inputs(), extent).outputs().front().spec.shape[axis];
  }
  std::string call = line.call();
  for (const auto& [name, spec] : line.outputs()) {
    if (spec.rank() != first.rank()) continue;
    const bool follows = spec.shape[axis] == result.shape[axis];
    call += fmt::format(" {}={}", name,
                        (follows ? with_extent(spec, axis, output_extent) : spec).text());
  }
  return parse(call, line.inputs(), output_extent);
}

}  // namespace

std::vector<core::Request> resized_requests(const core::Request& request) {
  struct Change {
    int64_t quarters;
    int64_t more;
  };
  constexpr Change kChanges[] = {{4, 1}, {4, 2}, {4, 3}, {4, 4}, {4, 8}, {2, 0}, {2, 1},
                                 {3, 0}, {3, 1}, {6, 0}, {6, 1}, {8, 0}, {8, -1}};
  const ProblemLine line = ProblemLine::parse(request.line);
  const std::string layer = split_sizes(request.line).layer;
  const Dims& shape = line.inputs().front().spec.shape;
  if (shape.empty()) return {};

  // The length, whether the channels are before or after it, and the batch.
  const std::set<int, std::greater<>> axes = {shape.size() - 1, std::max(shape.size() - 2, 0), 0};
  std::set<std::string> lines = {request.line};
  std::vector<core::Request> requests;
  for (const auto [quarters, more] : kChanges) {
    for (const int axis : axes) {
      const int64_t extent = shape[axis] * quarters / 4 + more;
      if (extent < 1 || extent > 2 * shape[axis]) continue;
      try {
        const ProblemLine resized = with_extent(line, axis, extent);
        if (split_sizes(resized.text()).layer != layer || !lines.insert(resized.text()).second)
          continue;
        core::Request each = make_request(resized);
        if (!each.problem->has_empty_outputs()) requests.push_back(std::move(each));
      } catch (const InvalidArgument&) {
        continue;
      }
    }
  }
  return requests;
}

}  // namespace tilewright::ops
