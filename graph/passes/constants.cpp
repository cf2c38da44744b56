#include "graph/passes/constants.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/base/hash.hpp"

namespace tilewright::graph {

std::shared_ptr<const Constant> constant_of(const Dataflow& flow, const Node& node,
                                            std::string_view name) {
  const std::optional<ValueId> value = node.find(name);
  return value ? flow.values[*value].constant : nullptr;
}

ValueId add_derived_tensor(Dataflow& flow, const std::string& recipe, DType dtype,
                           const Dims& shape, const Constants& sources,
                           std::function<Tensor()> compute) {
  const TensorSpec spec = TensorSpec::contiguous(dtype, shape);
  std::string key = fmt::format("{} {}", recipe, spec.text());
  for (const auto& source : sources) key = core::digest({key, source ? source->key : ""});
  return flow.add_value(
      {recipe, spec, std::make_shared<Constant>(Constant{key, std::move(compute)})});
}

ValueId add_derived_constant(Dataflow& flow, const std::string& recipe, DType dtype,
                             const Dims& shape, const Constants& sources,
                             std::function<std::vector<double>()> compute_values) {
  return add_derived_tensor(
      flow, recipe, dtype, shape, sources, [=, compute_values = std::move(compute_values)] {
        const std::vector<double> exact = compute_values();
        return Tensor::from_values(std::vector<float>(exact.begin(), exact.end()), dtype, shape,
                                   Device());
      });
}

}  // namespace tilewright::graph
