#include "kernel_sources/convolution/weight_gradient/variant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/plan/candidates.hpp"
#include "kernel_sources/reduction/problem.hpp"

namespace tilewright::kernels::weight_gradient {
namespace {

constexpr int kJoinThreads = 256;
constexpr int kJoinRun = 4;  ///< as in join.kernel
constexpr int64_t kMostPartialSums = int64_t{1} << 28;

// The launches run in turn, so they share their scratch and their counters.
void add_bias_gradient(Plan& plan, const WeightGradient& problem, const Target& target,
                       Binding binding) {
  const TensorSpec outputs[] = {*problem.grad_bias};
  const auto sum = std::make_shared<ReductionProblem>(problem.gradient, outputs,
                                                      ReductionParameters{.axes = {0, 2, 3, 4}});
  const core::Request request{
      .line = "the bias gradient", .problem = sum, .scratch_limit = plan.scratch_bytes};
  core::Candidate guess = core::best_guess(request, target, binding);
  guess.binding = binding;
  Plan bias = guess.plan(*sum, target);
  for (Launch& launch : bias.launches) {
    plan.launches.push_back(launch.redirect(sum->result(), *problem.grad_bias));
  }
  plan.scratch_bytes = std::max(plan.scratch_bytes, bias.scratch_bytes);
  plan.counter_bytes = std::max(plan.counter_bytes, bias.counter_bytes);
}

// Few sums in many splits need several threads each to fill the device.
int join_team(int64_t runs, int64_t splits, const Target& target) {
  constexpr int64_t kThreadsPerUnit = 512;
  constexpr int kLargestTeam = 32;
  int team = 1;
  while (team < kLargestTeam && 4 * team <= splits &&
         runs * team < kThreadsPerUnit * target.compute_units) {
    team *= 2;
  }
  return team;
}

}  // namespace

Plan WeightVariant::plan(const WeightGradient& problem, const Target& target, const Config& config,
                         Binding binding) const {
  Plan plan = plan_weight(problem, target, config, binding);
  if (problem.grad_bias) add_bias_gradient(plan, problem, target, binding);
  return plan;
}

Launch start_launch(std::string_view path, const WeightGradient& problem, Binding binding) {
  const bool is_wide = core::needs_wide_indices(problem) || problem.terms() > (1 << 27) ||
                       std::ranges::any_of(problem.axes, &ConvolutionAxis::reaches_far);
  Launch launch(kernel_text(fmt::format("convolution/weight_gradient/{}", path)), binding, is_wide);
  launch.constant("DTYPE", problem.dtype())
      .extent("GROUPS", problem.groups)
      .extent("INPUT_CHANNELS", problem.input_channels)
      .extent("OUTPUT_CHANNELS", problem.output_channels)
      .extents("FILTER", problem.along_axes(&ConvolutionAxis::filter));
  return launch;
}

void define_operands(Launch& launch, const WeightGradient& problem) {
  launch.address("GRADIENT", problem.gradient)
      .address("INPUT", problem.input)
      .extents("GRADIENT_STRIDE", problem.gradient.strides)
      .extents("INPUT_STRIDE", problem.input.strides)
      .extent("ROWS", problem.rows())
      .extents("INPUT_EXTENT", problem.along_axes(&ConvolutionAxis::input))
      .extents("OUTPUT_EXTENT", problem.along_axes(&ConvolutionAxis::output))
      .extents("STRIDE", problem.along_axes(&ConvolutionAxis::stride))
      .extents("DILATION", problem.along_axes(&ConvolutionAxis::dilation))
      .extents("PAD", problem.along_axes(&ConvolutionAxis::pad_before));
}

void add_split_launches(Plan& plan, Launch main, const WeightGradient& problem,
                        const Target& target, int64_t splits, Binding binding) {
  const int64_t runs = ceil_div(problem.output.elements(), kJoinRun);
  const Place partials =
      plan.add_scratch(splits > 1 ? splits * runs * kJoinRun * size_of(DType::f32) : 0);
  const auto define_sums = [&](Launch& launch) {
    launch.constant("IS_SPLIT", splits > 1)
        .extent("SPLITS", splits)
        .address("OUTPUT", problem.output)
        .extents("OUTPUT_STRIDE", problem.output.strides)
        .constant("OUTPUT_VECTOR", widest_access(problem.output, {1, 1}));
    if (splits > 1) launch.address("PARTIALS", partials);
    plan.launches.push_back(std::move(launch));
  };
  define_sums(main);
  if (splits == 1) return;

  const int team = join_team(runs, splits, target);
  Launch join = start_launch("join.kernel", problem, binding);
  join.grid(ceil_div(runs * team, kJoinThreads), kJoinThreads)
      .constant("TEAM", team)
      .constant("TAPS_INNERMOST",
                problem.output.strides[1] > 1 && problem.input_channels % kJoinRun == 0);
  define_sums(join);
}

int64_t most_splits(const WeightGradient& problem) {
  return std::max<int64_t>(kMostPartialSums / round_up(problem.output.elements(), kJoinRun), 1);
}

}  // namespace tilewright::kernels::weight_gradient
