#include "kernel_sources/normalization/variants.hpp"

#include "kernel_sources/prefetch_choice.hpp"
#include "kernel_sources/reduction/variants.hpp"
#include "kernel_sources/rows/arithmetic.hpp"

namespace tilewright::kernels {
namespace normalization {

Launch statistics_launch(std::string_view file, const NormProblem& problem, Binding binding) {
  return Launch(kernel_text(file), binding, core::needs_wide_indices(problem))
      .constant("IS_CENTRED", problem.statistics == Statistics::mean_and_variance)
      .constant("WIDE_RANGE", has_wide_range(problem))
      .real("INVERSE_COUNT", 1 / static_cast<double>(problem.length()))
      .real("EPSILON", problem.epsilon);
}

int64_t group_width(const NormProblem& problem) {
  constexpr int kWidestBytes = 256;
  const TensorSpec& input = problem.tensors.input;
  const int64_t width = input.shape.back();
  const bool is_interleaved = problem.kept_rank > 0 && width < problem.length() &&
                              input.strides.back() == 1 &&
                              input.strides[problem.kept_rank - 1] == width;
  return is_interleaved && width * size_of(input.dtype) <= kWidestBytes ? width : 1;
}

int state_words(const NormProblem& problem) {
  const Fold fold = problem.statistics == Statistics::mean_square ? Fold::norm_2 : Fold::var;
  return kernels::state_words(fold, problem.tensors.input.dtype, DType::f32);
}

bool has_wide_range(const NormProblem& problem) {
  return kernels::has_wide_range(problem.tensors.input.dtype, DType::f32);
}

}  // namespace normalization

const core::Kind& NormProblem::kind() const {
  static const auto& kind =
      *new core::Kind{.name = "normalization",
                      .fingerprint = folder_fingerprint("normalization"),
                      .variants = {
                          with_prefetch_choice(normalization::row_in_registers()),
                          normalization::columns_across_party(),
                          normalization::row_across_party(),
                          normalization::after_reduction(reduction::row_in_subgroup()),
                          normalization::after_reduction(reduction::row_in_workgroup()),
                          normalization::after_reduction(reduction::row_across_workgroups()),
                          normalization::after_reduction(reduction::columns()),
                          normalization::after_reduction(reduction::columns_across_workgroups()),
                          normalization::after_reduction(reduction::strided()),
                          normalization::row_across_cluster(),
                          normalization::pointwise(),
                      }};
  return kind;
}

}  // namespace tilewright::kernels
