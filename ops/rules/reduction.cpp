#include <bitset>
#include <cmath>

#include "kernel_sources/reduction/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using kernels::Fold;

/// What an operator makes of bool and integer input.
enum class Integers {
  refused,
  kept,           ///< the result has the input's dtype, unless it has a fixed one
  ranked,         ///< the same, but bool is refused
  widened,        ///< to i64, unless `dtype` is given
  made_floating,  ///< f32
  need_dtype,     ///< refused, unless `dtype` is given
};

/// How an operator's rules differ from those of `var`.
struct Traits {
  Integers integers = Integers::refused;
  std::optional<DType> result;     ///< the output's dtype, if it is fixed
  bool needs_elements = false;     ///< an empty reduction has no value
  bool needs_dim = false;          ///< `dim` is never absent or empty
  bool empty_dim_is_none = false;  ///< `dim=[]` reduces no axis, rather than all
  bool only_widens = false;        ///< `dtype` has to hold every value of the input's
};

class Reduction : public Rule {
 public:
  Reduction(Fold fold, const Traits& traits, const Arguments& arguments)
      : fold_(fold),
        traits_(traits),
        dims_(arguments.find<List>("dim")),
        keepdim_(arguments.find<bool>("keepdim").value_or(false)),
        dtype_(arguments.find<DType>("dtype")),
        correction_(arguments.find<double>("correction").value_or(1)),
        order_(arguments.find<double>("ord").value_or(2)),
        epilogue_(arguments) {
    if (const auto dim = arguments.find<int64_t>("dim")) {
      dims_ = List{*dim};
      has_single_dim_ = true;
    }
    if (dims_ && dims_->empty() && !traits.empty_dim_is_none) dims_.reset();
    if (!dims_ && traits.needs_dim) refuse("dim must name at least one axis");
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    check_dtype(input);
    const DType dtype = dtype_.value_or(default_dtype(input.dtype));
    if (traits_.only_widens && dtype != input.dtype && dtype != DType::f32) {
      refuse("dtype={} would narrow the {} input; use f32 or leave it out", name_of(dtype),
             name_of(input.dtype));
    }
    const AxisSet reduced = reduced_axes(input);
    Dims shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (reduced[axis] && input.shape[axis] == 0 && traits_.needs_elements) {
        refuse("axis {} of input {} is empty, and the result needs an element to come from", axis,
               input.text());
      }
      if (!reduced[axis] || keepdim_) shape.push_back(reduced[axis] ? 1 : input.shape[axis]);
    }
    return epilogue_.checked(inputs, laid_out_like(input, traits_.result.value_or(dtype), shape));
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    const TensorSpec& input = *inputs[0];
    const std::vector<int> axes = axis_list(input);
    // Unlike the others, a product over one axis names it even where there is no other.
    if (fold_ == Fold::prod && (dims_ || input.rank() <= 1)) {
      arguments.set("dim", int64_t{axes.empty() ? 0 : axes.front()});
    } else if (std::ssize(axes) == input.rank() && !traits_.needs_dim) {
      arguments.reset("dim");
    } else if (has_single_dim_) {
      arguments.set("dim", int64_t{resolve_axis(dims_->front(), input)});
    } else {
      arguments.set("dim", input.rank() == 0 ? List{0} : List(axes.begin(), axes.end()));
    }
    if (axes.empty()) arguments.reset("keepdim");
    if (dtype_ == default_dtype(input.dtype)) arguments.reset("dtype");
    arguments.set("correction", correction_);
    epilogue_.canonicalize(arguments);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const kernels::ReductionParameters parameters{fold_, axis_list(*inputs[0]), correction_,
                                                  order_};
    return std::make_shared<kernels::ReductionProblem>(
        *inputs[0], epilogue_.is_given() ? outputs.first(1) : outputs, parameters,
        epilogue_.lower(inputs, outputs));
  }

  bool is_known_to_plugins() const override { return !epilogue_.is_given(); }

 private:
  using AxisSet = std::bitset<kMaxRank>;

  void check_dtype(const TensorSpec& input) const {
    if (is_floating(input.dtype)) return;
    if (traits_.integers == Integers::refused) require_floating("input", input);
    if (traits_.integers == Integers::ranked && input.dtype == DType::boolean)
      refuse("input is bool, but must be floating, i32 or i64");
    if (traits_.integers == Integers::need_dtype && !dtype_)
      refuse("input is {}, so dtype must be given as f16, bf16 or f32", name_of(input.dtype));
  }

  DType default_dtype(DType input) const {
    if (traits_.integers == Integers::widened) return accumulated_dtype(input);
    return traits_.integers == Integers::made_floating && !is_floating(input) ? DType::f32 : input;
  }

  AxisSet reduced_axes(const TensorSpec& input) const {
    AxisSet axes;
    if (!dims_) return axes.set();
    for (const int64_t dim : *dims_) {
      const int axis = resolve_axis(dim, input);
      if (axes[axis]) refuse("dim={} names axis {} twice; name it once", text_of(*dims_), axis);
      axes.set(axis);
    }
    return axes;
  }

  std::vector<int> axis_list(const TensorSpec& input) const {
    const AxisSet reduced = reduced_axes(input);
    std::vector<int> axes;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (reduced[axis]) axes.push_back(axis);
    }
    return axes;
  }

  Fold fold_;
  Traits traits_;
  std::optional<List> dims_;  ///< nothing for all axes
  bool has_single_dim_ = false;
  bool keepdim_;
  std::optional<DType> dtype_;
  double correction_;
  double order_;
  OptionalEpilogue epilogue_;
};

