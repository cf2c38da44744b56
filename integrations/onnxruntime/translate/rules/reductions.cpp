// Reductions, softmax and scans.
#include <algorithm>
#include <numeric>

#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

struct Reduction {
  explicit Reduction(Call& call) : input(call.input(0)), keeps(call.flag("keepdims", true)) {
    for (const int64_t axis : call.integers("axes", 1).value_or(Integers{})) {
      axes.push_back(input.axis(axis));
    }
    if (!call.flag("noop_with_empty_axes") && axes.empty()) {
      axes.resize(input.rank());
      std::iota(axes.begin(), axes.end(), 0);
    }
    std::ranges::sort(axes);
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  }

  Shape shape() const {
    Shape result = input.shape;
    for (const int64_t axis : axes) result[axis] = keeps ? Size(1) : Size();
    std::erase(result, Size());
    return result;
  }

  Value of(const Value& x, const char* op, std::map<std::string, Text> parameters = {}) const {
    parameters.insert({{"dim", axes}, {"keepdim", keeps}});
    return x.builder->call({op, {{"input", x}}, std::move(parameters)}, shape());
  }

  Value input;
  bool keeps;
  Integers axes;
};

// PyTorch widens the sums and products of integers, and ONNX does not.
std::map<std::string, Text> same_dtype(const Value& x) {
  if (is_floating(x.dtype)) return {};
  return {{"dtype", x.dtype}};
}

// Of a shape, say.
std::optional<Value> of_known_elements(const Reduction& reduction, const std::string& function) {
  const Value& x = reduction.input;
  if (!x.elements || x.elements->empty() || x.rank() != 1) return std::nullopt;
  Value result = slice(x, 0, 0, 1);
  for (int64_t i = 1; i < std::ssize(*x.elements); ++i) {
    result = compute(function, {result, slice(x, 0, i, i + 1)});
  }
  return result.elements ? std::optional(reshape(result, reduction.shape())) : std::nullopt;
}

// `prod` takes one axis at a time.
Value product_of(const Reduction& reduction) {
  Reduction step = reduction;
  step.keeps = true;
  for (const int64_t axis : reduction.axes) {
    step.axes = {axis};
    step.input = step.of(step.input, "prod", same_dtype(step.input));
  }
  return reshape(step.input, reduction.shape());
}

Results exact_reduction(Call& call, const std::string& function) {
  const Reduction reduction(call);
  const Value& x = reduction.input;
  if (reduction.axes.empty()) return {x};
  if (std::optional<Value> known = of_known_elements(reduction, function)) return {*known};
  if (function == "add") return {reduction.of(x, "sum", same_dtype(x))};
  if (function == "mul") return {product_of(reduction)};
  return {reduction.of(x, function == "max" ? "amax" : "amin")};
}

Results floating_reduction(Call& call) {
  const Reduction reduction(call);
  const Value x = call.floating(0);
  require(!reduction.axes.empty(), "it reduces no axis");
  if (call.type == "ReduceL1") return {reduction.of(x, "vector_norm", {{"ord", 1}})};
  if (call.type == "ReduceL2") return {reduction.of(x, "vector_norm")};
  if (call.type == "ReduceLogSum") return {compute("log", {reduction.of(x, "sum")})};
  if (call.type == "ReduceLogSumExp") return {reduction.of(x, "logsumexp")};
  if (call.type == "ReduceSumSquare") return {reduction.of(elementwise("mul($0,$0)", {x}), "sum")};
  require(product(x.shape) != 0, "ONNX does not define the mean of nothing");
  return {reduction.of(x, "mean")};
}

Results index_of_extreme(Call& call) {
  const Value x = call.input(0);
  const int axis = x.axis(call.integer("axis", 0));
  const bool keeps = call.flag("keepdims", true), takes_last = call.flag("select_last_index");
  const Shape shape = part(x.shape, 0, axis) + Shape(keeps ? 1 : 0, 1) + part(x.shape, axis + 1);
  const Value index = call.builder.call({call.type == "ArgMax" ? "argmax" : "argmin",
                                         {{"input", takes_last ? flip(x, axis) : x}},
                                         {{"dim", axis}, {"keepdim", keeps}}},
                                        shape, {DType::i64})[0];
  return {takes_last ? compute("sub", {call.builder.scalar(x.shape[axis] - 1), index}) : index};
}

// Before opset 13 it runs over all the axes from `axis` on.
Results softmax(Call& call) {
  const Value x = call.floating(0);
  const int axis = x.axis(call.integer("axis", call.opset < 13 ? 1 : -1));
  const Value rows = call.opset < 13
                         ? reshape(x, part(x.shape, 0, axis) + Shape{product(part(x.shape, axis))})
                         : x;
  const char* op = call.type == "Softmax" ? "softmax" : "log_softmax";
  return {
      reshape(call.builder.call({op, {{"input", rows}}, {{"dim", axis}}}, rows.shape), x.shape)};
}

Results scan(Call& call) {
  const bool adds = call.type == "CumSum", reverses = call.flag("reverse");
  Value x = call.input(0);
  const Shape shape = x.shape;
  const Integers axes = call.integers(1);
  require(axes.size() == 1, "it needs one axis");
  const int axis = x.axis(axes[0]);
  if (reverses) x = flip(x, axis);
  if (call.flag("exclusive")) {
    Shape before(x.rank(), 0);
    before[axis] = 1;
    x = slice(pad(x, before, Shape(x.rank(), 0), "constant", adds ? 0 : 1), axis, 0, -1);
  }
  Line line{adds ? "cumsum" : "cumprod", {{"input", x}}, same_dtype(x)};
  line.parameters.emplace("dim", axis);
  x = call.builder.call(std::move(line), shape);
  return {reverses ? flip(x, axis) : x};
}

}  // namespace

Rules reduction_rules() {
  return {{"ReduceSum", [](Call& call) { return exact_reduction(call, "add"); }},
          {"ReduceProd", [](Call& call) { return exact_reduction(call, "mul"); }},
          {"ReduceMax", [](Call& call) { return exact_reduction(call, "max"); }},
          {"ReduceMin", [](Call& call) { return exact_reduction(call, "min"); }},
          {"ReduceMean", floating_reduction},
          {"ReduceL1", floating_reduction},
          {"ReduceL2", floating_reduction},
          {"ReduceLogSum", floating_reduction},
          {"ReduceLogSumExp", floating_reduction},
          {"ReduceSumSquare", floating_reduction},
          {"ArgMax", index_of_extreme},
          {"ArgMin", index_of_extreme},
          {"Softmax", softmax},
          {"LogSoftmax", softmax},
          {"CumSum", scan},
          {"CumProd", scan}};
}

}  // namespace tilewright::onnx
