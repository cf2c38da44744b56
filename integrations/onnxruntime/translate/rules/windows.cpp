// Convolutions and pools.
#include <algorithm>
#include <numeric>
#include <ranges>

#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

constexpr int kFirstSpatialAxis = 2;

/// The attributes that all of these operators share.
struct Window {
  Window(Call& call, Shape kernel_shape)
      : axes(static_cast<int>(kernel_shape.size())),
        kernel(std::move(kernel_shape)),
        strides(list(call, "strides", axes, 1)),
        dilations(list(call, "dilations", axes, 1)),
        pads(list(call, "pads", 2 * axes, 0)),
        auto_pad(call.word("auto_pad", "NOTSET")) {
    require(auto_pad == "NOTSET" || pads == Shape(2 * axes, 0), "it has both pads and auto_pad");
    require(auto_pad == "NOTSET" || auto_pad == "VALID" || is_same(), "its auto_pad is unknown");
  }

  static Shape list(Call& call, const std::string& name, int count, int64_t least) {
    const Integers given = call.find<Integers>(name).value_or(Integers(count, least));
    const auto fits = [&](int64_t number) { return number >= least && number <= INT32_MAX; };
    require(std::ssize(given) == count && std::ranges::all_of(given, fits),
            "its " + name + " do not suit its kernel");
    return {given.begin(), given.end()};
  }

