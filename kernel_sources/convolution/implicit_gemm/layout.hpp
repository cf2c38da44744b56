// How a convolution's tensors look to a GEMM. geometry.kernel has the terms used here.
#pragma once

#include <array>

#include "kernel_sources/convolution/variant.hpp"
#include "kernel_sources/gemm/portable/gemm.hpp"

namespace tilewright::kernels::implicit_gemm {

using gemm::pack_of;

/// The pixels and taps of each phase.
struct Geometry {
  static Geometry of(const Convolution& conv);
  /// A 1x1 filter on the input of `conv`, whose im2col is the input with channels innermost.
  static Geometry identity(const Convolution& conv);

  /// With the taps of a filter row counted as channels. It has one phase.
  Geometry folded() const;

  /// Those of the first phase, which has the most.
  int64_t pixels(int axis) const { return phases[axis][0].outputs; }
  int64_t all_pixels() const { return batch * pixels(0) * pixels(1) * pixels(2); }
  /// One for each group and phase.
  int64_t gemms() const;
  int64_t most_taps() const;
  /// Of all phases together.
  int64_t all_taps() const;
  /// One field of each axis's first phase.
  Dims along_axes(int64_t AxisPhase::* field) const;
  /// One field of every phase, axis after axis.
  std::vector<int64_t> table(int64_t AxisPhase::* field) const;
  /// The first and the last position that a tap falls on.
  std::pair<int64_t, int64_t> reach(int axis) const;
  bool is_padded(int axis) const;
  /// About what share of the first phase's taps falls in the padding.
  double padding_share(int axis) const;

  int64_t batch, groups, channels;
  Dims input_extents;
  std::array<std::vector<AxisPhase>, 3> phases;
};

/// The input, or a copy of it, as the gather reads it.
struct InputView {
  static InputView of(const Convolution& conv);
  /// What im2col writes for Geometry::identity, with `line` elements for each pixel of a group.
  static InputView repacked(const Convolution& conv, const Place& place, int64_t line);

  bool has_channels_innermost() const { return strides[1] == 1; }

  Place place;
  Dims strides;
  int64_t group_stride;
  int channel_vector;  ///< how many channels one load may take
};

/// The order of a sum's terms.
struct TermOrder {
  /// The order in which the weight lies, if it is a matrix as it is.
  static std::optional<TermOrder> of_weight(const Convolution& conv, int tile_k);
  /// The order that is cheapest to gather.
  static TermOrder of_input(const Geometry& geometry, const InputView& input, DType dtype,
                            int tile_k);

  int64_t steps(const Geometry& geometry, int64_t taps) const;
  /// A whole number of steps, enough for every phase.
  int64_t padded_terms(const Geometry& geometry) const;
  bool has_padding_terms(const Geometry& geometry) const;

  int tile_k;
  int64_t channel_block;
  int run;  ///< neighbouring terms of a pack that share a tap
};

/// Offsets into the padding are computed before they are tested, so they have to fit an index too.
bool padding_overflows(const Convolution& conv, const Geometry& geometry, const InputView& input);

/// How many pixels, or channels of one group, every access to such a tensor may take at once.
int pixel_vector(const TensorSpec& tensor);
int channel_vector(const TensorSpec& tensor, int64_t group_channels);
/// The same for the terms of a weight that is a matrix.
int term_vector(const Convolution& conv);

}  // namespace tilewright::kernels::implicit_gemm
