// What the plans of reductions, softmax and scans share: the host's side of lines.kernel.
#pragma once

#include "kernel_sources/library.hpp"
#include "kernel_sources/rows/axes.hpp"

namespace tilewright::kernels {

inline constexpr int kPackBytes = 16;
inline constexpr int kLargestCluster = 8;
/// No tiling gives a thread more packs at once, or a compute unit more workgroups.
inline constexpr int kMostPacks = 20;
inline constexpr int kMostPerUnit = 64;

/// A line's tiles, dealt out to `splits` workgroups that take `steps` of them each.
struct Split {
  int64_t splits = 1;
  int64_t steps = 1;

  /// Into at most `most` splits, none of them empty.
  static Split of(int64_t tiles, int64_t most);
  /// So that `line_sets` sets of lines give each compute unit `per_unit` workgroups.
  static Split filling(int64_t tiles, int64_t line_sets, int per_unit, const Target& target);
};

/// The widest pack, up to `most` elements, that `operand` keeps aligned at every position of
/// `axes`.
int aligned_pack(const Operand& operand, const Axes& axes, AxisField stride, int most);
/// The largest power of two up to `threads` that a workgroup can have.
int workgroup_size_up_to(int64_t threads, const Target& target);
void add_unique(std::vector<Config>& configs, Config config);

/// Defines what lines.kernel lists, but for the tiling.
Launch line_launch(std::string_view file, const FusingProblem& problem, const Axes& lines,
                   int64_t length, DType cast, Binding binding);
/// Also defines the operation.
Launch line_launch(std::string_view file, const LineProblem& problem, Binding binding);
/// Also defines the steps from one element of a line to the next.
Launch stepping_launch(std::string_view file, const LineProblem& problem, Binding binding);
/// The pack that is 16 bytes in the wider of the two dtypes.
int full_pack(const LineProblem& problem);
/// Gives each thread `count` registers. Left alone, the compiler may save some by holding loads
/// back, or take so many that a workgroup fewer is resident. Call this once the grid is set.
void allow_registers(Launch& launch, int count);

/// Two launches of one kernel. The first leaves `bytes` of partial results for the second.
Plan two_pass_plan(Launch launch, int64_t bytes);

}  // namespace tilewright::kernels