Fold norm_fold(double order) {
  if (std::isinf(order)) return order > 0 ? Fold::norm_inf : Fold::norm_minus_inf;
  if (order == 0) return Fold::norm_0;
  if (order == 1) return Fold::norm_1;
  return order == 2 ? Fold::norm_2 : Fold::norm_p;
}

std::unique_ptr<const Rule> vector_norm(const Arguments& arguments) {
  const double order = arguments.get<double>("ord");
  const Traits traits{.needs_elements = order < 0 || std::isinf(order), .only_widens = true};
  return std::make_unique<Reduction>(norm_fold(order), traits, arguments);
}

auto folding(Fold fold, const Traits& traits = {}) { return rule<Reduction>(fold, traits); }

}  // namespace

std::vector<Definition> reduction_operators() {
  const Parameter dims{"dim", Type::list, "none"};
  const Parameter dim{"dim", Type::integer, "none"};
  const Parameter keepdim = flag("keepdim");
  const Parameter dtype{"dtype", Type::dtype, "none"};
  const Parameter any_dtype{
      .name = "dtype", .type = Type::dtype, .fallback = "none", .takes_any_dtype = true};
  const Parameter correction{
      .name = "correction", .type = Type::real, .fallback = "1", .keywords = {"none"}};

  const Traits total{.integers = Integers::widened};
  const Traits extreme{.integers = Integers::kept, .needs_elements = true};
  const Traits index{.integers = Integers::ranked, .result = DType::i64, .needs_elements = true};
  const Traits truth{
      .integers = Integers::kept, .result = DType::boolean, .empty_dim_is_none = true};
  const Traits count{.integers = Integers::kept, .result = DType::i64};
  const Traits along_dim{.integers = Integers::made_floating, .needs_dim = true};

  return {
      with_epilogue({"sum", {dims, keepdim, any_dtype}, folding(Fold::sum, total)}),
      with_epilogue({"mean",
                     {dims, keepdim, dtype},
                     folding(Fold::mean, {.integers = Integers::need_dtype})}),
      with_epilogue({"prod", {dim, keepdim, any_dtype}, folding(Fold::prod, total)}),
      with_epilogue({"amax", {dims, keepdim}, folding(Fold::amax, extreme)}),
      with_epilogue({"amin", {dims, keepdim}, folding(Fold::amin, extreme)}),
      with_epilogue({"var", {dims, correction, keepdim}, folding(Fold::var)}),
      with_epilogue({"std", {dims, correction, keepdim}, folding(Fold::std)}),
      {"var_mean", {dims, correction, keepdim}, folding(Fold::var), {{"output"}, {"mean"}}},
      {"argmax", {dim, keepdim}, folding(Fold::argmax, index)},
      {"argmin", {dim, keepdim}, folding(Fold::argmin, index)},
      with_epilogue(
          {"logsumexp", {{"dim", Type::list}, keepdim}, folding(Fold::logsumexp, along_dim)}),
      with_epilogue({"vector_norm", {{"ord", Type::real, "2"}, dims, keepdim, dtype}, vector_norm}),
      {"all", {dims, keepdim}, folding(Fold::all, truth)},
      {"any", {dims, keepdim}, folding(Fold::any, truth)},
      {"count_nonzero", {dims}, folding(Fold::count_nonzero, count)},
  };
}

}  // namespace tilewright::ops
