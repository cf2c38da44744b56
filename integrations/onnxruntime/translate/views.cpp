#include <algorithm>
#include <numeric>
#include <utility>

#include "integrations/onnxruntime/translate/operations.hpp"

namespace tilewright::onnx {
namespace {

constexpr int64_t kNoEnd = INT64_MAX;

Dims strides_of(const Value& value) {
  return TensorSpec::contiguous(value.dtype, *numbers_of(value.shape)).strides;
}

Scalars strided(const Value& input, const Dims& shape, const Dims& strides, int64_t offset = 0) {
  const TensorSpec view{input.dtype, shape, strides};
  Scalars elements;
  for (int64_t i = 0; i < view.elements(); ++i) {
    elements.push_back(input.elements->at(offset + view.offset_of(i)));
  }
  return elements;
}

Value view(const Value& input, const char* op, std::map<std::string, Text> parameters,
           const Shape& shape, const std::optional<Scalars>& elements = {}) {
  Builder& builder = *input.builder;
  const Value result =
      builder.add({op, {{"input", input}}, std::move(parameters)}, shape, {input.dtype})[0];
  return elements ? builder.with_elements(result, *elements) : result;
}

// What -1 stands for, if the extents that are not numbers cancel. An empty batch needs that.
Size open_extent(Shape had, const Shape& wanted) {
  Size divisor = 1;
  for (const Size& extent : wanted) {
    const auto same = std::ranges::find(had, extent);
    if (extent.number()) {
      if (extent != -1) divisor = divisor * extent;
    } else if (same != had.end()) {
      had.erase(same);
    } else {
      return -1;
    }
  }
  Size numbers = 1;
  std::erase_if(had, [&](const Size& extent) {
    if (extent.number()) numbers = numbers * extent;
    return extent.number().has_value();
  });
  if (*divisor.number() <= 0 || *numbers.number() % *divisor.number() != 0) return -1;
  return product(had) * (numbers / divisor);
}

// The index that a slice's bound means.
Size position(const Size& bound, const Size& extent) {
  if (bound.is_natural()) return min(bound, extent);
  return bound.number() && extent.number() ? max(bound + extent, 0) : Size();
}

}  // namespace

std::optional<Scalars> broadcast_elements(const Value& input, const Shape& shape) {
  const std::optional<Dims> numbers = numbers_of(shape);
  if (!input.elements || !numbers || numbers->product() > kMostKnownElements) return std::nullopt;
  Dims strides = Dims::filled(numbers->size() - input.rank(), 0);
  for (int axis = 0; axis < input.rank(); ++axis) {
    strides.push_back(input.shape[axis] == 1 ? 0 : strides_of(input)[axis]);
  }
  return strided(input, *numbers, strides);
}

Value reshape(const Value& input, Shape shape) {
  const bool is_reshaped = input.line != nullptr && input.line->op == "reshape" && !input.elements;
  Value source = is_reshaped ? input.line->operands[0].value : input;
  source.is_shared |= input.is_shared;
  if (const auto open = std::ranges::find(shape, Size(-1)); open != shape.end()) {
    *open = open_extent(source.shape, shape);
  }
  if (shape == source.shape) return source;
  const std::optional<Dims> had = numbers_of(source.shape), wanted = numbers_of(shape);
  if (had && wanted) {
    require(had->product() == wanted->product() && std::ranges::all_of(shape, &Size::is_natural),
            "its input does not have that many elements");
  }
  return view(source, "reshape", {{"shape", shape}}, shape,
              wanted ? source.elements : std::nullopt);
}

Value permute(const Value& input, const Integers& dims) {
  Integers identity(input.rank());
  std::iota(identity.begin(), identity.end(), 0);
  require(std::ranges::is_permutation(dims, identity), "it does not name each axis once");
  if (dims == identity) return input;
  Shape shape;
  Dims strides;
  for (const int64_t axis : dims) {
    shape.push_back(input.shape[axis]);
    if (input.elements) strides.push_back(strides_of(input)[static_cast<int>(axis)]);
  }
  if (!input.elements) return view(input, "permute", {{"dims", dims}}, shape);
  return view(input, "permute", {{"dims", dims}}, shape,
              strided(input, *numbers_of(shape), strides));
}

Value transpose(const Value& input) {
  Integers dims(input.rank());
  std::iota(dims.begin(), dims.end(), 0);
  std::swap(dims[input.axis(-1)], dims[input.axis(-2)]);
  return permute(input, dims);
}

Value expand(const Value& input, const Shape& shape) {
  if (shape == input.shape) return input;
  if (numbers_of(shape) && numbers_of(input.shape)) {
    require(broadcast(input.shape, shape) == shape && std::ranges::all_of(shape, &Size::is_natural),
            "its input does not expand to that shape");
  }
  return view(input, "expand", {{"shape", shape}}, shape, broadcast_elements(input, shape));
}

Value slice(const Value& input, int axis, const Size& start, const Size& end, int64_t step) {
  const Size& extent = input.shape[axis];
  const Size first = position(start, extent), last = position(end, extent);
  if (first == 0 && last == extent && step == 1) return input;
  Shape shape = input.shape;
  shape[axis] = {};
  std::optional<Scalars> elements;
  if (first.number() && last.number()) {
    const int64_t length = std::max<int64_t>(*last.number() - *first.number(), 0);
    step = std::min(step, std::max<int64_t>(length, 1));
    shape[axis] = ceil_div(length, step);
    if (input.elements) {
      Dims strides = strides_of(input);
      const int64_t offset = *first.number() * std::exchange(strides[axis], strides[axis] * step);
      elements = strided(input, *numbers_of(shape), strides, offset);
    }
  }
  std::map<std::string, Text> parameters = {{"dim", axis}, {"start", start}};
  if (end != kNoEnd) parameters.emplace("end", end);
  if (step != 1) parameters.emplace("step", step);
  return view(input, "slice", std::move(parameters), shape, elements);
}

// Strides are never negative. But a tensor's reflection beyond its end is the tensor reversed.
Value flip(const Value& input, int axis) {
  const Size last = max(input.shape[axis] - 1, 0);
  if (last == 0) return input;
  Shape before(input.rank(), 0), after = before;
  before[axis] = Size(0) - last;
  after[axis] = last;
  Value flipped = pad(input, before, after, "reflect");
  flipped.shape = input.shape;
  if (!input.elements) return flipped;
  Dims strides = strides_of(input);
  const int64_t offset = *last.number() * std::exchange(strides[axis], -strides[axis]);
  return input.builder->with_elements(flipped,
                                      strided(input, *numbers_of(input.shape), strides, offset));
}

Value concat(const std::vector<Value>& inputs, int axis) {
  if (inputs.size() == 1) return inputs[0];
  Line line{"concat", {}, {{"dim", axis}}};
  Shape shape = inputs[0].shape, lengths;
  bool is_known = true;
  for (const Value& input : inputs) {
    require(input.rank() == inputs[0].rank(), "its inputs differ in rank");
    for (int other = 0; other < input.rank(); ++other) {
      const Size& extent = input.shape[other];
      if (other == axis || !extent.number()) continue;
      require(!shape[other].number() || shape[other] == extent, "its inputs do not fit together");
      shape[other] = extent;
    }
    line.operands.push_back({"inputs", input});
    lengths.push_back(input.shape[axis]);
    is_known = is_known && input.elements;
  }
  const bool is_fixed = std::ranges::all_of(lengths, [](auto& n) { return !!n.number(); });
  shape[axis] = is_fixed ? std::reduce(lengths.begin(), lengths.end(), Size(0)) : Size();
  Builder& builder = *inputs[0].builder;
  Value joined = builder.add(std::move(line), shape, {inputs[0].dtype})[0];
  if (!is_known || product(shape).number() > kMostKnownElements) return joined;

  Scalars elements;
  for (int64_t row = 0; row < product(part(shape, 0, axis)).number(); ++row) {
    for (const Value& input : inputs) {
      const int64_t length = *product(part(input.shape, axis)).number();
      const auto first = input.elements->begin() + row * length;
      elements.insert(elements.end(), first, first + length);
    }
  }
  return builder.with_elements(joined, elements);
}

Value pad(const Value& input, const Shape& before, const Shape& after, const std::string& mode,
          double value) {
  Shape pads, shape = input.shape;
  size_t needed = 0;
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    pads = pads + Shape{before[axis], after[axis]};
    if (before[axis] == 0 && after[axis] == 0) continue;
    needed = pads.size();
    const bool is_fixed = numbers_of({shape[axis], before[axis], after[axis]}).has_value();
    shape[axis] = is_fixed ? shape[axis] + before[axis] + after[axis] : Size();
  }
  if (needed == 0) return input;
  pads.resize(needed);
  const auto is_number = [](const Size& size) { return size.number().has_value(); };
  require(needed <= kMaxRank || std::ranges::all_of(pads, is_number), "it pads too many axes");
  Line line{"pad", {{"input", input}}, {{"pad", pads}, {"mode", mode}}};
  if (value != 0) {
    line.parameters.emplace(
        "value", is_floating(input.dtype) ? Text(value) : Text(static_cast<int64_t>(value)));
  }
  return input.builder->call(std::move(line), shape);
}

}  // namespace tilewright::onnx
