#include "kernel_sources/gemm/portable/gemm.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace tilewright::kernels::gemm {
namespace {

constexpr int kAddSplitsThreads = 128;
/// What one workgroup reads in less time than another launch takes.
constexpr int kMostJoinedBytes = 96 * 1024;

/// As STRIP_TILES of matrix_accumulators.kernel.
int strip_tiles(const Gemm& gemm) {
  constexpr int kMostTiles = 4;
  constexpr int kMostOfWorkgroup = 32;
  const Tile& tile = gemm.tile;
  const core::MatrixShape shape = gemm.matrix_shape();
  const auto along = static_cast<int>(core::next_power_of_two(
      gemm.output_is_n_major ? tile.n / tile.parts_n / shape.n : tile.m / tile.parts_m / shape.m));
  return std::min({along, kMostTiles, kMostOfWorkgroup / (tile.parts_m * tile.parts_n)});
}

int64_t strip_packs(const Gemm& gemm) {
  if (gemm.engine == Engine::registers) return 0;
  const core::MatrixShape shape = gemm.matrix_shape();
  const int64_t lines = gemm.output_is_n_major ? shape.m : shape.n;
  const int64_t length = int64_t{strip_tiles(gemm)} * (gemm.output_is_n_major ? shape.n : shape.m);
  return lines * (length / 4 + 1) * gemm.tile.parts_m * gemm.tile.parts_n;
}

/// As shared_memory.kernel draws it.
int64_t shared_packs(const Gemm& gemm) {
  const int64_t operands =
      gemm.loaders == Loaders::none ? 0 : gemm.tile.buffers * (gemm.a.packs + gemm.b.packs);
  return std::max(operands, strip_packs(gemm)) +
         std::ssize(gemm.epilogue.channel_operands) * gemm.tile.n / 4;
}

void define_main_loop(Launch& launch, const Gemm& gemm) {
  const Tile& tile = gemm.tile;
  launch.constant("PARTS_M", tile.parts_m)
      .constant("PARTS_N", tile.parts_n)
      .constant("SHARED_PACKS", shared_packs(gemm));
  if (gemm.engine != Engine::registers) {
    launch.matrix(gemm.matrix_shape()).constant("STRIP_TILES", strip_tiles(gemm));
  }
  if (gemm.loaders == Loaders::none) {
    launch.constant("A_IS_K_MAJOR", gemm.a.is_k_major).constant("B_IS_K_MAJOR", gemm.b.is_k_major);
    return;
  }
  if (gemm.loaders == Loaders::standard) {
    define_a_loader(launch, gemm.a);
    launch.constant("B_IS_K_MAJOR", gemm.b.is_k_major).constant("B_VECTOR", gemm.b.vector);
  }
  launch.constant("BUFFERS", tile.buffers);
  if (gemm.engine == Engine::pipelined) {
    launch.dynamic_shared(static_cast<int>(gemm.shared_bytes()));
  } else {
    launch.constant("UNROLLED_STEPS", gemm.unrolls_steps ? gemm.steps : 0);
  }
}

void define_output(Launch& launch, const Gemm& gemm, const std::optional<Place>& partials) {
  launch.constant("TILE_M", gemm.tile.m)
      .constant("TILE_N", gemm.tile.n)
      .constant("SPLITS", gemm.splits)
      .constant("OUTPUT_IS_N_MAJOR", gemm.output_is_n_major);
  if (partials) launch.address("PARTIALS", *partials);
  gemm.epilogue.define(launch, {.run = gemm.run, .axes = gemm.run_axes});
}

}  // namespace

Tile Tile::from(const Config& config) {
  return {config["m"],       config["n"],       config["k"],
          config["parts_m"], config["parts_n"], config["buffers"]};
}

Config Tile::config() const {
  return {{"m", m},
          {"n", n},
          {"k", k},
          {"parts_m", parts_m},
          {"parts_n", parts_n},
          {"buffers", buffers}};
}

int Tile::threads(Engine engine, const Target& target) const {
  return parts_m * parts_n * (engine == Engine::registers ? 1 : target.subgroup_size);
}

OperandTile::OperandTile(DType dtype, int64_t rows, int64_t terms, bool is_k_major, int vector)
    : is_k_major(is_k_major),
      vector(vector),
      elements(rows * terms),
      line_packs((is_k_major ? terms : rows) / pack_of(dtype)),
      packs((is_k_major ? rows : terms) * (line_packs | 1)),
      matrix_reads(elements) {}

int64_t Gemm::shared_bytes() const {
  return shared_packs(*this) * kFullAlignment + own_shared_bytes;
}

bool Gemm::joins_splits() const {
  return splits > 1 && int64_t{splits} * tile.m * tile.n * size_of(DType::f32) <= kMostJoinedBytes;
}

void Gemm::add_launches(Plan& plan, Launch main, Launch add_splits) const {
  const int64_t outputs = batch * m * n;
  std::optional<Place> partials;
  if (splits > 1) partials = plan.add_scratch(splits * outputs * size_of(DType::f32));

  main.grid(tiles() * splits, threads()).constant("JOINS_SPLITS", joins_splits());
  define_main_loop(main, *this);
  define_output(main, *this, partials);
  if (joins_splits()) main.address("TICKETS", plan.add_counters(tiles()));
  plan.launches.push_back(std::move(main));
  if (splits == 1 || joins_splits()) return;

  add_splits.grid(ceil_div(outputs / run, kAddSplitsThreads), kAddSplitsThreads);
  define_output(add_splits, *this, partials);
  plan.launches.push_back(std::move(add_splits));
}

void define_a_loader(Launch& launch, const OperandTile& a) {
  launch.constant("A_IS_K_MAJOR", a.is_k_major)
      .constant("A_VECTOR", a.vector)
      .constant("A_LANES_DOWN", a.lanes_down);
}

}  // namespace tilewright::kernels::gemm
