#include "graph/passes/choose_layouts.hpp"

#include <algorithm>
#include <utility>

#include "core/base/math.hpp"
#include "graph/operators.hpp"
#include "graph/views.hpp"

namespace tilewright::graph {
namespace {

bool has_channels_innermost(const TensorSpec& spec) {
  return spec.is_channels_last() && !spec.is_contiguous();
}

TensorSpec dense(const TensorSpec& like, bool channels_last) {
  return channels_last && like.rank() >= 3 ? TensorSpec::channels_last(like.dtype, like.shape)
                                           : TensorSpec::contiguous(like.dtype, like.shape);
}

class LayoutChooser {
 public:
  LayoutChooser(Dataflow flow, std::span<const TensorSpec> outputs) : flow_(std::move(flow)) {
    for (const ValueId value : flow_.inputs)
      own_buffer(value, Buffer::Kind::input, flow_.spec(value));
    claim_results(outputs);
  }

  Layout run() && {
    const Uses uses(flow_);
    const std::vector<Node> nodes = std::exchange(flow_.nodes, {});
    for (const Node& node : nodes) {
      for (const ValueId value : node.outputs) {
        const int reader = uses.only_reader(value);
        if (reader == Uses::kNoNode) continue;
        if (nodes[reader].op == "reshape") reshapes_[value] = &nodes[reader];
      }
      place_constants(node);
      if (is_view(node)) {
        place_view(node);
      } else if (!is_concat(node)) {
        place_kernel(node);
      }
    }
    std::vector<Place> places(flow_.values.size());
    for (const auto& [value, place] : places_) places[value] = place;
    return {std::move(flow_), std::move(buffers_), std::move(places)};
  }

 private:
  /// Where in a concatenation a value lies.
  struct Part {
    ValueId whole;
    int axis;
    int64_t start;
    int64_t step;
  };

  // A result can lie in one of the caller's outputs or in one concatenation, if a kernel that takes
  // any strides writes it. Any other value that has to lie there is copied.
  void claim_results(std::span<const TensorSpec> outputs) {
    std::vector<bool> is_free(flow_.values.size());
    for (const Node& node : flow_.nodes) {
      for (const ValueId value : node.outputs) is_free[value] = !is_view(node) && !node.own;
    }
    const auto claimed = [&](ValueId value, std::vector<Node>& copies) {
      if (is_free[value]) {
        is_free[value] = false;
        return value;
      }
      return copies.emplace_back(make_copy(flow_, value)).outputs[0];
    };

    std::vector<Node> last_copies;
    for (size_t i = 0; i < outputs.size(); ++i) {
      flow_.outputs[i] = claimed(flow_.outputs[i], last_copies);
      own_buffer(flow_.outputs[i], Buffer::Kind::output, outputs[i]);
    }
    for (Node& node : std::exchange(flow_.nodes, {})) {
      if (is_concat(node)) {
        Part part{node.outputs[0], axis_of(node, flow_.spec(node.outputs[0]).rank()), 0,
                  is_interleaved(node) ? std::ssize(node.inputs) : 1};
        for (Node::Input& input : node.inputs) {
          input.value = claimed(input.value, flow_.nodes);
          parts_[input.value] = part;
          part.start += is_interleaved(node) ? 1 : flow_.spec(input.value).shape[part.axis];
        }
      }
      flow_.nodes.push_back(std::move(node));
    }
    std::ranges::move(last_copies, std::back_inserter(flow_.nodes));
  }

  void own_buffer(ValueId value, Buffer::Kind kind, const TensorSpec& spec) {
    places_[value] = {static_cast<int>(buffers_.size()), 0};
    buffers_.push_back({kind, spec, flow_.values[value].constant});
    flow_.values[value].spec = spec;
  }

  void place_within(ValueId value, ValueId base, const View& view) {
    const Place outer = places_.at(base);
    const Place place{outer.buffer, outer.offset + view.offset * size_of(view.spec.dtype)};
    places_[value] = place;
    TensorSpec& spec = flow_.values[value].spec = view.spec;
    spec.alignment = core::power_of_two_factor(place.offset, buffers_[place.buffer].spec.alignment);
  }

