#include "kernel_sources/reduction/variants.hpp"

#include <algorithm>

#include "kernel_sources/rows/line_plans.hpp"

namespace tilewright::kernels::reduction {

Launch fold_launch(std::string_view file, const ReductionProblem& problem, Binding binding) {
  const FoldTraits& traits = traits_of(problem.fold);
  const auto count = static_cast<double>(problem.length());
  Launch launch = line_launch(file, problem, problem.kept, problem.length(), binding);
  launch.constant(traits.file_macro, 1)
      .constant(traits.own_macro, 1)
      .constant("REDUCED_RANK", std::ssize(problem.reduced))
      .extents("REDUCED_EXTENT", values_of(problem.reduced, &Axis::extent))
      .extents("REDUCED_STRIDE", values_of(problem.reduced, &Axis::input_stride))
      .real("INVERSE_COUNT", 1 / count)
      .real("INVERSE_FREEDOM", 1 / std::max(count - problem.correction, 0.0));
  if (problem.outputs.size() > 1) {
    launch.address("SECOND_OUTPUT", problem.outputs[1])
        .extents("LINE_SECOND_OUTPUT_STRIDE", values_of(problem.kept, &Axis::second_output_stride));
  }
  return launch;
}

void allow_registers(Launch& launch, int count) {
  constexpr int kRegistersOfAUnit = 65536;
  launch.resident_workgroups(std::max(kRegistersOfAUnit / (count * launch.workgroup_size()), 1));
}

int state_bytes(const ReductionProblem& problem) { return 4 * traits_of(problem.fold).state_words; }

bool has_columns(const ReductionProblem& problem) {
  return lie_side_by_side(problem.kept, problem.reduced.back());
}

}  // namespace tilewright::kernels::reduction
