// Constants that a pass makes from others.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

using Constants = std::vector<std::shared_ptr<const Constant>>;

/// Null unless the node has an input of that name, and it is a constant.
std::shared_ptr<const Constant> constant_of(const Dataflow& flow, const Node& node,
                                            std::string_view name);

/// `recipe` and the `sources`, of which any may be null, have to decide the values.
ValueId add_derived_tensor(Dataflow& flow, const std::string& recipe, DType dtype,
                           const Dims& shape, const Constants& sources,
                           std::function<Tensor()> compute);
/// The same from its values, in row-major order.
ValueId add_derived_constant(Dataflow& flow, const std::string& recipe, DType dtype,
                             const Dims& shape, const Constants& sources,
                             std::function<std::vector<double>()> compute_values);

}  // namespace tilewright::graph
