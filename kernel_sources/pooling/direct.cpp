#include "kernel_sources/configs.hpp"
#include "kernel_sources/pooling/variants.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels::pooling {
namespace {

/// Whether neighbouring channels are the closest elements in the input's memory.
bool has_inner_channels(const PoolingProblem& problem) {
  const Operand& input = problem.input();
  if (input.shape[1] == 1) return false;
  return input.strides[1] == 1 || (input.shape[4] > 1 && input.strides[1] < input.strides[4]);
}

int channel_vector(const PoolingProblem& problem) {
  // A thread's indices are stored one by one, so wider packs would scatter them more.
  const int limit = problem.has_indices() ? 2 : kFullAlignment;
  return std::min({widest_pack(problem.input(), 1), widest_pack(problem.output(), 1), limit});
}

int64_t window_count(const PoolingProblem& problem) {
  return problem.output().elements() / channel_vector(problem);
}

/// Threads share a window so that their loads coalesce, and then until the device is full.
int guess_slices(const PoolingProblem& problem, const Target& target, int limit) {
  constexpr int kLeastTaps = 4;
  const PoolingAxis& width = problem.axes().back();
  const int64_t coalescing = has_inner_channels(problem) ? 1 : std::min<int64_t>(width.stride, 32);
  const int64_t filling = int64_t{512} * target.compute_units / window_count(problem);
  int slices = 1;
  while (2 * slices <= limit && problem.taps() >= int64_t{2} * slices * kLeastTaps &&
         slices < std::max(coalescing, filling)) {
    slices *= 2;
  }
  return slices;
}

class Direct final : public core::VariantOf<PoolingProblem> {
 public:
  std::string_view name() const override { return "direct"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const PoolingProblem& /*problem*/, const Target& /*target*/) const override {
    return Fit::good();
  }

  std::vector<Config> configs(const PoolingProblem& problem, const Target& target) const override {
    std::vector<Config> configs;
    const auto add = [&](int wanted_threads, int slices) {
      const int threads = workgroup_size_near(wanted_threads, target);
      if (slices < 1 || slices > threads || (slices > 1 && 2 * slices > problem.taps())) return;
      add_unless_present(configs, {{"threads", threads}, {"slices", slices}});
    };
    const int threads = workgroup_size_near(256, target);
    const int slices =
        guess_slices(problem, target, has_inner_channels(problem) ? threads / 4 : threads);
    // Starting a workgroup costs as much as moving a few kilobytes.
    const bool is_large = window_count(problem) > int64_t{4096} * target.compute_units;
    if (is_large && !problem.has_indices()) add(512, slices);
    add(threads, slices);
    add(threads, slices / 2);
    if (problem.taps() >= 32) add(threads, 2 * slices);
    return configs;
  }

  bool can_reuse(const PoolingProblem& /*problem*/, const Target& target,
                 const Config& config) const override {
    return has_power_of_two(config, "threads", target.max_workgroup_size) &&
           config["threads"] >= target.subgroup_size &&
           has_power_of_two(config, "slices", config["threads"]);
  }

  Plan plan(const PoolingProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const int threads = config["threads"];
    const int slices = config["slices"];
    const int vector = channel_vector(problem);
    int64_t taps = problem.taps();
    if (binding == Binding::generic) {
      const auto& [depth, height, width] = problem.axes();
      taps = has_fixed_taps(problem) ? depth.window * height.window * width.window : 4 * slices;
    }
    const int64_t batch = batch_size(ceil_div(taps, slices), vector > 2 ? 9 : 16);
    Launch launch = window_launch("pooling/direct.kernel", problem, View(problem), binding);
    launch.grid(ceil_div(window_count(problem), threads / slices), threads)
        .constant("VECTOR", vector)
        .constant("SLICES", slices)
        .constant("CHANNELS_INNER", has_inner_channels(problem))
        .constant("BATCH", batch)
        .extent("WINDOW_COUNT", window_count(problem));
    problem.define_epilogue(launch, vector, binding);
    if (binding == Binding::specialized && !problem.epilogue()) {
      allow_registers(launch, target, box_fold_registers(problem, vector, batch));
    }
    return {.launches = {std::move(launch)}};
  }
};

}  // namespace

const Variant* direct() { return new Direct; }

}  // namespace tilewright::kernels::pooling
