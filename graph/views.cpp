#include "graph/views.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/math.hpp"
#include "graph/sizes.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

using ops::refuse;

int normalized(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t integer_of(const Node& node, const std::string& parameter, int64_t fallback) {
  if (!node.parameters.contains(parameter)) return fallback;
  const Dims values = integers_of(node, parameter);
  if (values.size() != 1) refuse("{} takes one integer", parameter);
  return values[0];
}

Dims resolved_shape(Dims shape, const TensorSpec& input) {
  const std::string wanted = shape.text();
  if (int64_t* open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = shape.product() > 0 ? input.elements() / shape.product() : -1;
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }) ||
      shape.product() != input.elements()) {
    refuse("the shape [{}] cannot be made from [{}]", wanted, input.shape.text());
  }
  return shape;
}

// From the innermost axis out, each new axis takes a factor of a run of old axes that are evenly
// spaced in memory.
std::optional<View> reshape(const Node& node, const TensorSpec& input) {
  View view{TensorSpec::contiguous(input.dtype, resolved_shape(integers_of(node, "shape"), input))};
  if (input.elements() <= 1) return view;
  int old_axis = input.rank();
  int64_t run = 1;
  int64_t stride = 1;
  for (int axis = view.spec.rank() - 1; axis >= 0; --axis) {
    const int64_t extent = view.spec.shape[axis];
    while (run % extent != 0) {
      --old_axis;
      if (input.shape[old_axis] == 1) continue;
      if (run == 1) stride = input.strides[old_axis];
      if (input.strides[old_axis] != stride * run) return std::nullopt;
      run *= input.shape[old_axis];
    }
    view.spec.strides[axis] = stride;
    stride *= extent;
    run /= extent;
  }
  return view;
}

std::optional<View> permute(const Node& node, const TensorSpec& input) {
  const Dims dims = integers_of(node, "dims");
  View view{{.dtype = input.dtype}};
  unsigned seen = 0;
  for (const int64_t dim : dims) {
    const int axis = normalized(dim, input.rank());
    seen |= 1U << axis;
    view.spec.shape.push_back(input.shape[axis]);
    view.spec.strides.push_back(input.strides[axis]);
  }
  if (dims.size() != input.rank() || seen + 1 != 1U << input.rank()) {
    refuse("dims is [{}], but has to name each of {} axes once", dims.text(), input.rank());
  }
  return view;
}

std::optional<View> expand(const Node& node, const TensorSpec& input) {
  const Dims wanted = integers_of(node, "shape");
  View view{{input.dtype, wanted, Dims::filled(wanted.size(), 0)}};
  bool fits = wanted.size() >= input.rank();
  for (int axis = 0; fits && axis < wanted.size(); ++axis) {
    const int old_axis = axis - (wanted.size() - input.rank());
    if (old_axis >= 0 && (wanted[axis] == -1 || wanted[axis] == input.shape[old_axis])) {
      view.spec.shape[axis] = input.shape[old_axis];
      view.spec.strides[axis] = input.strides[old_axis];
    } else {
      fits = wanted[axis] >= 0 && (old_axis < 0 || input.shape[old_axis] == 1);
    }
  }
  if (!fits) refuse("[{}] cannot be expanded to [{}]", input.shape.text(), wanted.text());
  view.spec.validate();
  return view;
}

std::optional<View> slice(const Node& node, const TensorSpec& input) {
  const int axis = axis_of(node, input.rank());
  const int64_t extent = input.shape[axis];
  const auto position = [&](const std::string& parameter, int64_t fallback) {
    const int64_t given = integer_of(node, parameter, fallback);
    return std::clamp<int64_t>(given < 0 ? given + extent : given, 0, extent);
  };
  const int64_t start = position("start", 0);
  const int64_t length = std::max<int64_t>(position("end", extent) - start, 0);
  const int64_t given_step = integer_of(node, "step", 1);
  if (given_step < 1) refuse("step is {}, but has to be positive", given_step);
  const int64_t step = std::min(given_step, std::max<int64_t>(length, 1));
  View view{input, length > 0 ? start * input.strides[axis] : 0};
  view.spec.shape[axis] = core::ceil_div(length, step);
  view.spec.strides[axis] *= step;
  return view;
}

