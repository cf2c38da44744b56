// The one variant of a pooling's gradient.
#include <array>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/pooling/gradient/problem.hpp"
#include "kernel_sources/pooling/variants.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kThreads = 256;

bool has_inner_channels(const PoolingGradient& problem) {
  return problem.output.shape[1] > 1 && problem.output.strides[1] == 1;
}

int widest_vector(const PoolingGradient& problem) {
  if (!has_inner_channels(problem)) return widest_pack(problem.output, 4);
  return std::min(widest_pack(problem.output, 1), widest_pack(problem.gradient, 1));
}

class Gather final : public core::VariantOf<PoolingGradient> {
  std::string_view name() const override { return "gather"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const PoolingGradient&, const Target&) const override { return Fit::good(); }

  std::vector<Config> configs(const PoolingGradient& problem, const Target&) const override {
    std::vector<Config> result;
    for (int vector = widest_vector(problem); vector > 0; vector /= 2) {
      result.push_back({{"vector", vector}});
    }
    return first_of(std::move(result), 3);
  }

  Plan plan(const PoolingGradient& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const int vector = config["vector"];
    const bool has_index_pairs = problem.indices && has_inner_channels(problem) && vector > 1 &&
                                 widest_pack(*problem.indices, 1) > 1;
    pooling::View view(problem.forward);
    view.input = problem.output;
    view.output = problem.gradient;
    view.indices = problem.indices;
    std::array<int64_t, PoolingProblem::kAxes> covering{};
    std::ranges::transform(view.axes, covering.begin(), most_covering);

    const int threads = workgroup_size_near(kThreads, target);
    Launch launch = window_launch("pooling/gradient/gather.kernel", problem.forward, view, binding);
    launch.grid(ceil_div(problem.output.elements() / vector, threads), threads)
        .constant("CHANNELS_INNER", has_inner_channels(problem))
        .constant("VECTOR", vector)
        .constant("INDEX_VECTOR", has_index_pairs ? 2 : 1)
        .extents("COVERING", covering);
    return {.launches = {std::move(launch)}};
  }
};

}  // namespace

const core::Kind& PoolingGradient::kind() const {
  static const auto& kind =
      *new core::Kind{"pooling_gradient", folder_fingerprint("pooling"), {new Gather}};
  return kind;
}

}  // namespace tilewright::kernels
