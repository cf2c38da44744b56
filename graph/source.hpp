// What a Graph holds: the author's nodes, whose parameters may still name extents.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

/// A constant's tensor itself may be kept if it is contiguous, on the host, and nobody else's.
enum class Keeping { a_copy, itself };

/// Every function throws InvalidArgument, and then has changed nothing.
struct Source {
  /// A value that no node makes yet.
  ValueId declare(const std::string& name);
  /// `stem`, with a number that makes it new.
  std::string new_name(std::string_view stem) const;
  ValueId id_of(std::string_view name) const;

  ValueId add_input(GraphInput input);
  ValueId add_constant(const std::string& name, const Tensor& tensor,
                       Keeping keeping = Keeping::a_copy);
  void add_output(const std::string& name, ValueId value);
  /// Checks what can be checked without shapes, and returns how many outputs the node has.
  int check(const Node& node) const;

  Dataflow flow;
  std::vector<GraphInput> inputs;
  std::vector<std::string> output_names;
  std::map<std::string, ValueId, std::less<>> ids;
};

/// An operator or view with its `name=value` items.
Node parse_call(std::string_view text);

Source parse_source(std::string_view text, const std::map<std::string, Tensor>& constants,
                    Keeping keeping = Keeping::a_copy);
std::string text_of(const Source& source);

}  // namespace tilewright::graph
