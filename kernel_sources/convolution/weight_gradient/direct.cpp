// The variant that serves every weight gradient. It is also the checker's reference on the device.
#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/weight_gradient/variant.hpp"
#include "kernel_sources/convolution/weight_gradient/variants.hpp"

namespace tilewright::kernels::weight_gradient {
namespace {

constexpr int kThreads = 128;
constexpr int kSegment = 256;
constexpr int64_t kThreadsPerUnit = 2048;

int channels_of(const WeightGradient& problem) { return problem.output_channels >= 4 ? 4 : 1; }

int64_t teams_of(const WeightGradient& problem) {
  return problem.groups * ceil_div(problem.output_channels, channels_of(problem)) * problem.taps() *
         problem.input_channels;
}

class Direct final : public WeightVariant {
  std::string_view name() const override { return "direct"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const WeightGradient&, const Target&) const override { return Fit::possible(); }

  std::vector<Config> configs(const WeightGradient& problem, const Target& target) const override {
    const bool has_long_rows = problem.axes.back().output >= target.subgroup_size / 4;
    const bool has_planes = problem.input.strides[1] != 1 && has_long_rows &&
                            teams_of(problem) * target.subgroup_size <= (1 << 30);
    const int team = has_planes ? target.subgroup_size : 1;
    const int64_t segments = problem.rows() * ceil_div(problem.axes.back().output, kSegment);
    const int64_t wanted = kThreadsPerUnit * target.compute_units / (teams_of(problem) * team);
    const int64_t splits = std::max<int64_t>(std::min({wanted, segments, most_splits(problem)}), 1);
    std::vector<Config> result = {{{"team", team}, {"splits", splits}}};
    add_unless_present(result, {{"team", team}, {"splits", 1}});  // needs no scratch
    return result;
  }

  bool can_reuse(const WeightGradient& problem, const Target&,
                 const Config& config) const override {
    return config["splits"] <= most_splits(problem) &&
           teams_of(problem) * config["team"] * config["splits"] <= (1 << 30);
  }

  Plan plan_weight(const WeightGradient& problem, const Target& target, const Config& config,
                   Binding binding) const override {
    const int64_t threads = teams_of(problem) * config["team"] * config["splits"];
    Launch launch = start_launch("direct.kernel", problem, binding);
    launch.grid(ceil_div(threads, kThreads), kThreads)
        .constant("TEAM", config["team"])
        .constant("CHANNELS", channels_of(problem))
        .constant("SEGMENT", kSegment);
    define_operands(launch, problem);
    Plan plan;
    add_split_launches(plan, std::move(launch), problem, target, config["splits"], binding);
    return plan;
  }
};

}  // namespace

const Variant* direct_variant() {
  static const auto* variant = new Direct;
  return variant;
}

}  // namespace tilewright::kernels::weight_gradient
