// Between nodes and problem lines. Shape rules are the operators' own: the graph asks them.
#pragma once

#include <tilewright/problem_line.hpp>

#include <string_view>
#include <vector>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

/// What an epilogue calls the operator's own result.
inline constexpr std::string_view kAccumulator = "acc";

inline bool is_elementwise(const Node& node) { return node.op == "elementwise"; }
inline bool is_convolution(const Node& node) { return node.op.find("conv") != std::string::npos; }
/// add(acc,bias)
core::Expression biased_sum();
/// Whether its result goes through an expression that changes it.
bool has_epilogue(const Node& node);
/// What follows the layer's bias, unless that is more than a term of the sum.
std::optional<core::Expression> activation_of(const Node& layer);
/// Whether an epilogue's operands may give its output more elements than its own result has.
inline bool broadcasts_its_result(const Node& node) { return node.op == "squeeze_excite"; }
bool has_parameter(const Node& node, std::string_view name);
/// As the node gives it, or else the operator's default.
std::string parameter_of(const Node& node, const std::string& name);
/// A line may spell a parameter in many ways, and the passes read only the canonical one.
void respell_parameters(Node& node);

/// Throws InvalidArgument for an operator that there is not or, unless they `have_sizes`, for
/// parameters that it refuses. Returns how many outputs it has.
int check_operator(const Node& node, bool has_sizes);

/// Moves an expression, or `bias`, `residual` and `activation`, from the items to `expression`.
void extract_expression(Node& node);

struct NodeProblem {
  ProblemLine line;
  std::vector<ValueId> inputs;  ///< in the order of the line's
};

/// With outputs as a call would allocate them. Throws InvalidArgument.
NodeProblem default_problem_of(const Dataflow& flow, const Node& node);
/// With the specs that the node's outputs have.
NodeProblem problem_of(const Dataflow& flow, const Node& node);
/// Whether its operator takes the node's problem. What a kernel can do is for the operator to say.
bool is_accepted(const Dataflow& flow, const Node& node);

/// An `elementwise` that copies `input` to a new value.
Node make_copy(Dataflow& flow, ValueId input);

}  // namespace tilewright::graph
