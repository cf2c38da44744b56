#include "kernel_sources/rows/row_tiling.hpp"

#include <algorithm>
#include <bit>

#include "kernel_sources/configs.hpp"

namespace tilewright::kernels {
namespace {

using core::next_power_of_two;

constexpr int kSectorBytes = 32;

}  // namespace

bool RowShape::needs_splitting(const Target& target) const {
  return row_bytes() > 4 << 20 && 4 * rows <= target.compute_units;
}

int RowShape::packs_per_thread(const Target& target) const {
  const int64_t available = rows * packs / (int64_t{target.compute_units} * 256);
  const int64_t most = most_packs() / (pack_bytes == kPackBytes ? 2 : 1);
  return static_cast<int>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(available, 1, most))));
}

int preferred_pack(int64_t length, int aligned, int full) {
  const int64_t shortest_peeled = 2 * aligned == full ? 128 : 32;
  return length >= shortest_peeled * full ? full : aligned;
}

RowTiling RowTiling::of(const Config& config) {
  return {.pack = config["pack"], .team = config["team"], .packs = config["packs"]};
}

bool RowTiling::is_in(const Config& config, int widest_pack, const Target& target) {
  return has_power_of_two(config, "pack", widest_pack) &&
         has_power_of_two(config, "team", target.max_workgroup_size) &&
         has_setting(config, "packs", 1, kMostPacks);
}

RowTiling RowTiling::covering(const RowShape& shape, int packs, int smallest, int largest) {
  // A team's load should cover a sector, and a cache line where that leaves a thread two packs.
  const int64_t line = shape.pack_bytes == kPackBytes ? std::min<int64_t>(shape.packs / 2, 8) : 1;
  const int64_t coalesced =
      std::max(std::min<int64_t>(shape.packs, kSectorBytes / shape.pack_bytes), line);
  const int64_t wanted = next_power_of_two(std::max(ceil_div(shape.packs, packs), coalesced));
  const int64_t team = std::min<int64_t>(std::max<int64_t>(wanted, smallest), largest);
  const int64_t needed = std::clamp<int64_t>(ceil_div(shape.packs, team), 1, packs);
  return {.pack = shape.pack, .team = static_cast<int>(team), .packs = static_cast<int>(needed)};
}

Config RowTiling::config() const { return {{"pack", pack}, {"team", team}, {"packs", packs}}; }

Config RowTiling::config(std::string_view name, int64_t value) const {
  Config result = config();
  result.set(name, value);
  return result;
}

int64_t RowTiling::tiles(int64_t row_packs) const {
  return std::max<int64_t>(ceil_div(row_packs, int64_t{team} * packs), 1);
}

int RowTiling::workgroup_size(const Target& target) const {
  return std::max(team, workgroup_size_up_to(packs * pack >= 16 ? 128 : 256, target));
}

void RowTiling::apply(Launch& launch, int64_t rows, const Split& split,
                      const Target& target) const {
  // Only a team that is a whole workgroup can share its row with other workgroups.
  const int threads = split.splits > 1 ? team : workgroup_size(target);
  launch.constant("PACK", pack)
      .constant("TEAM", team)
      .constant("PACKS", packs)
      .extent("SPLITS", split.splits)
      .extent("STEPS", split.steps)
      .grid(ceil_div(rows, threads / team) * split.splits, threads);
}

bool runs_many_workgroups(const Target& target) {
  return target.compute_units >= target.subgroup_size;
}

std::vector<RowTiling> row_tilings(const RowShape& shape, const Target& target, int smallest_team,
                                   int largest_team) {
  const int best = shape.packs_per_thread(target);
  std::vector<RowTiling> tilings;
  for (const int packs : {best, std::min(2 * best, shape.most_packs()), std::max(best / 2, 1)}) {
    tilings.push_back(RowTiling::covering(shape, packs, smallest_team, largest_team));
  }
  return tilings;
}

int streaming_team(int64_t rows, const Target& target) {
  const int64_t available = next_power_of_two(ceil_div(int64_t{target.compute_units} * 768, rows));
  return workgroup_size_up_to(std::max<int64_t>(available, 256), target);
}

std::vector<Config> strided_configs(int64_t rows, int64_t length, const Target& target) {
  const Config subgroup = RowTiling{.team = target.subgroup_size, .packs = 4}.config();
  const Config workgroup =
      RowTiling{.team = workgroup_size_up_to(256, target), .packs = 4}.config();
  if (length > 1 << 16) return {workgroup};
  if (length > 1024) return {workgroup, subgroup};
  if (length < 256 && rows > 1 << 16) return {subgroup};
  return {subgroup, workgroup};
}

}  // namespace tilewright::kernels
