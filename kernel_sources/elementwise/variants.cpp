// The elementwise variants.
#include <algorithm>
#include <optional>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/elementwise/problem.hpp"
#include "kernel_sources/elementwise/runs.hpp"

namespace tilewright::kernels {
namespace {

using namespace elementwise;

constexpr int kThreads = 128;

class Runs final : public core::VariantOf<ElementwiseProblem> {
  std::string_view name() const override { return "runs"; }
  bool has_generic_form() const override { return true; }
  Fit fit(const ElementwiseProblem&, const Target&) const override { return Fit::good(); }

  std::vector<Config> configs(const ElementwiseProblem& problem,
                              const Target& target) const override {
    return runs_configs(problem, problem.body, target);
  }

  bool can_reuse(const ElementwiseProblem&, const Target&, const Config& config) const override {
    return has_setting(config, "runs", 1, kMostRuns);
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return {.launches = {runs_launch(problem, problem.body, target, config["runs"], binding)}};
  }
};

class RegisterTranspose final : public core::VariantOf<ElementwiseProblem> {
  std::string_view name() const override { return "register_transpose"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ElementwiseProblem& problem, const Target&) const override {
    if (crossing_axis(coalesced(problem.body))) return Fit::good();
    return Fit::refused("no operand is contiguous along another axis than the output");
  }

  std::vector<Config> configs(const ElementwiseProblem&, const Target&) const override {
    return {{{"lanes", 8}}, {{"lanes", 4}}, {{"lanes", 16}}};
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    constexpr int kMostRows = 8;
    Epilogue view = coalesced(problem.body, binding);
    const int inner = view.outputs.front().rank() - 1;
    const int crossing = crossing_axis(view).value_or(0);
    for (Operand* tensor : view.tensors()) {
      for (Dims* dims : {&tensor->shape, &tensor->strides}) {
        std::rotate(dims->begin() + crossing, dims->begin() + crossing + 1, dims->begin() + inner);
      }
    }
    const int run = std::min(run_along(view, inner), kMostRows);
    const int rows = std::min(run_along(view, inner - 1), kMostRows);
    std::vector<int64_t> vectors;
    for (const Operand& operand : view.full_operands) {
      vectors.push_back(std::min(widest_access(operand, {inner - 1, inner - 1}), rows));
    }
    const Operand& output = view.outputs.front();
    const int64_t runs = output.shape[inner] / run;
    const int64_t lanes = std::min<int64_t>(config["lanes"], runs);
    const int64_t blocks = output.elements() / output.shape[inner] / rows * round_up(runs, lanes);
    const int threads = workgroup_size_near(kThreads, target);

    Launch launch = run_launch("elementwise/transpose.kernel", problem, view, run, binding);
    launch.grid(ceil_div(blocks, threads), threads)
        .constant("ROWS", rows)
        .constants("CROSSING_VECTOR", vectors)
        .extent("LANES", lanes);
    return {.launches = {std::move(launch)}};
  }

  /// That along which an operand is contiguous, if it has to be gathered along the innermost.
  static std::optional<int> crossing_axis(const Epilogue& view) {
    for (const Operand& operand : view.full_operands) {
      const auto* axis = std::ranges::find(operand.strides, 1);
      if (operand.strides.back() > 1 && axis != operand.strides.end()) {
        return static_cast<int>(axis - operand.strides.begin());
      }
    }
    return std::nullopt;
  }
};

}  // namespace

const core::Kind& ElementwiseProblem::kind() const {
  static const auto& kind = *new core::Kind{
      "elementwise", folder_fingerprint("elementwise"), {new RegisterTranspose, new Runs}};
  return kind;
}

}  // namespace tilewright::kernels
