// The mean and the variance of an epilogue's output, for the norm that follows it.
//
// They are those of the values as stored, so that the norm gives what it would give alone. Each
// part of a channel leaves a *state* of folds/variance.kernel in scratch memory, and a small launch
// joins these in the order of their numbers.
#pragma once

#include <optional>
#include <vector>

#include "core/plan/summary.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

/// A *line* is the elements that share their moments: `width` neighbouring channels, in one image
/// or in all.
struct Moments {
  Operand source;  ///< [N, C, ...]
  /// f32 [2, N, C], or [2, 1, C] over all images: the means, then the biased variances. Each
  /// channel has those of its line.
  Operand result;
  bool per_image;
  int64_t width;

  int64_t channels() const { return source.shape[1]; }
  /// Channels, counted anew in each image if that has its own lines.
  int64_t cells() const { return result.elements() / 2; }
  int64_t lines() const { return cells() / width; }
  int64_t length() const { return source.elements() / lines(); }
};

namespace moments {

/// For a kernel that gathers them itself, in `parts` states for each cell: [cell][part]. Adds the
/// launch that joins them, and returns their place.
Place add_join(Plan& plan, const Moments& moments, int64_t parts, const Target& target,
               Binding binding);

/// For any other kernel, a variant of the reduction kind reads the output again. Its choice is a
/// part of the configuration.
struct SecondPass {
  static SecondPass best_guess(const Moments& moments, const Target& target);
  /// Takes its own items out of `config`. Nothing if there are none.
  static std::optional<SecondPass> take_from(Config& config);
  void add_to(Config& whole) const;

  bool can_reuse(const Moments& moments, const Target& target) const;
  void add_launches(Plan& plan, const Moments& moments, const Target& target,
                    Binding binding) const;

  int64_t variant;  ///< its place in the kind's list
  Config config;
};

/// In float64, for each element of the result.
std::vector<core::HasSummary::Expected> summarize(const Moments& moments,
                                                  const core::HasSummary::Read& read);

}  // namespace moments
}  // namespace tilewright::kernels
