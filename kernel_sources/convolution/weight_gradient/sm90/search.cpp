// Which tilings are worth timing. Each arrangement of the accumulators gets its best boxes, and a
// cost model ranks them all.
#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/weight_gradient/sm90/tiling.hpp"

namespace tilewright::kernels::weight_gradient::hopper {
namespace {

constexpr int64_t kMostTerms = 256;
constexpr size_t kMostArrangements = 8;  ///< whose boxes are searched
constexpr size_t kMostConfigs = 10;

// In cycles of one multiprocessor.
constexpr double kLoadBytesPerCycle = 32;
constexpr double kStoreBytesPerCycle = 20;
constexpr double kLeastLineBytes = 80;  ///< what a shorter line costs TMA
constexpr double kBoxCycles = 50;
constexpr double kLatency = 1400;
constexpr double kJoinCycles = 3000;

double real(int64_t value) { return static_cast<double>(value); }

/// For one term. A narrow wgmma waits for its operands from shared memory.
double multiply_cycles(const Tiling& tiling) {
  return tiling.warpgroups() * std::max(tiling.wgmma_n() / 2.0, (80 + tiling.wgmma_n()) / 4.0) / 16;
}

double cycles_of(const Layer& layer, const Tiling& tiling, const Target& target) {
  const double line = std::max(2.0 * tiling.line_channels, kLeastLineBytes);
  const int64_t channels = std::min<int64_t>(layer.block_k(), 64);
  const int64_t gradient_run = layer.is_planar ? tiling.box[0] : channels;
  const double gradient_line =
      std::max(2 * real(gradient_run), kLeastLineBytes) * real(channels) / real(gradient_run);
  const double loading = (real(tiling.terms * tiling.k_warpgroups) * gradient_line +
                          real(tiling.input_lines * tiling.channel_panels()) * line) /
                         kLoadBytesPerCycle;
  const double multiplying = real(tiling.terms) * multiply_cycles(tiling) + kBoxCycles;
  const double waiting = (kLatency + loading) / real(tiling.stages - 1);
  const double box =
      std::max({loading, multiplying, waiting}) + 0.2 * std::min(loading, multiplying);

  const double partial_bytes = 4 * real(layer.problem.output.elements());
  const double storing = partial_bytes / real(tiling.tiles) / kStoreBytesPerCycle;
  const double wave =
      kLatency + loading + real(ceil_div(tiling.all_boxes, tiling.splits)) * box + storing;
  const double joining = kJoinCycles + partial_bytes * real(tiling.splits) /
                                           (kStoreBytesPerCycle * target.compute_units);
  return real(ceil_div(tiling.tiles * tiling.splits, target.compute_units)) * wave +
         (tiling.splits > 1 ? joining : 0);
}

/// Sets the splits that take the least time, and returns that. They fill whole waves.
double choose_splits(const Layer& layer, Tiling& tiling, const Target& target) {
  std::pair<double, int64_t> best = {std::numeric_limits<double>::infinity(), 1};
  for (const int waves : {0, 1, 2, 3, 4, 5}) {
    tiling.splits = std::clamp<int64_t>(waves * target.compute_units / tiling.tiles, 1,
                                        std::min(tiling.all_boxes, most_splits(layer.problem)));
    best = std::min(best, {cycles_of(layer, tiling, target), tiling.splits});
  }
  tiling.splits = best.second;
  return best.first;
}

/// The panels that cover `count` things in as few tiles as `most` would, and in one tile more.
std::set<int> panel_counts(int64_t count, int most) {
  const int64_t tiles = ceil_div(count, most);
  return {static_cast<int>(ceil_div(count, tiles)), static_cast<int>(ceil_div(count, tiles + 1))};
}

/// All but the boxes and the splits.
std::vector<Choice> arrangements(const Layer& layer) {
  std::vector<Choice> all;
  const auto add_panels = [&](Choice choice) {
    const int most =
        widest_wgmma(choice.k_warpgroups * choice.tap_warpgroups) / choice.line_channels;
    for (choice.panel_axis = 0; choice.panel_axis < kAxes; ++choice.panel_axis) {
      const bool is_shared =
          choice.tap_warpgroups > 1 && choice.panel_axis == choice.warpgroup_axis;
      const int64_t count = choice.panel_axis == kBatch
                                ? ceil_div(layer.block_c(), choice.line_channels)
                                : ceil_div(layer.axes[choice.panel_axis].filter,
                                           is_shared ? choice.tap_warpgroups : 1);
      for (const int panels : panel_counts(count, most)) {
        choice.panels = panels;
        if (panels > 1 || choice.panel_axis == kBatch) all.push_back(choice);
      }
    }
  };
  for (const int channels : {64, 32, 16}) {
    if (channels > 16 && channels >= 2 * layer.block_c()) continue;
    for (const int warpgroups : {1, 2, 3}) {
      if (64 * (warpgroups - 1) < layer.block_k()) {
        add_panels({.k_warpgroups = warpgroups, .line_channels = channels});
      }
      for (int axis = 0; axis < kBatch && warpgroups > 1; ++axis) {
        if (layer.axes[axis].filter < warpgroups) continue;
        add_panels(
            {.tap_warpgroups = warpgroups, .line_channels = channels, .warpgroup_axis = axis});
      }
    }
  }
  return all;
}

/// Multiples of `unit`, each the least that covers `extent` in as many boxes.
std::vector<int64_t> box_lengths(int64_t extent, int64_t unit) {
  std::set<int64_t> lengths;
  for (const int64_t most : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256}) {
    if (most >= unit) lengths.insert(round_up(ceil_div(extent, ceil_div(extent, most)), unit));
  }
  lengths.insert(2 * unit);  // one octet is too few terms
  return {lengths.begin(), lengths.end()};
}

/// Adds the arrangement with its two best boxes, and returns the better's cycles. A `glance` tries
/// only boxes of one image, or one octet of them, and of one depth.
double search_boxes(const Layer& layer, const Target& target, Choice choice, bool glance,
                    RankedConfigs& ranked) {
  std::map<double, Choice> found;
  for (const bool batch_innermost : {true, false}) {
    choice.batch_innermost = batch_innermost;
    std::array<std::vector<int64_t>, kAxes> lengths;
    for (int axis = 0; axis < kAxes; ++axis) {
      const bool has_octets = axis == (batch_innermost ? kBatch : 0);
      lengths[axis] = box_lengths(layer.axes[axis].output, has_octets ? 8 : 1);
      if (layer.is_planar && axis == 0) lengths[axis] = {16, 32, 64};
      if (glance && axis >= 2) lengths[axis].resize(1);
    }
    for (const int64_t width : lengths[0]) {
      for (const int64_t height : lengths[1]) {
        for (const int64_t depth : lengths[2]) {
          for (const int64_t images : lengths[kBatch]) {
            if (width * height * depth * images > kMostTerms) break;
            choice.box = {width, height, depth, images};
            Tiling tiling(layer, target, choice);
            if (!tiling.fits) continue;
            const double cycles = choose_splits(layer, tiling, target);
            if (found.size() < 2 || cycles < found.rbegin()->first) found.emplace(cycles, tiling);
            if (found.size() > 2) found.erase(found.rbegin()->first);
          }
        }
      }
    }
  }
  // The second has to be well ahead of another arrangement's first, for the sake of variety.
  double handicap = 1;
  for (const auto& [cycles, best] : found) {
    ranked.add(cycles * handicap, best.config());
    handicap = 1.1;
  }
  return found.empty() ? std::numeric_limits<double>::infinity() : found.begin()->first;
}

}  // namespace

std::vector<Config> search(const Layer& layer, const Target& target) {
  std::multimap<double, Choice> promising;
  for (const Choice& choice : arrangements(layer)) {
    RankedConfigs unused;
    promising.emplace(search_boxes(layer, target, choice, /*glance=*/true, unused), choice);
  }
  RankedConfigs ranked;
  size_t searched = 0;
  for (const auto& [cycles, choice] : promising) {
    if (searched++ == kMostArrangements) break;
    search_boxes(layer, target, choice, /*glance=*/false, ranked);
  }
  return ranked.best(kMostConfigs);
}

}  // namespace tilewright::kernels::weight_gradient::hopper
