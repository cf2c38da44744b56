#pragma once

#include "kernel_sources/library.hpp"
#include "kernel_sources/normalization/problem.hpp"

namespace tilewright::kernels::normalization {

// The kind calls each once, and keeps the variant for good.
const Variant* row_in_registers();
const Variant* row_across_cluster();
const Variant* row_across_party();
const Variant* columns_across_party();
/// Gathers the statistics with a variant of the reduction kind, and then reads the input again.
const Variant* after_reduction(const Variant* reduction);
const Variant* pointwise();

/// A launch that is given what statistics.kernel lists.
Launch statistics_launch(std::string_view file, const NormProblem& problem, Binding binding);
/// In a channels-last group norm, a line is a few channels of every pixel, and other lines lie
/// between. Returns how many channels that is, and else 1.
int64_t group_width(const NormProblem& problem);
/// The 32-bit words in the state of a line's statistics.
int state_words(const NormProblem& problem);
bool has_wide_range(const NormProblem& problem);

}  // namespace tilewright::kernels::normalization
