#include "kernel_sources/rows/held_rows.hpp"

#include <algorithm>
#include <optional>

#include "kernel_sources/configs.hpp"

namespace tilewright::kernels {
namespace {

/// Grows the tile until its workgroups make a party.
std::optional<RowTiling> grown(RowTiling tiling, const RowShape& shape, int mailbox_words,
                               const Target& target) {
  while (tiling.team <= target.max_workgroup_size && !tiling.holds(shape)) {
    if (is_party(tiling, shape, mailbox_words, target)) return tiling;
    if (tiling.packs < shape.most_packs()) {
      tiling.packs *= 2;
    } else {
      tiling.team *= 2;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Config> whole_row_configs(const RowShape& shape, const Target& target) {
  const int largest = workgroup_size_up_to(1024, target);
  std::vector<RowTiling> tilings = row_tilings(shape, target, 1, largest);
  tilings.push_back(RowTiling::covering(shape, shape.most_packs(), 1, largest));
  std::erase_if(tilings, [&](const RowTiling& tiling) { return !tiling.holds(shape); });
  // A workgroup that has its compute unit to itself leaves the memory idle while it computes.
  std::ranges::stable_partition(tilings,
                                [](const RowTiling& tiling) { return tiling.team <= 512; });
  std::vector<Config> configs;
  for (const RowTiling& tiling : tilings) add_unique(configs, tiling.config());
  return configs;
}

Fit whole_row_fit(const RowShape& shape, const Target& target) {
  if (whole_row_configs(shape, target).empty())
    return Fit::refused("a row outgrows a workgroup's registers");
  const bool can_share = target.has(TW_FEATURE_CLUSTERS) || runs_many_workgroups(target);
  const int longest = shape.rows < target.compute_units ? 16 << 10 : 32 << 10;
  return Fit::good_if(!can_share || shape.row_bytes() <= longest);
}

std::vector<Config> cluster_configs(const RowShape& shape, const Target& target) {
  const int deepest = shape.most_packs();
  const int64_t to_fill = target.compute_units / (2 * shape.rows) + 1;
  const int64_t to_hold = ceil_div(shape.packs, 256 * deepest);
  const auto best = static_cast<int>(
      std::clamp<int64_t>(core::next_power_of_two(std::max(to_fill, to_hold)), 2,
                          std::clamp(target.max_cluster_size, 2, kLargestCluster)));
  std::vector<Config> configs;
  const auto add = [&](int size, int packs) {
    const RowShape share = shape.share(size);
    const RowTiling tiling = RowTiling::covering(share, packs, 128, 1024);
    if (size >= 2 && size <= target.max_cluster_size && tiling.holds(share))
      add_unique(configs, tiling.config("cluster", size));
  };
  add(best, deepest);
  add(best, deepest / 2);
  add(best / 2, deepest);
  // Clusters of 16 are not portable: only some Hopper GPUs can launch them.
  if (best < kLargestCluster || (target.is_hopper() && !configs.empty())) add(2 * best, deepest);
  return configs;
}

Fit cluster_fit(const RowShape& shape, const Target& target) {
  if (!target.has(TW_FEATURE_CLUSTERS)) return Fit::refused("the device has no clusters");
  if (shape.packs < kLongRowPacks) return Fit::refused("the rows are too short");
  if (cluster_configs(shape, target).empty())
    return Fit::refused("a row outgrows a cluster's registers");
  return Fit::good();
}

bool has_cluster(const Config& config, const Target& target) {
  return has_power_of_two(config, "cluster", target.max_cluster_size) && config["cluster"] >= 2 &&
         config["team"] >= 128;
}

bool is_party(const RowTiling& tiling, const RowShape& shape, int mailbox_words,
              const Target& target) {
  const int64_t splits = tiling.tiles(shape.packs);
  return splits >= 2 && splits <= target.subgroup_size && tiling.team >= target.subgroup_size &&
         4 * party_words(shape, splits, mailbox_words) <= shape.bytes() / 100 + (512 << 10);
}

std::vector<Config> party_configs(const RowShape& shape, int mailbox_words, const Target& target) {
  const int packs = shape.packs_per_thread(target);
  std::vector<Config> configs;
  const auto add = [&](int team, int batch) {
    const RowTiling wanted{shape.pack, workgroup_size_up_to(team, target),
                           std::clamp(batch, 1, shape.most_packs())};
    if (const auto tiling = grown(wanted, shape, mailbox_words, target))
      add_unique(configs, tiling->config());
  };
  add(128, 2 * packs);
  add(256, packs);
  add(256, 2 * packs);
  add(128, packs / 2);
  add(512, packs / 2);
  return configs;
}

Fit party_fit(const RowShape& shape, int mailbox_words, const Target& target) {
  if (shape.packs < kLongRowPacks) return Fit::refused("the rows are too short");
  const std::vector<Config> all = party_configs(shape, mailbox_words, target);
  if (all.empty()) return Fit::refused("a row outgrows a party's registers");
  // While one workgroup waits, others on its compute unit have to keep the memory busy.
  return Fit::good_if(runs_many_workgroups(target) && all.front()["team"] <= 256);
}

int64_t party_words(const RowShape& shape, int64_t splits, int mailbox_words) {
  return shape.rows * splits * splits * mailbox_words;
}

}  // namespace tilewright::kernels
