// How teams of threads share rows: the host's side of teams.kernel and row_tiles.kernel.
#pragma once

#include "kernel_sources/rows/line_plans.hpp"

namespace tilewright::kernels {

/// A problem's rows, cut into packs of `pack` elements.
struct RowShape {
  int64_t rows = 0;
  int64_t packs = 0;  ///< of one row, partial ones included
  int pack = 1;
  int pack_bytes = 0;

  int64_t row_bytes() const { return packs * pack_bytes; }
  int64_t bytes() const { return rows * row_bytes(); }
  /// What each of `count` workgroups has of a row.
  RowShape share(int count) const {
    return {rows * count, ceil_div(packs, count), pack, pack_bytes};
  }
  /// How many packs a thread's registers hold without spilling.
  int most_packs() const { return pack_bytes <= 4 ? 16 : 8; }
  /// Whether a workgroup for each row would leave most of the device idle for long.
  bool needs_splitting(const Target& target) const;
  /// How many packs a thread should load at once: a small problem spreads over the whole device.
  int packs_per_thread(const Target& target) const;
};

/// Of contiguous rows of `length` elements that are aligned to packs of `aligned`: `full` packs
/// with a peeled head and tail, unless the rows are so short that those would be most of them.
int preferred_pack(int64_t length, int aligned, int full);

/// A tile is `packs` packs for each thread of a team.
struct RowTiling {
  int pack = 1;
  int team = 1;
  int packs = 1;

  static RowTiling of(const Config& config);
  /// Whether `config` has a tiling that the target runs, with packs of at most `widest_pack`.
  static bool is_in(const Config& config, int widest_pack, const Target& target);
  /// The smallest team, within the bounds, that takes a row at once with up to `packs` packs for
  /// each thread.
  static RowTiling covering(const RowShape& shape, int packs, int smallest, int largest);

  Config config() const;
  Config config(std::string_view name, int64_t value) const;
  int64_t tiles(int64_t row_packs) const;
  bool holds(const RowShape& shape) const { return tiles(shape.packs) == 1; }
  int workgroup_size(const Target& target) const;
  /// Defines the tiling, and sets the grid.
  void apply(Launch& launch, int64_t rows, const Split& split, const Target& target) const;
};

/// Whether the largest party is resident at once. If not, its first workgroups reach the
/// spin limit before the last have started.
bool runs_many_workgroups(const Target& target);

/// The best guess at a tiling, and those with twice and half as many packs for each thread.
std::vector<RowTiling> row_tilings(const RowShape& shape, const Target& target, int smallest_team,
                                   int largest_team);
/// A team for rows that are not held at once. It is larger where there are few rows.
int streaming_team(int64_t rows, const Target& target);
/// Configurations for elements one at a time, which change little with the lengths.
std::vector<Config> strided_configs(int64_t rows, int64_t length, const Target& target);

}  // namespace tilewright::kernels
