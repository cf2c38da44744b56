#include "kernel_sources/rows/line_plans.hpp"

#include <algorithm>
#include <bit>

namespace tilewright::kernels {

Split Split::of(int64_t tiles, int64_t most) {
  if (tiles <= 1) return {};
  const int64_t steps = ceil_div(tiles, std::max<int64_t>(most, 1));
  return {.splits = ceil_div(tiles, steps), .steps = steps};
}

Split Split::filling(int64_t tiles, int64_t line_sets, int per_unit, const Target& target) {
  return of(tiles, std::max<int64_t>(int64_t{target.compute_units} * per_unit / line_sets, 2));
}

int aligned_pack(const Operand& operand, const Axes& axes, AxisField stride, int most) {
  int64_t pack = std::clamp(operand.alignment / size_of(operand.dtype), 1, most);
  for (const Axis& axis : axes) pack = core::power_of_two_factor(axis.*stride, pack);
  return static_cast<int>(pack);
}

int workgroup_size_up_to(int64_t threads, const Target& target) {
  const int64_t size =
      std::clamp<int64_t>(threads, target.subgroup_size, target.max_workgroup_size);
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(size)));
}

void add_unique(std::vector<Config>& configs, Config config) {
  if (std::ranges::find(configs, config) == configs.end()) configs.push_back(std::move(config));
}

Launch line_launch(std::string_view file, const FusingProblem& problem, const Axes& lines,
                   int64_t length, DType cast, Binding binding) {
  const Operand& input = problem.operands()[0];
  const Operand& output = problem.result();
  Launch launch(kernel_text(file), binding, core::needs_wide_indices(problem));
  launch.address("INPUT", input)
      .address("OUTPUT", output)
      .constant("INPUT_DTYPE", input.dtype)
      .constant("OUTPUT_DTYPE", output.dtype)
      .constant("CAST_DTYPE", cast)
      .constant("LINE_RANK", std::ssize(lines))
      .extents("LINE_EXTENT", values_of(lines, &Axis::extent))
      .extents("LINE_INPUT_STRIDE", values_of(lines, &Axis::input_stride))
      .extents("LINE_OUTPUT_STRIDE", values_of(lines, &Axis::output_stride))
      .extent("LINES", count_of(lines))
      .extent("LENGTH", length);
  return launch;
}

Launch line_launch(std::string_view file, const LineProblem& problem, Binding binding) {
  Launch launch = line_launch(file, problem, problem.lines, problem.along.extent,
                              problem.output.dtype, binding);
  problem.define_operation(launch, binding);
  return launch;
}

Launch stepping_launch(std::string_view file, const LineProblem& problem, Binding binding) {
  return line_launch(file, problem, binding)
      .extent("INPUT_STEP", problem.along.input_stride)
      .extent("OUTPUT_STEP", problem.along.output_stride);
}

int full_pack(const LineProblem& problem) {
  return kPackBytes / std::max(size_of(problem.input.dtype), size_of(problem.output.dtype));
}

void allow_registers(Launch& launch, int count) {
  constexpr int kRegistersOfAUnit = 65536;
  launch.resident_workgroups(std::max(kRegistersOfAUnit / (count * launch.workgroup_size()), 1));
}

Plan two_pass_plan(Launch launch, int64_t bytes) {
  Plan plan;
  launch.address("PARTIALS", plan.add_scratch(bytes));
  plan.launches = {launch, launch};
  plan.launches[0].constant("WRITES_PARTIALS", 1);
  return plan;
}

}  // namespace tilewright::kernels
