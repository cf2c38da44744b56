// The elementwise variants. A network runs them in place: of an operand that lies like the output,
// a thread may use only the elements that it stores, and no two threads may store the same.
#include <algorithm>
#include <optional>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/elementwise/problem.hpp"
#include "kernel_sources/elementwise/runs.hpp"

namespace tilewright::kernels {

const Variant* shared_rows_elementwise();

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

/// A body with an operand that is contiguous along another axis than the output. That axis comes
/// last but one, and so counts the rows.
struct Transposition {
  static std::optional<Transposition> of(const Epilogue& body,
                                         Binding binding = Binding::specialized) {
    Epilogue view = coalesced(body, binding);
    const auto crossing = std::ranges::find_if(view.full_operands, [](const Operand& operand) {
      return operand.strides.back() > 1 && std::ranges::count(operand.strides, 1) > 0;
    });
    if (crossing == view.full_operands.end()) return std::nullopt;
    const auto operand = static_cast<int>(crossing - view.full_operands.begin());
    const auto axis = std::ranges::find(crossing->strides, 1) - crossing->strides.begin();
    for (Operand* tensor : view.tensors()) {
      for (Dims* dims : {&tensor->shape, &tensor->strides}) {
        std::rotate(dims->begin() + axis, dims->begin() + axis + 1, dims->end() - 1);
      }
    }
    constexpr int kLargestBlock = 8;
    const int inner = view.outputs.front().rank() - 1;
    const int rows = std::min(run_along(view, inner - 1), kLargestBlock);
    const int run = std::min(run_along(view, inner), kLargestBlock);
    return Transposition{std::move(view), operand, inner, rows, run};
  }

  int64_t rows() const { return view.outputs.front().shape[inner - 1]; }
  int64_t columns() const { return view.outputs.front().shape[inner]; }
  int64_t planes() const { return view.outputs.front().elements() / (rows() * columns()); }
  int element_bytes() const { return size_of(view.full_operands[operand].dtype); }

  Epilogue view;
  int operand;
  int inner;
  int block_rows, block_columns;  ///< of the largest block that a thread moves in whole packs
};

Fit refused_for_want_of_a_transpose() {
  return Fit::refused("no operand is contiguous along another axis than the output");
}

class RegisterTranspose final : public core::VariantOf<ElementwiseProblem> {
  std::string_view name() const override { return "register_transpose"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ElementwiseProblem& problem, const Target&) const override {
    const auto shape = Transposition::of(problem.body);
    if (!shape) return refused_for_want_of_a_transpose();
    return Fit::good_if(shape->block_rows * shape->block_columns >= 16 ||
                        shape->element_bytes() > 4);
  }

  /// A subgroup's loads and its stores should cover about as many neighbouring bytes.
  std::vector<Config> configs(const ElementwiseProblem& problem, const Target&) const override {
    const Transposition shape = *Transposition::of(problem.body);
    int lanes = 1;
    while (4 * lanes * lanes * shape.block_columns <= 32 * shape.block_rows) lanes *= 2;
    std::vector<Config> configs;
    for (const int count : {lanes, 2 * lanes, std::max(lanes / 2, 1)}) {
      add_unless_present(configs, {{"lanes", count}});
    }
    return configs;
  }

  bool can_reuse(const ElementwiseProblem&, const Target&, const Config& config) const override {
    return has_setting(config, "lanes", 1, 32);
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Transposition shape = *Transposition::of(problem.body, binding);
    std::vector<int64_t> vectors;
    for (const Operand& operand : shape.view.full_operands) {
      vectors.push_back(
          std::min(widest_access(operand, {shape.inner - 1, shape.inner - 1}), shape.block_rows));
    }
    const int64_t runs = shape.columns() / shape.block_columns;
    const int64_t lanes = std::min<int64_t>(config["lanes"], runs);
    const int64_t blocks = shape.planes() * shape.rows() / shape.block_rows * round_up(runs, lanes);
    const int threads = workgroup_size_near(kThreads, target);
    return {.launches = {run_launch("elementwise/transpose.kernel", problem, shape.view,
                                    shape.block_columns, binding)
                             .grid(ceil_div(blocks, threads), threads)
                             .constant("ROWS", shape.block_rows)
                             .constants("CROSSING_VECTOR", vectors)
                             .extent("LANES", lanes)}};
  }
};

class SharedTranspose final : public core::VariantOf<ElementwiseProblem> {
  static constexpr int kLargestTile = 4096;
  static constexpr int kSectorBytes = 32;

