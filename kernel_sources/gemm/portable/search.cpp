#include "kernel_sources/gemm/portable/search.hpp"

#include <algorithm>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/gemm/portable/cost.hpp"

namespace tilewright::kernels::gemm {
namespace {

constexpr Tile kMatrixTiles[] = {
    {256, 128, 32, 4, 2, 1}, {128, 256, 32, 2, 4, 1}, {128, 128, 32, 2, 2, 2},
    {128, 128, 64, 2, 2, 1}, {128, 128, 32, 2, 4, 2}, {128, 128, 64, 2, 4, 1},
    {256, 64, 32, 4, 1, 1},  {128, 64, 32, 2, 2, 2},  {128, 64, 64, 2, 2, 1},
    {64, 128, 64, 2, 2, 1},  {64, 64, 64, 2, 2, 2},   {64, 64, 128, 2, 4, 1},
    {128, 32, 32, 4, 1, 2},  {128, 32, 64, 4, 1, 1},  {64, 32, 128, 4, 2, 1},
    {32, 64, 128, 2, 4, 1},  {32, 32, 128, 2, 2, 2},  {32, 32, 256, 2, 2, 1},
    {128, 16, 32, 4, 1, 2},  {128, 64, 16, 4, 1, 2},  {128, 32, 16, 4, 1, 2},
    {128, 64, 32, 4, 1, 1},  {128, 128, 32, 2, 2, 1}, {128, 64, 64, 4, 2, 1},
    {128, 128, 64, 4, 2, 1}};
constexpr Tile kPipelinedTiles[] = {
    {256, 128, 32, 4, 2, 4}, {256, 128, 64, 4, 2, 3}, {128, 256, 32, 2, 4, 4},
    {128, 256, 64, 2, 4, 3}, {128, 128, 32, 2, 2, 4}, {128, 128, 64, 2, 2, 3},
    {128, 128, 32, 2, 4, 4}, {256, 64, 32, 4, 1, 3},  {128, 64, 32, 2, 2, 4},
    {128, 64, 64, 2, 2, 3},  {64, 128, 64, 2, 2, 3},  {64, 64, 64, 2, 2, 5},
    {128, 32, 64, 4, 1, 4},  {64, 32, 128, 4, 2, 3},  {32, 64, 128, 2, 4, 3},
    {32, 32, 128, 2, 2, 5}};
constexpr Tile kRegisterTiles[] = {{128, 128, 32, 16, 16, 2}, {128, 64, 32, 16, 8, 2},
                                   {64, 64, 32, 16, 16, 2},   {128, 32, 32, 32, 4, 2},
                                   {32, 32, 64, 16, 8, 2},    {128, 8, 32, 64, 2, 2},
                                   {16, 16, 64, 16, 8, 1}};

/// More splits than it takes to give each compute unit this many workgroups are not tried.
constexpr int64_t kEnoughWorkgroups = 4;

}  // namespace

std::vector<Tile> tiles_for(Engine engine, DType dtype, const Target& target) {
  if (engine == Engine::matrix) return scaled(kMatrixTiles, engine, dtype, target);
  if (engine == Engine::pipelined) return scaled(kPipelinedTiles, engine, dtype, target);
  return scaled(kRegisterTiles, engine, dtype, target);
}

std::vector<Tile> scaled(std::span<const Tile> tiles, Engine engine, DType dtype,
                         const Target& target) {
  const int pack = pack_of(dtype);
  std::vector<Tile> result(tiles.begin(), tiles.end());
  for (Tile& tile : result) {
    tile.k = tile.k * pack / 8;
    if (engine == Engine::registers) continue;
    const core::MatrixShape shape = target.matrix_shape(dtype).value();
    const int shrink = shape.m < 16 ? 2 : 1;
    tile.m = std::max<int>(tile.m / shrink, tile.parts_m * shape.m);
    tile.n = std::max<int>(tile.n / shrink, tile.parts_n * shape.n);
    tile.k = std::max<int>({tile.k / shrink, static_cast<int>(shape.k), pack});
  }
  return result;
}

void Ranking::add(Config config, int most_splits, const WithSplits& with_splits) {
  std::optional<std::pair<double, int>> best;
  for (int splits = 1; splits <= most_splits; splits += std::max(1, splits / 3)) {
    const std::optional<Gemm> gemm = with_splits(splits);
    if (!gemm) break;
    const double cycles = cycles_of(*gemm);
    if (splits == 1) {
      config.set("splits", 1);
      ranked_.emplace(cycles, config);
    } else if (!best || cycles < best->first) {
      best = {cycles, splits};
    }
    if (gemm->tiles() * splits >= kEnoughWorkgroups * gemm->target.compute_units) break;
  }
  if (!best) return;
  config.set("splits", best->second);
  ranked_.emplace(best->first, std::move(config));
}

std::vector<Config> Ranking::best(size_t count) const {
  std::vector<Config> configs;
  for (const auto& [cycles, config] : ranked_) {
    if (configs.size() < count) add_unless_present(configs, config);
  }
  return configs;
}

}  // namespace tilewright::kernels::gemm