  // The first part of a concatenation to be written decides the layout of the whole. Interleaved
  // channels are not innermost, where each element would need a store of its own.
  void place_result(ValueId value, const TensorSpec& preferred) {
    std::vector<ValueId> nested;
    bool channels_last = has_channels_innermost(preferred);
    for (; !places_.contains(value) && parts_.contains(value); value = parts_.at(value).whole) {
      nested.push_back(value);
      if (parts_.at(value).step > 1 && parts_.at(value).axis == 1) channels_last = false;
    }
    if (!places_.contains(value)) {
      own_buffer(value, Buffer::Kind::activation,
                 nested.empty() ? preferred : dense(flow_.spec(value), channels_last));
    }
    std::ranges::reverse(nested);
    for (const ValueId inner : nested) {
      const Part& part = parts_.at(inner);
      View view{flow_.spec(part.whole), part.start * flow_.spec(part.whole).strides[part.axis]};
      view.spec.shape = flow_.spec(inner).shape;
      view.spec.strides[part.axis] *= part.step;
      place_within(inner, part.whole, view);
    }
  }

  // A convolution's weight gets the layout of the tensor that it filters. A fused depthwise one has
  // its filters innermost, as the threads that read it have.
  TensorSpec constant_layout(const Node& node, const Node::Input& input) const {
    TensorSpec spec = dense(flow_.spec(input.value), false);
    if (!is_convolution(node) || input.name != "weight") return spec;
    if (node.op == "expanded_conv2d") {
      spec.strides = {1, 1, spec.shape[3] * spec.shape[0], spec.shape[0]};
      return spec;
    }
    const ValueId data = node.find("input").value_or(node.find("grad_output").value_or(0));
    return dense(spec, flow_.spec(data).strides[1] == 1);
  }

  void place_constants(const Node& node) {
    for (const Node::Input& input : node.inputs) {
      if (places_.contains(input.value)) continue;
      own_buffer(input.value, Buffer::Kind::constant, constant_layout(node, input));
    }
  }

  ValueId contiguous_copy(ValueId value) {
    const ValueId copy = flow_.nodes.emplace_back(make_copy(flow_, value)).outputs[0];
    own_buffer(copy, Buffer::Kind::activation, flow_.spec(copy));
    return copy;
  }

  void place_view(const Node& node) {
    ValueId base = node.inputs[0].value;
    if (!view_of(node, flow_.spec(base))) base = contiguous_copy(base);
    place_within(node.outputs[0], base, *view_of(node, flow_.spec(base)));
  }

  TensorSpec preferred_layout(const Node& node, size_t index) const {
    const TensorSpec& output = flow_.spec(node.outputs[index]);
    if (node.own) return dense(output, false);
    // Channels-last pays where a pixel is whole 16-byte packs, which is also what TMA needs.
    const bool is_batched_convolution = is_convolution(node) &&
                                        flow_.spec(*node.find("weight")).rank() == output.rank() &&
                                        output.shape == flow_.spec(node.outputs[0]).shape;
    const TensorSpec spec =
        is_batched_convolution
            ? dense(output, output.shape[1] * size_of(output.dtype) % kFullAlignment == 0)
            : default_problem_of(flow_, node).line.outputs()[index].spec;
    const auto reshape = reshapes_.find(node.outputs[index]);
    return reshape == reshapes_.end() || view_of(*reshape->second, spec) ? spec
                                                                         : dense(output, false);
  }

  void place_kernel(Node node) {
    for (Node::Input& input : node.inputs) {
      const TensorSpec& spec = flow_.spec(input.value);
      if (node.own && (!spec.is_contiguous() || spec.alignment != kFullAlignment)) {
        input.value = contiguous_copy(input.value);
      }
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      place_result(node.outputs[i], preferred_layout(node, i));
    }
    flow_.nodes.push_back(std::move(node));
  }

  Dataflow flow_;
  std::vector<Buffer> buffers_;
  std::map<ValueId, Place> places_;
  std::map<ValueId, Part> parts_;
  std::map<ValueId, const Node*> reshapes_;  ///< of the values that nothing else reads
};

}  // namespace

Layout choose_layouts(Dataflow flow, std::span<const TensorSpec> outputs) {
  return LayoutChooser(std::move(flow), outputs).run();
}

}  // namespace tilewright::graph
