// An elementwise expression in the order of its output's memory, for any kind that comes to one.
#pragma once

#include "kernel_sources/epilogue/by_offset.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels::elementwise {

inline constexpr int kMostRuns = 8;

/// The longest run along `axis` that some tensor moves in one access.
int run_along(Epilogue& view, int axis);
/// A launch that is given what run.kernel lists.
Launch run_launch(std::string_view kernel, const core::Problem& problem, const Epilogue& view,
                  int run, Binding binding);

/// Whether runs that pay no heed to the output's rows are longer than those within a row.
bool prefers_flat_runs(const Epilogue& body, Binding binding);
std::vector<Config> runs_configs(const core::Problem& problem, const Epilogue& body,
                                 const Target& target);
/// In which a thread takes `runs` runs of `body`.
Launch runs_launch(const core::Problem& problem, const Epilogue& body, const Target& target,
                   int runs, Binding binding);

}  // namespace tilewright::kernels::elementwise
