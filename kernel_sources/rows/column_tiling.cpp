#include "kernel_sources/rows/column_tiling.hpp"

#include <algorithm>

#include "kernel_sources/configs.hpp"

namespace tilewright::kernels {
namespace {

using core::next_power_of_two;

int64_t shared_bytes(const ColumnTiling& tiling, int words, const Target& target) {
  const int bands = tiling.threads / std::max(tiling.lanes, target.subgroup_size);
  const int padded_slab = tiling.slab() + tiling.slab() / 32;
  return int64_t{4} * words * bands * padded_slab + 64;
}

/// Narrow packs take more loads to keep as many bytes in flight.
int rows_per_thread(const ColumnShape& shape) {
  return shape.pack * shape.element_bytes <= 4 ? 16 : 8;
}

int64_t slabs_of(const ColumnShape& shape, int slab_bytes) {
  return ceil_div(shape.columns * shape.element_bytes, slab_bytes);
}

}  // namespace

int aligned_column_pack(const Operand& operand, const Axes& lines, const Axes& along,
                        AxisField stride, int most) {
  if (lines.back().*stride != 1) return 1;
  Axes others(lines.begin(), lines.end() - 1);
  others.insert(others.end(), along.begin(), along.end());
  const auto dividing = static_cast<int>(core::power_of_two_factor(lines.back().extent, most));
  return aligned_pack(operand, others, stride, dividing);
}

ColumnTiling ColumnTiling::of(const Config& config) {
  return {.pack = config["pack"],
          .lanes = config["lanes"],
          .threads = config["threads"],
          .packs = config["packs"]};
}

bool ColumnTiling::is_in(const Config& config, const ColumnShape& shape, const Target& target) {
  return has_power_of_two(config, "pack", shape.pack) &&
         has_power_of_two(config, "threads", target.max_workgroup_size) &&
         config["threads"] >= target.subgroup_size &&
         has_power_of_two(config, "lanes", config["threads"]) &&
         has_setting(config, "packs", 1, kMostPacks) &&
         shared_bytes(of(config), shape.state_words * shape.band_buffers, target) <=
             target.shared_bytes;
}

ColumnTiling ColumnTiling::near(ColumnShape shape, int slab_bytes, int threads, int packs,
                                const Target& target) {
  threads = workgroup_size_up_to(threads, target);
  const int64_t most_layers = next_power_of_two(ceil_div(shape.rows, packs));
  const int64_t wanted = std::min<int64_t>(slab_bytes / (shape.pack * shape.element_bytes),
                                           next_power_of_two(shape.run / shape.pack));
  const auto lanes =
      static_cast<int>(std::clamp<int64_t>(std::max(wanted, threads / most_layers), 1, threads));
  const int64_t needed = std::clamp<int64_t>(ceil_div(shape.rows, threads / lanes), 1, packs);
  const ColumnTiling tiling{shape.pack, lanes, threads, static_cast<int>(needed)};
  if (shared_bytes(tiling, shape.state_words * shape.band_buffers, target) <= target.shared_bytes)
    return tiling;

  if (threads > std::max(128, target.subgroup_size) || shape.pack == 1) {
    return near(shape, slab_bytes, threads / 2, packs, target);
  }
  shape.pack /= 2;
  return near(shape, slab_bytes, threads, packs, target);
}

Config ColumnTiling::config() const {
  return {{"pack", pack}, {"lanes", lanes}, {"threads", threads}, {"packs", packs}};
}

Config ColumnTiling::config(std::string_view name, int64_t value) const {
  Config result = config();
  result.set(name, value);
  return result;
}

int64_t ColumnTiling::tiles(const ColumnShape& shape) const {
  return std::max<int64_t>(ceil_div(shape.rows, tile_rows()), 1);
}

Split ColumnTiling::split(const ColumnShape& shape, int state_bytes, int per_unit,
                          const Target& target) const {
  const int64_t allowance = shape.bytes() / 128 + (512 << 10);
  const int64_t affordable = allowance / (slabs(shape) * slab() * state_bytes);
  const int64_t filling = Split::filling(tiles(shape), slabs(shape), per_unit, target).splits;
  return Split::of(tiles(shape), std::min(filling, affordable));
}

int64_t ColumnTiling::partial_count(const ColumnShape& shape, const Split& split) const {
  return slabs(shape) * split.splits * slab();
}

void ColumnTiling::apply(Launch& launch, const ColumnShape& shape, const Split& split,
                         Binding binding) const {
  const bool is_whole = split.splits * split.steps * tile_rows() == shape.rows;
  launch.constant("PACK", pack)
      .constant("LANES", lanes)
      .constant("PACKS", packs)
      .constant("BAND_BUFFERS", shape.band_buffers)
      .constant("WHOLE_TILES", is_whole && binding == Binding::specialized)
      .extent("SPLITS", split.splits)
      .extent("STEPS", split.steps)
      .grid(slabs(shape) * split.splits, threads);
}

std::vector<Config> whole_slab_configs(const ColumnShape& shape, const Target& target) {
  // The widest slabs of which there are enough for most compute units.
  int best = 512;
  while (best > 32 && 4 * slabs_of(shape, best) < 3 * target.compute_units) best /= 2;
  const int packs = rows_per_thread(shape);
  std::vector<Config> configs;
  const auto add = [&](int slab_bytes, int threads, int rows) {
    add_unique(configs, ColumnTiling::near(shape, slab_bytes, threads, rows, target).config());
  };
  const auto threads_for = [&](int slab_bytes) {
    return slabs_of(shape, slab_bytes) < 2 * target.compute_units && shape.rows > 64 ? 512 : 256;
  };
  add(best, threads_for(best), packs);
  add(best, threads_for(best), packs / 2);
  add(2 * best, threads_for(2 * best), packs);
  if (shape.has_light_fold && threads_for(best) == 512) add(best, 1024, packs);
  add(std::max(best / 2, 32), 256, packs);
  return configs;
}

std::vector<Config> split_slab_configs(const ColumnShape& shape, const Target& target) {
  std::vector<Config> configs;
  const auto add = [&](int slab_bytes, int packs, int per_unit) {
    const ColumnTiling tiling = ColumnTiling::near(shape, slab_bytes, 256, packs, target);
    if (tiling.tiles(shape) >= 2 &&
        slabs_of(shape, slab_bytes) < int64_t{per_unit} * target.compute_units) {
      add_unique(configs, tiling.config("per_unit", per_unit));
    }
  };
  const int packs = rows_per_thread(shape);
  const bool is_large = shape.bytes() >= 64 << 20;
  add(is_large ? 512 : 128, packs, is_large ? 4 : 2);
  add(128, packs, 4);
  add(512, packs, 16);
  return configs;
}

bool can_split_slabs(const Config& config, const ColumnShape& shape, const Target& target) {
  return ColumnTiling::is_in(config, shape, target) &&
         has_setting(config, "per_unit", 1, kMostPerUnit) &&
         ColumnTiling::of(config).tiles(shape) >= 2;
}

Fit whole_slab_fit(const ColumnShape& shape, int slab_bytes, const Target& target) {
  if (shape.rows > 1 << 16 && 4 * slabs_of(shape, 32) <= target.compute_units) {
    return Fit::refused("the columns are too few and too long");
  }
  const int64_t width = std::min<int64_t>(slab_bytes, shape.run * shape.element_bytes);
  const int64_t slabs = ceil_div(shape.columns * shape.element_bytes, width);
  return Fit::good_if(4 * slabs >= 3 * target.compute_units || shape.rows * width <= 64 << 10);
}

}  // namespace tilewright::kernels
