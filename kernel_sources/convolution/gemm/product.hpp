// One way to compute a convolution as a matrix product.
#pragma once

#include "kernel_sources/convolution/gemm/patch.hpp"

namespace tilewright::kernels::gemm {

enum class Engine {
  matrix,
  pipelined,  ///< matrix units too, fed by CUDA's asynchronous copies
  registers,
};

/// Where the product's left operand comes from.
enum class Source {
  pointwise,  ///< the input as it lies
  unstaged,   ///< the same, in whole tiles that bypass shared memory
  implicit,   ///< gathered into each tile
  repacked,   ///< the same, from a copy that has its channels innermost
  patch,      ///< staged once for several taps, with the pixels around the tile
  im2col,     ///< gathered once, and written out
};

/// A workgroup's tile. Its parts are subgroups on matrix units, and threads otherwise. All are
/// powers of two, but for a patch's `m` and `n`.
struct Tile {
  int m, n, k;
  int parts_m, parts_n;
  int buffers;

  friend bool operator==(const Tile&, const Tile&) = default;
};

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

  friend bool operator==(const Choice&, const Choice&) = default;
};

/// The values are those of FORM_* in input_tile.kernel.
enum class InputForm { gathered, columns, planes };

/// All that follows from a choice.
struct Product {
  Product(const Convolution& conv, const Target& target, Source source, Engine engine,
          const Choice& choice, Binding binding);

  bool uses_matrix_units() const { return engine != Engine::registers; }
  int threads() const;
  /// Of one split.
  int64_t tiles() const;
  /// The taps of one step, and the steps of a whole sum in the slice that has most.
  int64_t step_taps() const { return patch ? patch->taps() : 1; }
  int64_t steps() const;
  /// The lines of a gathered input tile.
  int64_t input_lines() const { return patch ? patch->lines() : choice.tile.m; }
  /// How many matrix tiles of sums a subgroup lays out at once, as matrix_sums.kernel tells.
  int strip_tiles() const;
  int64_t shared_packs() const;
  /// Those and the tap table.
  int64_t shared_bytes() const;
  /// Whether the loop over K is unrolled, which makes every term's tap a constant.
  bool unrolls_steps() const;
  /// Whether the gather looks its taps up, as tap_table.kernel tells.
  bool has_tap_table() const;
  /// Whether the splits of a tile are added in the same launch, by the last of them.
  bool joins_splits() const;
  /// On how many axes, from the first, a tile leaves out the taps that fall in the padding.
  int skipping_axes() const;
  /// The elements of one pixel of one group in the repacked input.
  int64_t repacked_line() const;
  /// The most elements that one of the scratch matrices has.
  double largest_scratch() const;
  Plan plan() const;

  const Convolution& conv;
  const Target& target;
  Source source;
  Engine engine;
  Choice choice;
  Binding binding;

  Geometry geometry;
  std::optional<Patch> patch;
  InputView input;  ///< a repacked one has no place until it is planned
  TermOrder order;
  InputForm form;
  int input_vector;
  int weight_vector;
  bool channels_innermost;  ///< of the output
  int output_vector;
};

/// Whether any choice fits the device.
bool has_choice(const Convolution& conv, const Target& target, Source source, Engine engine);
/// The choices worth timing, the most promising first.
std::vector<Choice> promising_choices(const Convolution& conv, const Target& target, Source source,
                                      Engine engine, size_t count);

}  // namespace tilewright::kernels::gemm
