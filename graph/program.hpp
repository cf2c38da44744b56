// A network for one set of tensor specs: problems in order, and where their tensors lie. It needs
// no device.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "core/plan/candidates.hpp"
#include "graph/passes/choose_layouts.hpp"

namespace tilewright::graph {

struct Source;

struct Step {
  std::optional<ProblemLine> line;  ///< nothing for an own kernel
  core::Request request;
  std::vector<Place> operands;  ///< by slot
  std::vector<std::string> nodes;

  bool writes(size_t slot) const { return request.problem->operands()[slot].is_output; }
};

/// What a call allocates. As for an operator, they follow a first input whose channels are
/// innermost.
std::vector<TensorSpec> default_outputs(const Dataflow& flow);

struct Program {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<Buffer> buffers;  ///< the inputs, then the outputs, then the rest
  std::vector<Step> steps;
};

/// A rewrite whose gain is in doubt, by the author's nodes that it takes.
using Rewrite = std::set<std::string>;
using Rewrites = std::set<Rewrite>;

/// The programs that a network could be.
struct Forms {
  /// With no `outputs`, they are as a call allocates them. Throws InvalidArgument.
  static Forms build(const Source& source, std::span<const TensorSpec> inputs,
                     std::span<const TensorSpec> outputs = {});

  /// With some of the `rewrites`.
  Program with(const Rewrites& chosen) const;

  Dataflow optimized;
  Program plain;
  Rewrites rewrites;            ///< all that apply
  std::optional<Program> lean;  ///< with those, if there are any
};

}  // namespace tilewright::graph
