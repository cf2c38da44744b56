#include "kernel_sources/configs.hpp"
#include "kernel_sources/pooling/variants.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels::pooling {
namespace {

/// A line is the windows that differ only in their place along the width.
int64_t line_count(const PoolingProblem& problem) {
  return problem.output().elements() / problem.axes().back().output;
}

int64_t column_taps(const PoolingProblem& problem) {
  return problem.axes()[0].taps() * problem.axes()[1].taps();
}

int64_t lines_that_fit(const PoolingProblem& problem, const Target& target) {
  const bool has_shrunk_sum =
      problem.fold() == PoolingFold::average && problem.input().dtype != DType::f16;
  const int64_t partial_bytes = problem.has_indices() ? 12 : has_shrunk_sum ? 8 : 4;
  return (target.shared_bytes - 3 * kFullAlignment) /
         ((problem.axes().back().input | 1) * partial_bytes);
}

/// Wide loads, unless they leave so few threads that each one's work is what takes the time.
int guess_vector(const PoolingProblem& problem, const Target& target) {
  const int64_t columns = line_count(problem) * problem.axes().back().input;
  int vector = widest_pack(problem.input(), 4);
  while (vector > 2 && columns / vector < int64_t{256} * target.compute_units) vector /= 2;
  return vector;
}

class Separable final : public core::VariantOf<PoolingProblem> {
 public:
  std::string_view name() const override { return "separable"; }

  Fit fit(const PoolingProblem& problem, const Target& target) const override {
    constexpr int64_t kWidestWindow = 64;
    const PoolingAxis& width = problem.axes().back();
    if (problem.input().strides[4] != 1 || problem.is_ragged()) {
      return Fit::refused("the input's rows are not contiguous");
    }
    if (column_taps(problem) < 2) return Fit::refused("a window has only one row");
    if (problem.taps() < 16 && !problem.is_adaptive()) {
      return Fit::refused("a sliding window has fewer than 16 taps");
    }
    if (width.taps() > kWidestWindow) return Fit::refused("a window is more than 64 taps wide");
    if (lines_that_fit(problem, target) < 1 || width.output > target.shared_bytes) {
      return Fit::refused("a row does not fit shared memory");
    }
    return Fit::good_if(problem.taps() >= 16 && column_taps(problem) <= 32);
  }

  std::vector<Config> configs(const PoolingProblem& problem, const Target& target) const override {
    std::vector<Config> configs;
    const int widest = widest_pack(problem.input(), 4);
    const int vector = guess_vector(problem, target);
    const auto add = [&](int wanted_threads, int count) {
      add_unless_present(configs, {{"threads", workgroup_size_near(wanted_threads, target)},
                                   {"vector", std::clamp(count, 1, widest)}});
    };
    const int64_t packs = line_count(problem) * problem.axes().back().input / vector;
    const int threads = packs > int64_t{2048} * target.compute_units ? 256 : 128;
    add(threads, vector);
    add(threads, vector / 2);
    add(threads, vector * 2);
    add(threads == 128 ? 256 : 128, vector);
    return configs;
  }

  Plan plan(const PoolingProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const int threads = config["threads"];
    const int vector = config["vector"];
    const int64_t packs = problem.axes().back().input / vector;
    const int64_t lines = std::clamp<int64_t>(threads / packs, 1, lines_that_fit(problem, target));
    const int64_t batch = batch_size(column_taps(problem), vector > 4 ? 12 : 16);
    Launch launch = window_launch("pooling/separable.kernel", problem, View(problem), binding);
    problem.define_epilogue(launch, 1, binding);
    launch.grid(ceil_div(line_count(problem), lines), threads)
        .constant("VECTOR", vector)
        .constant("LINES", lines)
        .constant("BATCH", batch);
    allow_registers(launch, target, box_fold_registers(problem, vector, batch));
    return {.launches = {std::move(launch)}};
  }
};

}  // namespace

const Variant* separable() { return new Separable; }

}  // namespace tilewright::kernels::pooling
