// An expression of one large tensor and of several that are the same in all its rows, such as the
// mean, variance, weight and bias of a channels-last norm. It runs as a norm with given statistics,
// whose threads load those, and work out what follows from them, once for several rows.
#include <algorithm>

#include "kernel_sources/delegating_variant.hpp"
#include "kernel_sources/elementwise/problem.hpp"
#include "kernel_sources/epilogue/by_offset.hpp"
#include "kernel_sources/normalization/variants.hpp"

namespace tilewright::kernels {
namespace {

/// Its operands keep their slots.
NormProblem norm_of(const ElementwiseProblem& problem) {
  const Epilogue& body = problem.body;
  const Operand& first = body.full_operands.front();
  NormCall call{.input = first,
                .outputs = {body.outputs.begin(), body.outputs.end()},
                .statistics = Statistics::given,
                .epilogue = body.expression.substitute(
                    {{first.name, core::Expression::operand(Epilogue::kAccumulator)}})};
  for (const Operand& operand : std::span(body.full_operands).subspan(1)) {
    call.operands.push_back({operand.name, operand});
  }
  return NormProblem(call);
}

class SharedRows final : public DelegatingVariant<ElementwiseProblem, norm_of> {
 public:
  using DelegatingVariant::DelegatingVariant;

  Fit fit(const ElementwiseProblem& problem, const Target&) const override {
    Epilogue view = coalesced(problem.body);
    const Operand& output = view.outputs.front();
    const auto is_in_all_rows = [&](const Operand& operand) {
      return output.rank() > 1 && operand.strides.back() == 1 &&
             operand.strides[output.rank() - 2] == 0;
    };
    if (std::ranges::count_if(view.full_operands, is_in_all_rows) < 2 ||
        view.full_operands.front().strides.back() != 1 ||
        is_in_all_rows(view.full_operands.front())) {
      return Fit::refused("it takes a whole tensor, and then several that all its rows share");
    }
    const auto is_float = [](const Operand* tensor) { return is_floating(tensor->dtype); };
    if (!std::ranges::all_of(view.tensors(), is_float) || view.outputs.size() > 1 ||
        view.expression.reads(Epilogue::kAccumulator)) {
      return Fit::refused("it takes floating tensors, none named acc, and has one result");
    }
    return Fit::good_if(output.strides.back() == 1);
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return delegate().plan(norm_of(problem), target, config, binding);
  }
};

}  // namespace

const Variant* shared_rows_elementwise() {
  return new SharedRows("shared_rows", *normalization::pointwise());
}

}  // namespace tilewright::kernels
