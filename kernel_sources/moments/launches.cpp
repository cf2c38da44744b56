#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "core/plan/candidates.hpp"
#include "kernel_sources/configs.hpp"
#include "kernel_sources/moments/moments.hpp"
#include "kernel_sources/reduction/variants.hpp"
#include "kernel_sources/rows/arithmetic.hpp"

namespace tilewright::kernels::moments {
namespace {

constexpr std::string_view kVariant = "reduction";
constexpr std::string_view kPrefix = "reduction_";

Place add_join(Plan& plan, const Moments& moments, int64_t parts, bool has_wide_range,
               const Target& target, Binding binding) {
  constexpr int64_t kStatesInFlight = 4;
  constexpr int64_t kGenericTeam = 256;
  const int64_t count = moments.width * parts;
  const int64_t wanted = binding == Binding::generic
                             ? kGenericTeam
                             : core::next_power_of_two(ceil_div(count, kStatesInFlight));
  const int threads = workgroup_size_near(std::clamp<int>(wanted, 128, 1024), target);
  const int64_t team = std::min<int64_t>(wanted, threads);
  const Place states = plan.add_scratch(moments.lines() * count * (has_wide_range ? 20 : 16));
  const bool has_wide_indices = moments.result.span() + 5 * moments.lines() * count > INT32_MAX / 2;
  plan.launches.emplace_back(kernel_text("moments/join.kernel"), binding, has_wide_indices)
      .grid(ceil_div(moments.lines(), threads / team), threads)
      .constant("TEAM", team)
      .constant("IN_FLIGHT", binding == Binding::specialized && wanted > team ? 6 : kStatesInFlight)
      .constant("WIDE_RANGE", has_wide_range)
      .address("STATES", states)
      .extent("STATES_PER_LINE", count)
      .extent("LINES", moments.lines())
      .extent("WIDTH", moments.width)
      .extent("CHANNELS", moments.channels())
      .real("INVERSE_COUNT", 1 / static_cast<double>(moments.length()))
      .address("MOMENTS", moments.result)
      .extents("MOMENTS_STRIDE", moments.result.strides);
  return states;
}

/// A variance and a mean for each cell. Where lines are wider, it leaves dense states instead.
ReductionProblem reduction_of(const Moments& moments) {
  const int rank = moments.source.rank();
  ReductionParameters parameters{.fold = Fold::var, .correction = 0};
  TensorSpec cells{DType::f32, Dims::filled(rank, 1), Dims::filled(rank, 0), size_of(DType::f32)};
  const Dims dense = {0, moments.channels(), 1};
  for (int axis = 0; axis < rank; ++axis) {
    if (axis > 1 || (axis == 0 && !moments.per_image)) {
      parameters.axes.push_back(axis);
      continue;
    }
    cells.shape[axis] = moments.source.shape[axis];
    cells.strides[axis] = (moments.width > 1 ? dense : moments.result.strides)[axis + 1];
  }
  return {moments.source, std::array{cells, cells}, parameters};
}

}  // namespace

Place add_join(Plan& plan, const Moments& moments, int64_t parts, const Target& target,
               Binding binding) {
  return add_join(plan, moments, parts, /*has_wide_range=*/false, target, binding);
}

SecondPass SecondPass::best_guess(const Moments& moments, const Target& target) {
  const core::Request request{.line = "the moments",
                              .problem = std::make_shared<ReductionProblem>(reduction_of(moments))};
  core::Candidate guess = core::best_guess(request, target);
  const std::vector<const Variant*>& all = request.problem->kind().variants;
  return {std::ranges::find(all, guess.variant) - all.begin(), std::move(guess.config)};
}

std::optional<SecondPass> SecondPass::take_from(Config& config) {
  std::optional<int64_t> variant;
  Config own, rest;
  for (const auto& [name, value] : config.items()) {
    if (name == kVariant) {
      variant = value;
    } else if (name.starts_with(kPrefix)) {
      own.set(name.substr(kPrefix.size()), value);
    } else {
      rest.set(name, value);
    }
  }
  config = std::move(rest);
  return variant ? std::optional(SecondPass{*variant, std::move(own)}) : std::nullopt;
}

void SecondPass::add_to(Config& whole) const {
  whole.set(kVariant, variant);
  for (const auto& [name, value] : config.items()) whole.set(std::string(kPrefix) + name, value);
}

bool SecondPass::can_reuse(const Moments& moments, const Target& target) const {
  const ReductionProblem reduction = reduction_of(moments);
  const std::vector<const Variant*>& all = reduction.kind().variants;
  return variant >= 0 && variant < std::ssize(all) &&
         all[variant]->fit(reduction, target).level != Fit::Level::refused &&
         all[variant]->can_reuse(reduction, target, config);
}

// The launches before are done with their scratch, and have left their counters at zero.
void SecondPass::add_launches(Plan& plan, const Moments& moments, const Target& target,
                              Binding binding) const {
  const ReductionProblem reduction = reduction_of(moments);
  Plan own = reduction.kind().variants[variant]->plan(reduction, target, config, binding);
  plan.scratch_bytes = std::max(plan.scratch_bytes, own.scratch_bytes);
  plan.counter_bytes = std::max(plan.counter_bytes, own.counter_bytes);
  const Place variances(Place::Memory::operand, moments.result.slot,
                        moments.result.strides[0] * size_of(DType::f32));
  for (Launch& launch : own.launches) {
    // In this order no address moves twice.
    launch.redirect(reduction.outputs[1], moments.result)
        .redirect(reduction.outputs[0], variances)
        .redirect(reduction.input, moments.source);
    plan.launches.push_back(std::move(launch));
  }
  if (moments.width == 1) return;
  const size_t last = plan.launches.size() - 1;
  const Place states =
      add_join(plan, moments, 1, has_wide_range(moments.source.dtype, DType::f32), target, binding);
  plan.launches[last].address("STATES", states);
}

}  // namespace tilewright::kernels::moments
