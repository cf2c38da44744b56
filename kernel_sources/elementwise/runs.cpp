#include "kernel_sources/elementwise/runs.hpp"

#include <algorithm>
#include <bit>

#include "kernel_sources/configs.hpp"

namespace tilewright::kernels::elementwise {
namespace {

/// A tensor of wide elements takes at most two accesses for a run, which keeps its neighbouring
/// threads within each other's sectors.
int longest_run(Epilogue& view) {
  int widest_element = 1;
  for (const Operand* tensor : view.tensors()) {
    widest_element = std::max(widest_element, size_of(tensor->dtype));
  }
  return 2 * kFullAlignment / widest_element;
}

/// 16 bytes of the narrowest tensor that is laid out like the output; 0 if that has gaps.
int flat_run(Epilogue& view) {
  const Operand& output = view.outputs.front();
  int run = 0;
  for (const Operand* tensor : view.tensors()) {
    if (tensor->strides == output.strides)
      run = std::max(run, kFullAlignment / size_of(tensor->dtype));
  }
  run = std::min(run, longest_run(view));
  return is_dense_and_aligned(output) && output.elements() >= run ? run : 0;
}

int chosen_run(const Epilogue& body, Binding binding) {
  Epilogue view = coalesced(body);
  return prefers_flat_runs(body, binding) ? flat_run(view)
                                          : run_along(view, view.outputs.front().rank() - 1);
}

}  // namespace

int run_along(Epilogue& view, int axis) {
  int run = 1;
  for (const Operand* tensor : view.tensors()) {
    run = std::max(run, widest_access(*tensor, {axis, axis}));
  }
  return std::min(run, longest_run(view));
}

Launch run_launch(std::string_view kernel, const core::Problem& problem, const Epilogue& view,
                  int run, Binding binding) {
  const Dims& shape = view.outputs.front().shape;
  Launch launch(kernel_text(kernel), binding, core::needs_wide_indices(problem));
  launch.extents("EXTENT", shape);
  view.define(launch,
              {.run = run, .axes = {shape.size() - 1, shape.size() - 1}, .broadcast_axes = 2});
  return launch;
}

// Flat runs serve rows of any length, and so a generic kernel has them unless its rows are
// channels.
bool prefers_flat_runs(const Epilogue& body, Binding binding) {
  Epilogue view = coalesced(body);
  const int run = flat_run(view);
  if (run == 0) return false;
  return run > run_along(view, view.outputs.front().rank() - 1) ||
         (binding == Binding::generic && !has_row_vectors(view, run));
}

// A thread needs about 32 bytes of loads in flight, once there are threads to fill the device.
std::vector<Config> runs_configs(const core::Problem& problem, const Epilogue& body,
                                 const Target& target) {
  const int64_t elements = body.outputs.front().elements();
  const int run = chosen_run(body, Binding::specialized);
  const int64_t run_bytes = ceil_div(problem.bytes_moved() * run, 2 * elements);
  const int64_t filling = elements / run / (int64_t{2048} * target.compute_units);
  const auto runs = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min(32 / run_bytes, filling), 1, kMostRuns)));
  std::vector<Config> configs;
  for (const int64_t count : {runs, std::min<int64_t>(2 * runs, kMostRuns), ceil_div(runs, 2)}) {
    add_unless_present(configs, {{"runs", count}});
  }
  return configs;
}

Launch runs_launch(const core::Problem& problem, const Epilogue& body, const Target& target,
                   int runs, Binding binding) {
  const int64_t elements = body.outputs.front().elements();
  const int run = chosen_run(body, binding);
  const int threads = workgroup_size_near(128, target);
  const int64_t workgroups = ceil_div(elements / run, int64_t{threads} * runs);
  if (!prefers_flat_runs(body, binding)) {
    return run_launch("elementwise/runs.kernel", problem, coalesced(body, binding), run, binding)
        .grid(workgroups, threads)
        .constant("RUNS", runs)
        .extent("RUN_COUNT", elements / run);
  }
  Launch launch(kernel_text("elementwise/flat_runs.kernel"), binding,
                core::needs_wide_indices(problem));
  define_by_offset(launch, body, run, binding);
  return launch.grid(workgroups, threads).constant("RUNS", runs).extent("ELEMENTS", elements);
}

}  // namespace tilewright::kernels::elementwise
