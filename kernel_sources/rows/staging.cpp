#include "kernel_sources/rows/staging.hpp"

#include <algorithm>

namespace tilewright::kernels {
namespace {

/// The most elements that shared memory holds for each thread.
constexpr int kMostElements = 32;

int workgroup_size(const Target& target) {
  return workgroup_size_up_to(std::min(256, target.shared_bytes / (5 * kMostElements)), target);
}

}  // namespace

Fit StagedRows::fit(const Target& target) const {
  if (!are_dense) return Fit::refused("the rows are not aligned and back to back");
  if (length < 2 || configs(target).empty()) return Fit::refused("the rows are not short");
  const bool are_whole_packs = length % pack == 0;
  if (are_whole_packs && length > 4 * pack) return Fit::refused("the rows are whole packs");
  return Fit::good_if(!are_whole_packs && rows * length >= int64_t{target.compute_units} * 2048);
}

std::vector<Config> StagedRows::configs(const Target& target) const {
  const int largest_team = std::min(target.subgroup_size, workgroup_size(target) / pack);
  std::vector<Config> configs;
  for (const auto& [most_packs, elements] : {std::pair{15, 32}, {31, 32}, {15, 16}, {7, 8}}) {
    const int64_t team = core::next_power_of_two(ceil_div(length, most_packs));
    if (team > largest_team) continue;
    // An odd distance between threads spreads them over the banks.
    const int64_t packs = team == 1 ? length : ceil_div(length, team) | 1;
    add_unique(
        configs,
        {{"team", team}, {"packs", packs}, {"rounds", std::max<int64_t>(elements / packs, 1)}});
  }
  return configs;
}

void StagedRows::apply(Launch& launch, const Config& config, const Target& target) const {
  const int threads = workgroup_size(target);
  launch.constant("PACK", pack)
      .constant("TEAM", config["team"])
      .constant("PACKS", config["packs"])
      .constant("ROUNDS", config["rounds"])
      .constant("SPLITS", 1)
      .grid(ceil_div(rows, threads / config["team"] * config["rounds"]), threads);
}

bool has_dense_rows(const Operand& operand, const Axes& lines, const Axis& along,
                    AxisField stride) {
  int64_t expected = along.extent;
  for (auto axis = lines.rbegin(); axis != lines.rend(); expected *= axis++->extent) {
    if (axis->extent > 1 && (*axis).*stride != expected) return false;
  }
  return along.*stride == 1 && operand.alignment == kFullAlignment;
}

}  // namespace tilewright::kernels