  std::string_view name() const override { return "shared_transpose"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ElementwiseProblem& problem, const Target&) const override {
    const auto shape = Transposition::of(problem.body);
    if (!shape) return refused_for_want_of_a_transpose();
    if (shape->element_bytes() > 4) return Fit::refused("the elements have more than four bytes");
    return Fit::good();
  }

  /// Tiles are as square as the extents allow.
  std::vector<Config> configs(const ElementwiseProblem& problem,
                              const Target& target) const override {
    const Transposition shape = *Transposition::of(problem.body);
    std::vector<Config> configs;
    const Operand& output = shape.view.outputs.front();
    const int64_t sector = kSectorBytes / size_of(output.dtype);
    const bool has_skewed_rows = output.strides[output.rank() - 2] % sector != 0;
    for (const int elements : {kLargestTile / 2, kLargestTile, kLargestTile / 4}) {
      const int64_t most_rows = core::next_power_of_two(shape.rows());
      const int64_t columns = std::min(core::next_power_of_two(shape.columns()),
                                       std::max<int64_t>(64, elements / most_rows));
      const int64_t rows =
          std::max(std::min(most_rows, elements / columns), ceil_div(threads(target), columns));
      for (const int64_t shear : {has_skewed_rows ? sector : 0, int64_t{0}}) {
        const Config config{{"rows", rows}, {"columns", columns}, {"shear", shear}};
        if (can_reuse(problem, target, config)) add_unless_present(configs, config);
      }
    }
    return configs;
  }

  bool can_reuse(const ElementwiseProblem&, const Target& target,
                 const Config& config) const override {
    if (!has_power_of_two(config, "rows", kLargestTile) ||
        !has_power_of_two(config, "columns", kLargestTile))
      return false;
    const int elements = config["rows"] * config["columns"];
    if (!has_setting(config, "shear", 0, config["columns"])) return false;
    return elements >= threads(target) && elements <= kLargestTile &&
           4 * staged_words(config, target) <= target.shared_bytes;
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Transposition shape = *Transposition::of(problem.body, binding);
    const int64_t tiles =
        ceil_div(shape.rows(), config["rows"]) *
        ceil_div(shape.columns() + std::max(config["shear"] - 1, 0), config["columns"]);
    return {.launches = {
                run_launch("elementwise/shared_transpose.kernel", problem, shape.view, 1, binding)
                    .grid(shape.planes() * tiles, threads(target))
                    .constant("ROWS", config["rows"])
                    .constant("COLUMNS", config["columns"])
                    .constant("SHEAR", config["shear"])
                    .constant("STAGED", shape.operand)}};
  }

  static int threads(const Target& target) { return workgroup_size_near(kThreads, target); }

  static int64_t staged_words(const Config& config, const Target& target) {
    const int64_t rows = config["rows"], columns = config["columns"];
    const int64_t loaded = round_up(rows * (config["shear"] + columns), threads(target));
    return ceil_div(loaded, rows) * (rows + std::max<int64_t>(32 / columns, 1));
  }
};

}  // namespace

const core::Kind& ElementwiseProblem::kind() const {
  static const auto& kind = *new core::Kind{
      "elementwise",
      folder_fingerprint("elementwise"),
      {new RegisterTranspose, new SharedTranspose, shared_rows_elementwise(), new Runs}};
  return kind;
}

}  // namespace tilewright::kernels
