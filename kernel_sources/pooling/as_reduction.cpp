// Windows that tile the input exactly, as in global pooling, are a reduction over axes of their
// own.
#include <fmt/format.h>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/delegating_variant.hpp"
#include "kernel_sources/pooling/variants.hpp"
#include "kernel_sources/reduction/problem.hpp"

namespace tilewright::kernels::pooling {
namespace {

ReductionProblem reduction_of(const PoolingProblem& problem) {
  TensorSpec input = problem.input();
  ReductionParameters parameters;
  parameters.fold = problem.fold() == PoolingFold::average ? Fold::mean : Fold::amax;
  for (int i = 0; i < PoolingProblem::kAxes; ++i) {
    const PoolingAxis& axis = problem.axes()[i];
    parameters.axes.push_back(input.rank());
    input.shape.push_back(axis.window);
    input.strides.push_back(input.strides[2 + i]);
    input.shape[2 + i] = axis.output;
    input.strides[2 + i] *= axis.stride;
  }
  const TensorSpec outputs[] = {problem.output()};
  return {input, outputs, parameters, problem.epilogue()};
}

bool tiles_exactly(const PoolingAxis& axis) {
  return axis.rule == PoolingAxis::Rule::sliding && axis.dilation == 1 && !axis.overhangs() &&
         (axis.output == 1 || axis.stride == axis.window);
}

class AsReduction final : public DelegatingVariant<PoolingProblem, reduction_of> {
 public:
  using DelegatingVariant::DelegatingVariant;

  Fit fit(const PoolingProblem& problem, const Target& target) const override {
    constexpr int64_t kLeastTaps = 32;
    constexpr int64_t kTapsOfManyWorkgroups = 1 << 14;
    if (problem.has_indices() || problem.divisor_override()) {
      return Fit::refused("a reduction has neither pooling's indices nor its divisor_override");
    }
    if (!std::ranges::all_of(problem.axes(), tiles_exactly)) {
      return Fit::refused("the windows do not tile the input exactly");
    }
    if (problem.taps() < kLeastTaps) return Fit::refused("a window has fewer than 32 taps");
    const ReductionProblem reduction = reduction_of(problem);
    Fit fit = delegate().fit(reduction, target);

    if (fit.level != Fit::Level::good) return fit;
    return Fit::good_if(reduction.reduced.size() == 1 || problem.taps() >= kTapsOfManyWorkgroups);
  }

  std::vector<Config> configs(const PoolingProblem& problem, const Target& target) const override {
    return first_of(DelegatingVariant::configs(problem, target), 4);
  }

  Plan plan(const PoolingProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return delegate().plan(reduction_of(problem), target, config, binding);
  }
};

}  // namespace

const Variant* as_reduction(const Variant* reduction) {
  return new AsReduction(fmt::format("reduce_{}", reduction->name()), *reduction);
}

}  // namespace tilewright::kernels::pooling
