// From the author's graph to kernels and addresses, for one set of input shapes. Each pass keeps
// what the outputs are worth, and `optimized` runs them in order.
#pragma once

#include <span>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

struct Source;

/// Turns sizes into numbers, and gives every value its dtype and shape. Throws InvalidArgument,
/// naming the input or the node that does not fit.
Dataflow bind_shapes(const Source& source, std::span<const TensorSpec> inputs);

/// Drops the nodes that no output needs.
Dataflow remove_dead_nodes(Dataflow flow);

/// Drops each `interpolate` and `pad` whose result is its input.
Dataflow remove_identities(Dataflow flow);

/// Makes a constant of each result that depends on constants alone.
Dataflow fold_constants(Dataflow flow);

/// A batch norm with constant statistics goes into the weight and the bias of the convolution
/// before it. After anything else, or a convolution with long sums, it becomes a multiply-add.
Dataflow fold_batch_norms(Dataflow flow);

/// Zeros that `pad` adds before a convolution become that one's own padding.
Dataflow fold_padding(Dataflow flow);

/// Nearest upsampling and the convolution after it become one transposed convolution.
Dataflow fold_upsampling(Dataflow flow);

/// A concatenation that begins with all the parts of an earlier one takes that one in their place.
Dataflow nest_concats(Dataflow flow);

/// Moves elementwise work above a permute or a reshape, next to the kernel that it can fuse into.
Dataflow sink_views(Dataflow flow);

/// Moves elementwise work into the kernel before it.
Dataflow fuse_elementwise(Dataflow flow);

/// A global average, two dense layers and the scaling by their result become `squeeze_excite`.
Dataflow fuse_squeeze_excite(Dataflow flow);

inline Dataflow optimized(Dataflow flow) {
  for (const auto pass : {remove_dead_nodes, remove_identities, fold_constants, fold_batch_norms,
                          fold_padding, fold_upsampling, nest_concats, sink_views, fold_constants,
                          remove_dead_nodes, fuse_elementwise, fuse_squeeze_excite}) {
    flow = pass(std::move(flow));
  }
  return flow;
}

// These follow `optimized`. They save trips to memory but may need slower kernels, so a network
// keeps a rewrite only if it has been timed and is faster.

/// A pass asks this last, before it rewrites two nodes of which the second reads the first.
using Consent = std::function<bool(const Node& first, const Node& second)>;

/// Two pointwise convolutions whose results are added become one over both inputs' channels.
Dataflow merge_shortcuts(Dataflow flow, const Consent& consent);

/// Squeeze-and-excite scales the weight of the pointwise convolution after it, and not its input.
Dataflow gate_weights(Dataflow flow, const Consent& consent);

/// A convolution gathers the statistics of the group or instance norm after it.
Dataflow gather_statistics(Dataflow flow, const Consent& consent);

/// A pointwise convolution and the depthwise one after it become `expanded_conv2d`.
Dataflow fuse_expansions(Dataflow flow, const Consent& consent);

inline Dataflow with_less_traffic(Dataflow flow, const Consent& consent) {
  for (const auto pass : {merge_shortcuts, gate_weights, fuse_expansions, gather_statistics})
    flow = pass(std::move(flow), consent);
  return flow;
}

/// A concatenation and a shuffle of its parts become one whose parts take turns along the axis.
/// Only `choose_layouts` knows that kind, so this comes last.
Dataflow interleave_shuffles(Dataflow flow);

}  // namespace tilewright::graph
