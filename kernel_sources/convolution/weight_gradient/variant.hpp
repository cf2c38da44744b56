// What the variants of the weight gradient share.
#pragma once

#include "kernel_sources/convolution/weight_gradient/problem.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels::weight_gradient {

/// A variant plans the weight's gradient alone. The bias's is a reduction, which follows it.
class WeightVariant : public core::VariantOf<WeightGradient> {
 public:
  Plan plan(const WeightGradient& problem, const Target& target, const Config& config,
            Binding binding) const final;

 private:
  virtual Plan plan_weight(const WeightGradient& problem, const Target& target,
                           const Config& config, Binding binding) const = 0;
};

/// With indices that are wide enough, and what shape.kernel reads. `path` is inside this folder.
Launch start_launch(std::string_view path, const WeightGradient& problem, Binding binding);
/// What operands.kernel reads.
void define_operands(Launch& launch, const WeightGradient& problem);

/// Completes `main`, whose kernel hands its sums to sums.kernel, and adds it to the plan. If they
/// are split, the launch that adds them up follows.
void add_split_launches(Plan& plan, Launch main, const WeightGradient& problem,
                        const Target& target, int64_t splits, Binding binding);
/// The most splits whose partial sums can be indexed.
int64_t most_splits(const WeightGradient& problem);

}  // namespace tilewright::kernels::weight_gradient