  bool is_same() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }
  bool is_dilated() const { return dilations != Shape(axes, 1); }
  Size reach(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  void share_padding(int axis, const Size& total) {
    pads[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[axes + axis] = total - pads[axis];
  }
  std::string named(const std::string& stem) const {
    require(axes >= 1 && axes <= 3, "it is served for one to three spatial axes");
    return stem + std::to_string(axes) + 'd';
  }

  int axes;
  Shape kernel, strides, dilations, pads;
  std::string auto_pad;
};

Value image(Call& call, const Window& window) {
  Value x = call.floating(0, kFirstSpatialAxis + window.axes);
  require(x.rank() == kFirstSpatialAxis + window.axes, "its input does not suit its kernel");
  return x;
}

Line convolution_line(Call& call, const char* input_name, const Window& window) {
  call.ignore("kernel_shape");
  Line line{.operands = {{input_name, image(call, window)}, {"weight", call.input(1)}},
            .parameters = {{"allow_tf32", call.builder.allows_tf32()}}};
  if (call.has(2)) line.operands.push_back({"bias", call.input(2, 1)});
  return line;
}

Results convolution(Call& call) {
  const Value weight = call.floating(1);
  const Window window(call, part(weight.shape, kFirstSpatialAxis));
  require(window.axes >= 1, "its weight has no spatial axis");
  Line line = convolution_line(call, "input", window);
  const int64_t groups = call.integer("group", 1);
  const Shape begins = part(window.pads, 0, window.axes);
  if (window.axes <= 3 && !window.is_same() && begins + begins == window.pads) {
    line.op = window.named("conv");
    line.parameters.insert({{"stride", window.strides},
                            {"padding", begins},
                            {"dilation", window.dilations},
                            {"groups", groups}});
  } else {
    line.op = "onnx_conv";
    line.parameters.insert(
        {{"strides", window.strides}, {"dilations", window.dilations}, {"group", groups}});
    const Text same = window.auto_pad == "SAME_UPPER" ? "same_upper" : "same_lower";
    line.parameters.insert(window.is_same() ? std::pair("auto_pad", same)
                                            : std::pair("pads", Text(window.pads)));
  }
  const Shape& input = line.operands[0].value.shape;
  Shape shape = Shape{input[0], weight.shape[0]} + Shape(window.axes);
  for (int axis = 0; axis < window.axes; ++axis) {
    const Size padding = window.pads[axis] + window.pads[window.axes + axis];
    if (window.strides[axis] == 1 && (window.is_same() || padding + 1 == window.reach(axis))) {
      shape[kFirstSpatialAxis + axis] = input[kFirstSpatialAxis + axis];
    }
  }
  return {call.builder.call(std::move(line), shape)};
}

Results transposed_convolution(Call& call) {
  const Value weight = call.floating(1);
  require(numbers_of(weight.shape).has_value(), "its weight has a free extent");
  Window window(call, part(weight.shape, kFirstSpatialAxis));
  const std::string op = window.named("conv") + "_backward_input";
  Line line = convolution_line(call, "grad_output", window);
  const Shape& input = line.operands[0].value.shape;
  const Shape extra = Window::list(call, "output_padding", window.axes, 0);
  const std::optional<Integers> wanted = call.find<Integers>("output_shape");
  require(!wanted || std::ssize(*wanted) >= window.axes, "its output_shape is too short");
  const int64_t groups = call.integer("group", 1);

  Shape shape = {input[0], weight.shape[1] * groups};
  for (int axis = 0; axis < window.axes; ++axis) {
    const Size& stride = window.strides[axis];
    const Size overhang = window.reach(axis) + extra[axis] - stride;
    const Size stretched = input[kFirstSpatialAxis + axis] * stride;
    const std::optional<int64_t> spacing = max(stride, window.dilations[axis]).number();
    require(extra[axis].number() < spacing, "its output_padding is a stride or more");
    if (wanted) {
      require(stretched.number().has_value(), "it has an output_shape, and a free extent");
      shape.emplace_back(wanted->end()[axis - window.axes]);
      const Size padding = stretched + overhang - shape.back();
      require((extra[axis] - padding).number() < spacing, "its output_shape is too large");
      window.share_padding(axis, max(padding, 0));
      continue;
    }
    if (window.is_same()) {
      require(overhang.is_natural(), "its auto_pad would be negative");
      window.share_padding(axis, overhang);
    }
    shape.push_back(stretched + (overhang - window.pads[axis] - window.pads[window.axes + axis]));
  }
  line.op = op;
  line.parameters.insert({{"input_size", shape},
                          {"stride", window.strides},
                          {"pads", window.pads},
                          {"dilation", window.dilations},
                          {"groups", groups}});
  return {call.builder.call(std::move(line), shape)};
}

Line pool_line(Call& call, const std::string& stem) {
  const Integers kernel = call.find<Integers>("kernel_shape").value_or(Integers{});
  Window window(call, {kernel.begin(), kernel.end()});
  const Value x = image(call, window);
  const bool rounds_up = call.flag("ceil_mode");
  // In these two cases ONNX Runtime departs from ONNX.
  require(!rounds_up || window.auto_pad != "VALID", "it has both ceil_mode and auto_pad");
  require(!window.is_same() || !window.is_dilated(), "it has both dilations and auto_pad");
  for (int axis = 0; window.is_same() && axis < window.axes; ++axis) {
    const Size &extent = x.shape[kFirstSpatialAxis + axis], &stride = window.strides[axis];
    const Size last_start = (ceil_div(extent, stride) - 1) * stride;
    require(kernel[axis] >= *stride.number(), "its auto_pad may be negative");
    window.share_padding(axis, window.kernel[axis] - (stride == 1 ? 1 : extent - last_start));
  }
  Line line{window.named(stem),
            {{"input", x}},
            {{"kernel_size", kernel},
             {"stride", window.strides},
             {"pads", window.pads},
             {"ceil_mode", rounds_up && !window.is_same()}}};
  if (window.is_dilated()) line.parameters.emplace("dilation", window.dilations);
  return line;
}

Shape pooled_shape(const Value& x) {
  return part(x.shape, 0, kFirstSpatialAxis) + Shape(x.rank() - kFirstSpatialAxis);
}

Results average_pool(Call& call) {
  Line line = pool_line(call, "avg_pool");
  require(!line.parameters.contains("dilation"), "it is dilated");
  line.parameters.emplace("count_include_pad", call.flag("count_include_pad"));
  return {call.builder.call(line, pooled_shape(line.operands[0].value))};
}

// Row-major offsets into a plane, as they are with its axes reversed.
Value column_major(Value offsets, const Shape& plane) {
  Builder& builder = *offsets.builder;
  Value result = builder.scalar(0);
  for (const Size& size : std::views::reverse(plane)) {
    const Value extent = builder.scalar(size);
    result = elementwise("add(mul($1,$2),remainder($0,$2))", {offsets, result, extent});
    offsets = compute("floor_divide", {offsets, extent});
  }
  return result;
}

Results max_pool(Call& call) {
  Builder& builder = call.builder;
  Line line = pool_line(call, "max_pool");
  const Value x = line.operands[0].value;
  const bool is_column_major = call.flag("storage_order");
  if (!call.wants(1)) return {builder.call(line, pooled_shape(x))};

  line.op += "_with_indices";
  const Results results = builder.call(line, pooled_shape(x), {x.dtype, DType::i64});
  // ONNX's indices count from the first channel of the first image.
  const Shape planes = part(x.shape, 0, kFirstSpatialAxis);
  const Value plane =
      reshape(builder.arange(product(planes)), planes + Shape(x.rank() - kFirstSpatialAxis, 1));
  const Value plane_size = builder.scalar(product(part(x.shape, kFirstSpatialAxis)));
  const Value offsets =
      is_column_major ? column_major(results[1], part(x.shape, kFirstSpatialAxis)) : results[1];
  return {results[0], elementwise("add($0,mul($1,$2))", {offsets, plane, plane_size})};
}

Results global_pool(Call& call) {
  const Value x = call.floating(0);
  require(x.rank() > kFirstSpatialAxis, "its input has no spatial axis");
  Integers axes(x.rank() - kFirstSpatialAxis);
  std::iota(axes.begin(), axes.end(), kFirstSpatialAxis);
  return {call.builder.call({call.type == "GlobalMaxPool" ? "amax" : "mean",
                             {{"input", x}},
                             {{"dim", axes}, {"keepdim", true}}},
                            part(x.shape, 0, kFirstSpatialAxis) + Shape(axes.size(), 1))};
}

// The sums of squares are an average pool along the channels.
Results local_response_norm(Call& call) {
  const Value x = call.floating(0);
  const int64_t size = call.integer("size", 0);
  require(x.rank() > kFirstSpatialAxis && size > 0, "it needs a spatial axis and a size");
  const Value squares =
      elementwise("mul(mul($0,$0),$1)", {x, number_for(x, call.real("alpha", 1e-4))});
  const Shape planes = {x.shape[0], 1, x.shape[1], product(part(x.shape, kFirstSpatialAxis))};
  const Value means = call.builder.call({"avg_pool2d",
                                         {{"input", reshape(squares, planes)}},
                                         {{"kernel_size", Integers{size, 1}},
                                          {"stride", 1},
                                          {"pads", Integers{(size - 1) / 2, 0, size / 2, 0}}}},
                                        planes);
  return {elementwise("div($0,pow(add($1,$2),$3))",
                      {x, reshape(means, x.shape), number_for(x, call.real("bias", 1)),
                       number_for(x, call.real("beta", 0.75))})};
}

}  // namespace

Rules window_rules() {
  return {{"Conv", convolution},
          {"ConvTranspose", transposed_convolution},
          {"AveragePool", average_pool},
          {"MaxPool", max_pool},
          {"GlobalAveragePool", global_pool},
          {"GlobalMaxPool", global_pool},
          {"LRN", local_response_norm}};
}

}  // namespace tilewright::onnx
