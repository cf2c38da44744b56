#include "kernel_sources/reduction/variants.hpp"
#include "kernel_sources/rows/staging.hpp"

namespace tilewright::kernels::reduction {
namespace {

StagedRows rows_of(const ReductionProblem& problem) {
  return {problem.result_count(), problem.length(), kPackBytes / size_of(problem.input.dtype),
          problem.reduced.size() == 1 &&
              has_dense_rows(problem.input, problem.kept, problem.reduced[0], &Axis::input_stride)};
}

class RowsInShared : public core::VariantOf<ReductionProblem> {
 public:
  std::string_view name() const override { return "rows_in_shared"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (!is_floating(problem.input.dtype) || !is_floating(problem.cast))
      return Fit::refused("the elements are not floating");
    return rows_of(problem).fit(target);
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    return rows_of(problem).configs(target);
  }

  Plan plan(const ReductionProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Launch launch = fold_launch("reduction/rows_in_shared.kernel", problem, binding);
    rows_of(problem).apply(launch, config, target);
    return {.launches = {launch}};
  }
};

}  // namespace

const Variant* rows_in_shared() { return new RowsInShared; }

}  // namespace tilewright::kernels::reduction
