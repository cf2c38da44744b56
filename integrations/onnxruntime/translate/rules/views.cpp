#include <algorithm>
#include <numeric>

#include "integrations/onnxruntime/translate/call.hpp"
#include "integrations/onnxruntime/translate/progression.hpp"

namespace tilewright::onnx {
namespace {

/// Each is a copy of its own.
constexpr size_t kMostGatheredRuns = 16;

Results reshaped(Call& call) {
  const Value x = call.input(0);
  Shape shape = call.sizes(1);
  if (!call.flag("allowzero")) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 0) shape[axis] = x.shape[x.axis(axis)];
    }
  }
  return {reshape(x, shape)};
}

Results flatten(Call& call) {
  const Value x = call.input(0);
  const int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return {reshape(x, {product(part(x.shape, 0, axis)), product(part(x.shape, axis))})};
}

Results squeeze(Call& call) {
  const Value x = call.input(0);
  const Integers axes = call.integers("axes", 1).value_or(Integers{});
  require(!axes.empty() || numbers_of(x.shape), "it has no axes, and its input a free extent");
  Shape shape = x.shape;
  for (const int64_t axis : axes) shape[x.axis(axis)] = {};
  std::erase(shape, axes.empty() ? Size(1) : Size());
  return {reshape(x, shape)};
}

Results unsqueeze(Call& call) {
  const Value x = call.input(0);
  const Integers axes = call.integers("axes", 1).value_or(Integers{});
  Value result{.shape = Shape(x.rank() + axes.size())};
  for (const int64_t axis : axes) result.shape[result.axis(axis)] = 1;
  require(std::ranges::count(result.shape, Size()) == x.rank(), "it names an axis twice");
  auto kept = x.shape.begin();
  for (Size& extent : result.shape) {
    if (!extent.is_given()) extent = *kept++;
  }
  return {reshape(x, result.shape)};
}

Results transposed(Call& call) {
  const Value x = call.input(0);
  Integers reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return {permute(x, call.find<Integers>("perm").value_or(reversed))};
}

Results joined(Call& call) {
  const std::vector<Value> inputs = call.inputs();
  return {concat(inputs, inputs[0].axis(call.integer("axis", 1)))};
}

Results split(Call& call) {
  const Value x = call.input(0);
  const int axis = x.axis(call.integer("axis", 0));
  const auto count = static_cast<int64_t>(call.output_count());
  call.ignore("num_outputs");
  const Shape lengths =
      call.sizes("split", 1).value_or(Shape(count, ceil_div(x.shape[axis], count)));
  require(std::ssize(lengths) == count, "it does not have a length for each output");
  Results parts;
  Size start = 0;
  for (const Size& length : lengths) {
    parts.push_back(slice(x, axis, start, start + length));
    start = start + length;
  }
  return parts;
}

Results sliced(Call& call) {
  Value x = call.input(0);
  const Shape starts = call.sizes("starts", 1).value_or(Shape{});
  const Shape ends = call.sizes("ends", 2).value_or(Shape{});
  Integers leading(starts.size());
  std::iota(leading.begin(), leading.end(), 0);
  const Integers axes = call.integers("axes", 3).value_or(leading);
  const Integers steps = call.has(4) ? call.integers(4) : Integers(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its lists differ in length");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = x.axis(axes[i]);
    require(steps[i] != 0 && steps[i] != INT64_MIN, "its step is out of range");
    if (steps[i] > 0) {
      x = slice(x, axis, starts[i], ends[i], steps[i]);
      continue;
    }
    // ONNX Runtime takes the largest integers to mean the front here, and ONNX does not.
    require(ends[i].number().value_or(0) < INT32_MAX, "it steps backwards to the largest end");
    // Unlike Python, ONNX moves a start before the front onto the first element.
    const Size start = max(starts[i], Size(0) - x.shape[axis]);
    x = slice(flip(x, axis), axis, Size(-1) - start, Size(-1) - ends[i], -steps[i]);
  }
  return {x};
}

