// Which tilings are worth timing: all that fit are ranked by the cost model.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "kernel_sources/gemm/portable/gemm.hpp"

namespace tilewright::kernels::gemm {

/// Those to try with the standard loaders.
std::vector<Tile> tiles_for(Engine engine, DType dtype, const Target& target);
/// Adapts tiles for 16-bit operands and a 16 x 16 matrix tile to the dtype and the target.
std::vector<Tile> scaled(std::span<const Tile> tiles, Engine engine, DType dtype,
                         const Target& target);

class Ranking {
 public:
  /// The GEMM with that many splits, or nothing if it does not fit.
  using WithSplits = std::function<std::optional<Gemm>(int splits)>;

  /// Adds `config` with no split, and with its best "splits" of up to `most_splits`.
  void add(Config config, int most_splits, const WithSplits& with_splits);
  /// The most promising first.
  std::vector<Config> best(size_t count) const;

 private:
  std::multimap<double, Config> ranked_;  ///< by cycles
};

}  // namespace tilewright::kernels::gemm
