#include "kernel_sources/reduction/variants.hpp"

#include <algorithm>
#include <cmath>

#include "kernel_sources/rows/arithmetic.hpp"
#include "kernel_sources/rows/line_plans.hpp"

namespace tilewright::kernels::reduction {
namespace {

/// What the file of the problem's fold lists.
void define_fold(Launch& launch, const ReductionProblem& problem, Binding binding) {
  launch.define("FOLD", traits_of(problem.fold).name);
  if (!is_floating(problem.cast)) return;
  const auto count = static_cast<double>(problem.length());
  switch (problem.fold) {
    case Fold::var:
    case Fold::std:
      launch.real("INVERSE_FREEDOM", 1 / std::max(count - problem.correction, 0.0));
      [[fallthrough]];
    case Fold::mean:
      launch.real("INVERSE_COUNT", 1 / count);
      [[fallthrough]];
    case Fold::sum:
    case Fold::norm_2:
      launch.constant("WIDE_RANGE", has_wide_range(problem.input.dtype, problem.cast));
      break;
    case Fold::norm_1:  // no partial sum of magnitudes is above the whole
      launch.constant("WIDE_RANGE", 0);
      break;
    case Fold::norm_p:  // beyond these bounds, f32 cannot tell one order's result from another's
      launch.real("ORDER",
                  std::copysign(std::clamp(std::abs(problem.order), 1e-20, 1e20), problem.order));
      break;
    case Fold::prod:
      launch.constant(
          "LONG_PRODUCT",
          is_long_product(problem.length(), problem.tolerance(problem.outputs[0]), binding));
      break;
    default:
      break;
  }
}

}  // namespace

Launch fold_launch(std::string_view file, const ReductionProblem& problem, Binding binding) {
  Launch launch = line_launch(file, problem, problem.kept, problem.length(), problem.cast, binding);
  define_fold(launch, problem, binding);
  problem.define_epilogue(launch, 1, binding);
  launch.constant("REDUCED_RANK", std::ssize(problem.reduced))
      .extents("REDUCED_EXTENT", values_of(problem.reduced, &Axis::extent))
      .extents("REDUCED_STRIDE", values_of(problem.reduced, &Axis::input_stride));
  if (problem.outputs.size() > 1) {
    launch.address("SECOND_OUTPUT", problem.outputs[1])
        .extents("LINE_SECOND_OUTPUT_STRIDE", values_of(problem.kept, &Axis::second_output_stride));
  }
  return launch;
}

int state_bytes(const ReductionProblem& problem) {
  return 4 * state_words(problem.fold, problem.input.dtype, problem.cast);
}

bool has_columns(const ReductionProblem& problem) {
  return lie_side_by_side(problem.kept, problem.reduced.back());
}

}  // namespace tilewright::kernels::reduction