struct ViewRule {
  std::string_view name;
  std::optional<View> (*apply)(const Node&, const TensorSpec&);
  std::array<std::string_view, 4> parameters;  ///< the first is required
};

constexpr ViewRule kViews[] = {
    {"reshape", reshape, {"shape"}},
    {"permute", permute, {"dims"}},
    {"expand", expand, {"shape"}},
    {"slice", slice, {"dim", "start", "end", "step"}},
};
constexpr ViewRule kConcat{"concat", nullptr, {"dim"}};

const ViewRule* find_view(std::string_view op) {
  const ViewRule* found = std::ranges::find(kViews, op, &ViewRule::name);
  return found != std::end(kViews) ? found : nullptr;
}

}  // namespace

bool is_view(const Node& node) { return find_view(node.op) != nullptr; }

void check_view_items(const Node& node) {
  const ViewRule& rule = is_concat(node) ? kConcat : *find_view(node.op);
  const std::string_view input = is_concat(node) ? "inputs" : "input";
  if (node.inputs.empty() || (node.inputs.size() > 1 && !is_concat(node)) ||
      std::ranges::count(node.inputs, input, &Node::Input::name) != std::ssize(node.inputs)) {
    refuse("{} takes {}=, and no other value", node.op, input);
  }
  for (const auto& [name, value] : node.parameters) {
    if (name.empty() || std::ranges::count(rule.parameters, name) == 0) {
      refuse("{} has no parameter {}", node.op, ops::quote(name));
    }
  }
  if (!node.parameters.contains(std::string(rule.parameters[0]))) {
    refuse("{} needs {}=", node.op, rule.parameters[0]);
  }
}

std::optional<View> view_of(const Node& node, const TensorSpec& input) {
  return find_view(node.op)->apply(node, input);
}

TensorSpec concat_spec(const Dataflow& flow, const Node& node) {
  const TensorSpec& first = flow.spec(node.inputs[0].value);
  const int axis = axis_of(node, first.rank());
  Dims shape = first.shape;
  shape[axis] = 0;
  for (const Node::Input& input : node.inputs) {
    const TensorSpec& part = flow.spec(input.value);
    Dims like_first = part.shape;
    if (part.rank() == first.rank()) like_first[axis] = first.shape[axis];
    if (part.dtype != first.dtype || like_first != first.shape ||
        __builtin_add_overflow(shape[axis], part.shape[axis], &shape[axis])) {
      refuse("{} and {} cannot be joined along axis {}", first.text(), part.text(), axis);
    }
  }
  return TensorSpec::contiguous(first.dtype, shape);
}

int axis_of(const Node& node, int rank) { return normalized(integer_of(node, "dim", 0), rank); }

Dims integers_of(const Node& node, const std::string& parameter) {
  return evaluate_sizes(node.parameters.at(parameter), {});
}

Node make_view(Dataflow& flow, std::string op, ValueId input, const Dims& list) {
  const std::string parameter(find_view(op)->parameters[0]);
  return make_view_with(flow, std::move(op), input, {{parameter, list.text()}});
}

Node make_view_with(Dataflow& flow, std::string op, ValueId input,
                    std::map<std::string, std::string> parameters) {
  Node node{.names = {flow.values[input].name},
            .op = std::move(op),
            .parameters = std::move(parameters),
            .inputs = {{"input", input}}};
  const TensorSpec viewed =
      view_of(node, TensorSpec::contiguous(flow.spec(input).dtype, flow.spec(input).shape))->spec;
  node.outputs = {
      flow.add_value({node.names[0], TensorSpec::contiguous(viewed.dtype, viewed.shape)})};
  return node;
}

}  // namespace tilewright::graph