// Each run of evenly rising indices is a slice.
Value slices_at(const Value& x, int axis, Integers indices) {
  if (const std::optional<int64_t> extent = x.shape[axis].number()) {
    for (int64_t& index : indices) {
      require(index >= -*extent && index < *extent, "an index is out of range");
      if (index < 0) index += *extent;
    }
  }
  std::vector<Value> runs;
  for (size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    const bool rises =
        first + 1 < indices.size() && indices[first] >= 0 && indices[first + 1] > indices[first];
    const int64_t step = rises ? indices[first + 1] - indices[first] : 1;
    while (rises && last + 1 < indices.size() && Size(indices[last]) + step == indices[last + 1]) {
      ++last;
    }
    const Size end = indices[last] == -1 ? INT64_MAX : Size(indices[last]) + 1;
    runs.push_back(slice(x, axis, indices[first], end, step));
  }
  require(!runs.empty() && (runs.size() <= kMostGatheredRuns || x.elements),
          "its indices are not a few slices");
  return concat(runs, axis);
}

Results gather(Call& call) {
  const Value x = call.input(0), indices = call.input(1);
  const int axis = x.axis(call.integer("axis", 0));
  const Size count = product(indices.shape);
  const Shape shape = part(x.shape, 0, axis) + indices.shape + part(x.shape, axis + 1);
  const std::optional<Progression> run = progression_of(indices);
  // An index out of range leaves a slice short, which the reshape refuses.
  if (run && count == 1 && !run->first.number()) {
    const Size is_negative = min(max(Size(0) - run->first, 0), 1);
    const Size at = run->first + is_negative * x.shape[axis];
    return {reshape(slice(x, axis, max(at, 0), max(at + 1, 0)), shape)};
  }
  if (run && run->first.is_natural() && run->step.number() > 0) {
    const int64_t step = *run->step.number();
    return {reshape(slice(x, axis, run->first, run->first + count * step, step), shape)};
  }
  return {reshape(slices_at(x, axis, call.integers(1)), shape)};
}

Results expanded(Call& call) {
  const Value x = call.input(0);
  const Shape given = call.sizes(1);
  Shape shape = broadcast(x.shape, given);
  for (int axis = -static_cast<int>(shape.size()); axis < 0; ++axis) {
    Size& extent = shape.end()[axis];
    if (extent.is_given()) continue;
    const Size &a = x.shape.end()[axis], &b = given.end()[axis];
    extent = max(a, b) * min(min(a, b), 1);  // the one that is not 1, even if that is 0
  }
  return {expand(x, shape)};
}

Results tile(Call& call) {
  const Value x = call.input(0);
  const Shape repeats = call.sizes(1);
  require(std::ssize(repeats) == x.rank(), "it does not have a count for each axis");
  Shape spaced, repeated, shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.shape[axis]);
    repeated.push_back(x.shape[axis]);
    shape.push_back(x.shape[axis] * repeats[axis]);
  }
  return {reshape(expand(reshape(x, spaced), repeated), shape)};
}

Results rearrange_blocks(Call& call) {
  const Value x = call.input(0, 4);
  const Size block = call.integer("blocksize", 0);
  require(x.rank() == 4 && block.number() > 0, "it needs four axes and a block size");
  const Size &n = x.shape[0], &c = x.shape[1], &h = x.shape[2], &w = x.shape[3];
  if (call.type == "SpaceToDepth") {
    const Value blocks = reshape(x, {n, c, h / block, block, w / block, block});
    return {
        reshape(permute(blocks, {0, 3, 5, 1, 2, 4}), {n, c * block * block, h / block, w / block})};
  }
  const Size depth = c / (block * block);
  const Value blocks =
      call.word("mode", "DCR") == "DCR"
          ? permute(reshape(x, {n, block, block, depth, h, w}), {0, 3, 4, 1, 5, 2})
          : permute(reshape(x, {n, depth, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {n, depth, h * block, w * block})};
}

}  // namespace

Rules view_rules() {
  return {{"Identity", [](Call& call) { return call.inputs(); }},
          {"Reshape", reshaped},
          {"Flatten", flatten},
          {"Squeeze", squeeze},
          {"Unsqueeze", unsqueeze},
          {"Transpose", transposed},
          {"Concat", joined},
          {"Split", split},
          {"Slice", sliced},
          {"Gather", gather},
          {"Expand", expanded},
          {"Tile", tile},
          {"DepthToSpace", rearrange_blocks},
          {"SpaceToDepth", rearrange_blocks}};
}

}  // namespace tilewright::onnx
