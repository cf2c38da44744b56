// The pooling kind: each output is the mean or the maximum of a box of one channel's inputs.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "kernel_sources/epilogue/fusing_problem.hpp"

namespace tilewright::kernels {

enum class PoolingFold { average, maximum };

/// One number for each spatial axis. `ceil_mode` shows in the output's shape alone.
struct SlidingWindows {
  Dims kernel_size;
  Dims stride;
  Dims padding;
  Dims dilation;  ///< empty for all ones
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override;
  Dims padding_after;  ///< empty if it is the same as before
};

/// Windows that spread the output's extents evenly over the input's.
struct AdaptiveWindows {
  int spatial_rank = 2;
};

/// The `i32` tensors that cut mean_pooling's axis into sequences, and those into chunks.
struct ChunkMap {
  TensorSpec offsets;  ///< [sequences + 1]
  TensorSpec indices;  ///< [chunks, 2]
};

/// The windows along one spatial axis.
struct PoolingAxis {
  /// The values are fixed: kernels know them as RULE_SLIDING and so on.
  enum class Rule { sliding = 0, adaptive = 1, ragged = 2 };

  Rule rule = Rule::sliding;
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;  ///< the taps of the widest window, padding included
  int64_t stride = 1;
  int64_t padding = 0;  ///< before the input
  int64_t dilation = 1;
  int64_t padding_after = 0;

  /// The most taps that a window can have inside the input.
  int64_t taps() const { return std::min(window, input); }
  /// The inputs from a sliding window's first tap to its last.
  int64_t reach() const { return (window - 1) * dilation + 1; }
  /// Whether each output is the input at the same place.
  bool is_identity() const { return rule == Rule::sliding && window == 1 && input == output; }
  /// Whether a sliding window has taps outside the input.
  bool overhangs() const { return padding > 0 || (output - 1) * stride + reach() > input; }
};

/// One window along one axis: `count` taps inside the input, from `first` on.
struct PoolingSpan {
  int64_t first;
  int64_t count;
  int64_t divisor;
};

/// For an axis that is not ragged.
PoolingSpan window_span(const PoolingAxis& axis, int64_t position, bool counts_padding);

/// The constructors take valid tensors as the caller gave them. Inside, the input and the outputs
/// have the five axes [batch, channels, depth, height, width], of which the missing have extent 1.
class PoolingProblem : public FusingProblem {
 public:
  static constexpr int kAxes = 3;

  /// The tensors are [batch, channels, ...] or [channels, ...]. The call's are `input`, `output`
  /// and, for a maximum that has them, `indices`, which rule out an `epilogue`.
  PoolingProblem(PoolingFold fold, const SlidingWindows& windows, const TensorSpec& input,
                 const TensorSpec& output, const std::optional<TensorSpec>& indices = {},
                 std::optional<Epilogue> epilogue = {});
  PoolingProblem(PoolingFold fold, AdaptiveWindows windows, const TensorSpec& input,
                 const TensorSpec& output, const std::optional<TensorSpec>& indices = {},
                 std::optional<Epilogue> epilogue = {});
  /// mean_pooling, of [batch, seq, heads, dim]. The call's tensors are `input`, the map's `offsets`
  /// and `indices` if there is one, and `output`. Sums are kept in f32.
  PoolingProblem(int64_t chunk_size, const TensorSpec& input, const std::optional<ChunkMap>& map,
                 const TensorSpec& output);

  PoolingFold fold() const { return fold_; }
  const std::array<PoolingAxis, kAxes>& axes() const { return axes_; }
  /// Whether the windows follow from the extents, even if they come out as sliding ones.
  bool is_adaptive() const { return is_adaptive_; }
  bool counts_padding() const { return counts_padding_; }
  std::optional<int64_t> divisor_override() const { return divisor_override_; }

  const core::Operand& input() const { return operands().front(); }
  const core::Operand& output() const { return result(); }
  bool has_indices() const { return !epilogue() && operands().size() == 3; }
  const core::Operand& indices() const { return operands()[2]; }
  /// Only the last axis can be ragged.
  bool is_ragged() const { return axes_.back().rule == PoolingAxis::Rule::ragged; }
  const core::Operand& sequence_offsets() const { return operands()[1]; }
  const core::Operand& chunk_indices() const { return operands()[2]; }

  /// The most taps that a window can have inside the input.
  int64_t taps() const;

  const core::Kind& kind() const override;
  int64_t reference_cost() const override { return taps(); }
  bool terms_may_cancel() const override { return true; }

 private:
  void draw_own_input(const core::Operand& input, core::InputStyle style, uint64_t seed,
                      std::span<double> values) const override;
  void own_reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                     std::span<const int64_t> elements, std::span<double> results) const override;
  bool is_exact() const override { return fold_ == PoolingFold::maximum; }
  void add_tensors(int spatial_rank, const TensorSpec& input, const TensorSpec& output,
                   const std::optional<TensorSpec>& indices, std::optional<Epilogue> epilogue);

  PoolingFold fold_;
  std::array<PoolingAxis, kAxes> axes_;
  bool is_adaptive_ = false;
  bool counts_padding_ = false;
  std::optional<int64_t> divisor_override_;
};

}  // namespace tilewright::kernels
