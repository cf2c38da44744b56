#include <concepts>

#include "core/base/log.hpp"
#include "kernel_sources/scan/problem.hpp"
#include "kernel_sources/softmax/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using kernels::ScanProblem;
using kernels::SoftmaxProblem;

/// An operator that works along one axis, and keeps the input's shape.
template <class KindProblem, class Mode>
class AlongAxis : public Rule {
 public:
  AlongAxis(Mode mode, const Arguments& arguments)
      : mode_(mode),
        dim_(arguments.find<int64_t>("dim")),
        dtype_(arguments.find<DType>("dtype")),
        epilogue_(arguments) {
    if (dtype_ == DType::boolean) refuse("dtype must be f16, bf16, f32, i32 or i64, not bool");
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    if (std::same_as<KindProblem, SoftmaxProblem>) require_floating("input", input);
    axis_of(input);
    const DType dtype = dtype_.value_or(accumulated_dtype(input.dtype));
    return epilogue_.checked(inputs, laid_out_like(input, dtype, input.shape));
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    const TensorSpec& input = *inputs[0];
    const int axis = axis_of(input);
    if (!dim_) {
      core::warn_once(fmt::format("a softmax without dim takes axis {} of a rank-{} input; name it",
                                  axis, input.rank()));
    }
    arguments.set("dim", int64_t{axis + 1 >= input.rank() ? -1 : axis});
    if (dtype_ == accumulated_dtype(input.dtype)) arguments.reset("dtype");
    epilogue_.canonicalize(arguments);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const int axis = axis_of(*inputs[0]);
    if constexpr (std::same_as<KindProblem, SoftmaxProblem>) {
      return std::make_shared<KindProblem>(*inputs[0], outputs[0], axis, mode_,
                                           epilogue_.lower(inputs, outputs));
    } else {
      return std::make_shared<KindProblem>(*inputs[0], outputs[0], axis, mode_);
    }
  }

  bool is_known_to_plugins() const override { return !epilogue_.is_given(); }

 private:
  int axis_of(const TensorSpec& input) const {
    if (dim_) return resolve_axis(*dim_, input);
    return input.rank() <= 1 || input.rank() == 3 ? 0 : 1;
  }

  Mode mode_;
  std::optional<int64_t> dim_;
  std::optional<DType> dtype_;
  OptionalEpilogue epilogue_;
};

using Softmax = AlongAxis<SoftmaxProblem, SoftmaxProblem::Form>;
using Scan = AlongAxis<ScanProblem, ScanProblem::Operation>;

}  // namespace

std::vector<Definition> softmax_and_scan_operators() {
  const std::vector<Parameter> softmax = {{"dim", Type::integer, "none"},
                                          {"dtype", Type::dtype, "none"}};
  const std::vector<Parameter> scan = {
      {"dim", Type::integer, "-1"},
      {.name = "dtype", .type = Type::dtype, .fallback = "none", .takes_any_dtype = true}};
  return {
      with_epilogue({"softmax", softmax, rule<Softmax>(SoftmaxProblem::Form::softmax)}),
      with_epilogue({"log_softmax", softmax, rule<Softmax>(SoftmaxProblem::Form::log_softmax)}),
      {"cumsum", scan, rule<Scan>(ScanProblem::Operation::sum)},
      {"cumprod", scan, rule<Scan>(ScanProblem::Operation::product)},
  };
}

}  // namespace tilewright::ops
