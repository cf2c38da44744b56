// Two launches: `squeeze` up to the hidden layer's partial sums, and `excite` from there on.
#include <algorithm>
#include <array>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/squeeze_excite/problem.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kBatch = 4;
/// Packs of weights that a thread holds.
constexpr int kMostWeightSteps = 16;
/// Each workgroup of `excite` adds up all of its image's partial sums.
constexpr int64_t kMostPartials = 128;

int pack_of(const SqueezeExcite& problem) {
  return std::min({widest_access(problem.input, {1, 1}),
                   widest_access(problem.hidden_weight, {1, 1}),
                   widest_access(problem.weight, {1, 1}), problem.epilogue.longest_run({1, 1})});
}

/// How the workgroups of both launches share an image.
struct Tiling {
  Tiling(const SqueezeExcite& problem, const Target& target, const Config& config)
      : threads(config["threads"]),
        columns(config["columns"]),
        slices(ceil_div(problem.channels() / pack_of(problem), columns)),
        most_parts(
            ceil_div(int64_t{config["waves"]} * target.compute_units, problem.images() * slices)) {}

  /// Whole batches, so that only an image's last part has a ragged end.
  int64_t part_pixels(int64_t pixels, int64_t parts) const {
    return round_up(ceil_div(pixels, parts), kBatch * threads / columns);
  }

  int threads, columns;
  int64_t slices, most_parts;
};

class TwoPasses final : public core::VariantOf<SqueezeExcite> {
 public:
  std::string_view name() const override { return "two_passes"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const SqueezeExcite& /*problem*/, const Target& /*target*/) const override {
    return Fit::good();
  }

  // Wide slices read whole cache lines and leave few partial sums. Narrow ones spread a small
  // batch over more of the device.
  std::vector<Config> configs(const SqueezeExcite& problem, const Target& target) const override {
    const int64_t packs = problem.channels() / pack_of(problem);
    const bool is_large =
        problem.input.elements() / pack_of(problem) > int64_t{target.compute_units} * 256 * kBatch;
    std::vector<Config> configs;
    for (const int wanted_threads : {256, 128}) {
      const int threads = workgroup_size_near(wanted_threads, target);
      const int64_t widest = std::min<int64_t>(
          {core::next_power_of_two(packs), target.subgroup_size,
           threads * kMostWeightSteps / core::next_power_of_two(problem.hidden())});
      for (const int columns : is_large ? std::array{8, 16, 4} : std::array{4, 8, 2}) {
        for (const int waves : is_large ? std::vector{4, 8} : std::vector{2}) {
          add_unless_present(
              configs, {{"threads", threads},
                        {"columns", static_cast<int>(std::clamp<int64_t>(widest, 1, columns))},
                        {"waves", waves}});
        }
      }
    }
    return configs;
  }

  Plan plan(const SqueezeExcite& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Tiling tiling(problem, target, config);
    const int64_t squeezed = tiling.part_pixels(
        problem.input_pixels(),
        std::clamp<int64_t>(kMostPartials / tiling.slices, 1, tiling.most_parts));
    const int64_t partial_count = tiling.slices * ceil_div(problem.input_pixels(), squeezed);
    Plan plan;
    const Place partials =
        plan.add_scratch(problem.images() * problem.hidden() * partial_count * 4);

    const auto launch_of = [&](std::string_view file, const Operand& weight, const Dims& shape,
                               int64_t part_pixels) {
      const int64_t pixels = shape.from(2).product(), parts = ceil_div(pixels, part_pixels);
      return Launch(kernel_text(file), binding, core::needs_wide_indices(problem))
          .constant("PACK", pack_of(problem))
          .constant("COLUMNS", tiling.columns)
          .constant("BATCH", kBatch)
          .constant("CHANNELS", problem.channels())
          .constant("HIDDEN", problem.hidden())
          .extent("PIXELS", pixels)
          .extent("PARTS", parts)
          .extent("PART_PIXELS", part_pixels)
          .constant("RANK", shape.size())
          .extents("EXTENT", shape)
          .address("WEIGHT", weight)
          .constant("DTYPE", weight.dtype)
          .constants("WEIGHT_STRIDE", weight.strides)
          .address("PARTIALS", partials)
          .extent("PARTIAL_COUNT", partial_count)
          .grid(problem.images() * tiling.slices * parts, tiling.threads);
    };
    Launch squeeze = launch_of("squeeze_excite/squeeze.kernel", problem.hidden_weight,
                               problem.input.shape, squeezed);
    squeeze.address("INPUT", problem.input)
        .extents("INPUT_STRIDE", problem.input.strides)
        .real("INVERSE_COUNT", 1 / static_cast<double>(problem.input_pixels()));

    Launch excite =
        launch_of("squeeze_excite/excite.kernel", problem.weight, problem.epilogue.outputs[0].shape,
                  tiling.part_pixels(problem.output_pixels(), tiling.most_parts));
    excite.extent("WORKGROUPS", excite.workgroups());
    problem.define_hidden_bias(excite);
    define_function_body(excite, "HIDDEN_STATEMENTS", problem.hidden_activation, "value");
    problem.epilogue.define(
        excite, {.run = pack_of(problem), .axes = {1, 1}, .also_calls = problem.hidden_activation});
    plan.launches = {std::move(squeeze), std::move(excite)};
    return plan;
  }
};

}  // namespace

const core::Kind& SqueezeExcite::kind() const {
  static const auto& kind = *new core::Kind{.name = "squeeze_excite",
                                            .fingerprint = folder_fingerprint("squeeze_excite"),
                                            .variants = {new TwoPasses}};
  return kind;
}

}  // namespace tilewright::kernels
