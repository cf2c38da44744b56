// The ways to lower a convolution that are worth ranking.
#include <algorithm>
#include <limits>

#include "kernel_sources/convolution/implicit_gemm/lowering.hpp"
#include "kernel_sources/gemm/portable/search.hpp"

namespace tilewright::kernels::implicit_gemm {
namespace {

// With the least `k`. Seven rows of matrix tiles divide the 14 to 224 rows of most vision models.
constexpr Tile kPatchTiles[] = {
    {512, 64, 16, 4, 2, 1},  {448, 64, 16, 4, 2, 1},  {512, 32, 16, 8, 1, 1},
    {128, 256, 16, 2, 4, 1}, {256, 128, 16, 4, 2, 1}, {224, 128, 16, 2, 4, 1},
    {256, 64, 16, 4, 2, 1},  {224, 64, 16, 2, 4, 1},  {256, 32, 16, 8, 1, 1},
    {128, 128, 16, 4, 2, 1}, {128, 64, 16, 4, 2, 1},  {128, 32, 16, 4, 2, 1},
    {64, 64, 16, 2, 4, 1},   {256, 16, 16, 8, 1, 1},  {128, 16, 16, 8, 1, 1},
    {64, 16, 16, 4, 1, 1}};

constexpr int kMostSplits = 32;

/// What all choices of one variant have in common.
struct Search {
  Lowering lowering(const Choice& choice) const {
    return {conv, target, source, engine, choice, Binding::specialized};
  }

  const Convolution& conv;
  const Target& target;
  Source source;
  Engine engine;
};

std::vector<Choice> gather_choices(const Search& search, const Tile& tile) {
  const Convolution& conv = search.conv;
  const bool is_matrix = TermOrder::of_weight(conv, tile.k).has_value();
  std::vector<Choice> choices;
  if (is_matrix && search.source != Source::repacked) choices.push_back({tile, 1, false});
  if (!is_matrix || conv.taps() > 1 || term_vector(conv) == 1) choices.push_back({tile, 1, true});
  return choices;
}

/// The rows of the box that covers a plane with the fewest pixels and lines. A subgroup's segments
/// have to make whole rows of the box, or lie in one column of it.
int best_box_rows(const Geometry& geometry, const Choice& choice, int segment) {
  const int segments = choice.tile.m / segment;
  const int own = segments / choice.tile.parts_m;
  std::pair best{std::numeric_limits<double>::infinity(), 1};
  for (int rows = 1; rows <= segments; ++rows) {
    if (segments % rows != 0 || (own % rows != 0 && rows % own != 0)) continue;
    const int columns = choice.tile.m / rows;
    const int64_t boxes =
        ceil_div(geometry.pixels(1), rows) * ceil_div(geometry.pixels(2), columns);
    const int64_t lines = Patch(geometry, rows, columns, choice.tap_rows).lines();
    best = std::min(
        best, {static_cast<double>(boxes) * static_cast<double>(choice.tile.m + lines), rows});
  }
  return best.second;
}

/// Twice the channels in a step, where they fit and add no padding.
Choice with_longer_step(const Search& search, const Choice& choice, int64_t channels) {
  Choice longer = choice;
  longer.tile.k *= 2;
  const bool pads_more = round_up(channels, longer.tile.k) > round_up(channels, choice.tile.k);
  return !pads_more && search.lowering(longer).fits() ? longer : choice;
}

std::vector<Choice> patch_choices(const Search& search, const Tile& tile) {
  const Convolution& conv = search.conv;
  const auto segment = static_cast<int>(search.target.matrix_shape(conv.dtype()).value().m);
  if (tile.m % (tile.parts_m * segment) != 0) return {};
  const bool folds_row = 2 * conv.input_channels <= tile.k && conv.axes[2].filter > 1;
  const Geometry geometry = folds_row ? Geometry::of(conv).folded() : Geometry::of(conv);
  const auto filter_rows = static_cast<int>(conv.axes[1].filter);

  std::vector<Choice> choices;
  for (const int tap_rows : {filter_rows, 1}) {
    Choice choice{tile, 1, true, 1, tap_rows, folds_row};
    choice.box_rows = best_box_rows(geometry, choice, segment);
    choices.push_back(with_longer_step(search, choice, geometry.channels));
    if (!folds_row && conv.input_channels % tile.k == 0) {
      choice.packs_weights = false;
      choices.push_back(with_longer_step(search, choice, geometry.channels));
    }
    if (filter_rows == 1) break;
  }
  return choices;
}

std::vector<Tile> tiles_of(const Search& search) {
  const DType dtype = search.conv.dtype();
  return search.source == Source::patch
             ? gemm::scaled(kPatchTiles, search.engine, dtype, search.target)
             : gemm::tiles_for(search.engine, dtype, search.target);
}

/// With no splits, and whether they fit or not.
std::vector<Choice> choices_of(const Search& search, const Tile& tile) {
  return search.source == Source::patch ? patch_choices(search, tile)
                                        : gather_choices(search, tile);
}

}  // namespace

bool has_choice(const Convolution& conv, const Target& target, Source source, Engine engine) {
  const Search search{conv, target, source, engine};
  for (const Tile& tile : tiles_of(search)) {
    for (const Choice& choice : choices_of(search, tile)) {
      if (search.lowering(choice).fits()) return true;
    }
  }
  return false;
}

// The rows of a patch's box follow the extents, and any that suit the tile are right.
bool can_reuse_choice(const Convolution& conv, const Target& target, Source source, Engine engine,
                      const Choice& choice) {
  const Search search{conv, target, source, engine};
  for (const Tile& tile : tiles_of(search)) {
    if (tile.m != choice.tile.m || tile.n != choice.tile.n) continue;
    for (Choice own : choices_of(search, tile)) {
      own.splits = choice.splits;
      own.box_rows = choice.box_rows;
      if (own.config(source) != choice.config(source)) continue;
      return Lowering(conv, target, source, engine, choice, Binding::generic).fits();
    }
  }
  return false;
}

std::vector<Config> promising_configs(const Convolution& conv, const Target& target, Source source,
                                      Engine engine, size_t count) {
  const Search search{conv, target, source, engine};
  gemm::Ranking ranking;
  for (const Tile& tile : tiles_of(search)) {
    for (Choice choice : choices_of(search, tile)) {
      ranking.add(choice.config(source), kMostSplits, [&](int splits) {
        choice.splits = splits;
        const Lowering lowering = search.lowering(choice);
        return lowering.fits() ? std::optional(lowering.as_gemm()) : std::nullopt;
      });
    }
  }
  return ranking.best(count);
}

}  // namespace tilewright::kernels::implicit_gemm
