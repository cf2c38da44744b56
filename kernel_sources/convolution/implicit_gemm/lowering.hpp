// One way to lower a convolution to the portable GEMM. A is the input, and B the weight.
#pragma once

#include "kernel_sources/convolution/implicit_gemm/patch.hpp"

namespace tilewright::kernels::implicit_gemm {

using gemm::Engine;
using gemm::Tile;

/// Where A comes from.
enum class Source {
  pointwise,  ///< the input as it lies
  unstaged,   ///< the same, in whole tiles that bypass shared memory
  implicit,   ///< gathered into each tile
  repacked,   ///< the same, from a copy that has its channels innermost
  patch,      ///< staged once for several taps, with the pixels around the tile
  im2col,     ///< gathered once, and written out
};

/// Whether one generic kernel serves every layer, slowly. The others have their channels and
/// filters as constants.
inline bool is_universal(Source source, Engine engine) {
  return source == Source::im2col || (source == Source::pointwise && engine == Engine::registers);
}

/// A configuration.
struct Choice {
  static Choice from(const Config& config, Source source);
  Config config(Source source) const;

  Tile tile;
  int splits = 1;
  bool packs_weights = false;
  /// The rest is for patches. The tile's pixels are a box with this many rows.
  int box_rows = 1;
  /// The rows of the filter in one step: one, or all.
  int tap_rows = 1;
  /// Counts the taps of a filter row as channels, which fills a step where channels are few.
  bool folds_row = false;
};

/// How input.kernel reads A.
enum class InputForm {
  gathered,  ///< a pixel's terms, found through the taps
  columns,   ///< the same, already written out by im2col
  planes,    ///< a channel's pixels, for a 1x1 filter: A is not K-major
};

/// All that follows from a choice.
struct Lowering {
  Lowering(const Convolution& conv, const Target& target, Source source, Engine engine,
           const Choice& choice, Binding binding);

  int threads() const { return choice.tile.threads(engine, target); }
  /// Whether the kernel has its channels and filters as constants.
  bool knows_layer() const;
  /// Whether the loop over K is unrolled, which makes every term's tap a constant.
  bool unrolls_steps() const;
  /// Whether the gather looks its taps up, as tap_table.kernel tells.
  bool has_tap_table() const;
  /// On how many axes, from the first, a tile leaves out the taps that fall in the padding.
  int skipping_axes() const;
  /// The elements of one pixel of one group in the repacked input.
  int64_t repacked_line() const;

  gemm::Gemm as_gemm() const;
  /// Within the GEMM's limits, and those of the loaders and the scratch.
  bool fits() const;
  /// Its launches follow any that `result` has.
  Plan plan(Plan result = {}) const;

  const Convolution& conv;
  const Target& target;
  Source source;
  Engine engine;
  Binding binding;
  Choice choice;

  Geometry geometry;
  std::optional<Patch> patch;
  InputView input;  ///< a repacked one has no place until it is planned
  Place weight;
  TermOrder order;
  InputForm form;
};

/// A's tile of `pixels`, as `threads` gather it. `whole_lines` gives each thread all terms of its
/// pixels.
gemm::OperandTile gathered_tile(const Lowering& lowering, const InputView& input,
                                const TermOrder& order, int pixels, int threads, bool whole_lines);

/// Whether any choice fits the device.
bool has_choice(const Convolution& conv, const Target& target, Source source, Engine engine);
/// Whether a choice that was made for another problem fits this one, in its generic form.
bool can_reuse_choice(const Convolution& conv, const Target& target, Source source, Engine engine,
                      const Choice& choice);
/// The choices worth timing, the most promising first.
std::vector<Config> promising_configs(const Convolution& conv, const Target& target, Source source,
                                      Engine engine, size_t count);

}  // namespace tilewright::kernels::implicit_gemm
