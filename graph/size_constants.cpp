#include "graph/size_constants.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/views.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

std::string parameter_name(const Node& node) { return node.op == "sizes" ? "values" : "end"; }

}  // namespace

void check_size_constant_items(const Node& node) {
  if (!node.inputs.empty() || node.parameters.size() != 1 ||
      !node.parameters.contains(parameter_name(node))) {
    ops::refuse("{} takes {}=, and nothing else", node.op, parameter_name(node));
  }
}

void bind_size_constant(Dataflow& flow, const Node& node) {
  const Dims given = integers_of(node, parameter_name(node));
  const bool is_range = node.op == "arange";
  if (is_range && given.size() != 1) ops::refuse("end takes one integer");
  const int64_t count = is_range ? std::max<int64_t>(given[0], 0) : given.size();
  const auto compute = [=] {
    Tensor tensor = Tensor::empty(DType::i64, {count}, Device());
    auto* const elements = static_cast<int64_t*>(tensor.data());
    if (is_range) {
      std::iota(elements, elements + count, int64_t{0});
    } else {
      std::ranges::copy(given, elements);
    }
    return tensor;
  };
  ValueInfo& output = flow.values[node.outputs[0]];
  output.spec = TensorSpec::contiguous(DType::i64, {count});
  output.spec.validate();
  output.constant =
      std::make_shared<Constant>(Constant{fmt::format("{} {}", node.op, given.text()), compute});
}

}  // namespace tilewright::graph
