#include <bitset>
#include <cmath>

#include "kernel_sources/reduction/problem.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using kernels::Fold;

/// How an operator's rules differ from those of `sum`.
struct Traits {
  std::optional<DType> result;     ///< the output's dtype, if it is fixed
  bool takes_any_dtype = false;    ///< not only floating ones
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
        correction_(arguments.find<double>("correction").value_or(1)) {
    if (const auto dim = arguments.find<int64_t>("dim")) {
      dims_ = List{*dim};
      has_single_dim_ = true;
    }
    if (dims_ && dims_->empty() && !traits.empty_dim_is_none) dims_.reset();
    if (!dims_ && traits.needs_dim) refuse("dim must name at least one axis");
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    if (!traits_.takes_any_dtype) require_floating("input", input);
    const DType dtype = dtype_.value_or(input.dtype);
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
    return laid_out_like(input, traits_.result.value_or(dtype), shape);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    const TensorSpec& input = *inputs[0];
    const std::vector<int> axes = axis_list(input);
    if (std::ssize(axes) == input.rank() && !traits_.needs_dim) {
      arguments.reset("dim");
    } else if (has_single_dim_) {
      arguments.set("dim", int64_t{resolve_axis(dims_->front(), input)});
    } else {
      arguments.set("dim", input.rank() == 0 ? List{0} : List(axes.begin(), axes.end()));
    }
    if (axes.empty()) arguments.reset("keepdim");
    if (dtype_ == input.dtype) arguments.reset("dtype");
    arguments.set("correction", correction_);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const kernels::ReductionParameters parameters{fold_, axis_list(*inputs[0]), correction_};
    return std::make_shared<kernels::ReductionProblem>(*inputs[0], outputs, parameters);
  }

 private:
  using AxisSet = std::bitset<kMaxRank>;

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
};

std::unique_ptr<const Rule> vector_norm(const Arguments& arguments) {
  const double ord = arguments.get<double>("ord");
  const bool is_maximum = std::isinf(ord) && ord > 0;
  if (ord != 1 && ord != 2 && !is_maximum) refuse("ord must be 1, 2 or inf, not {}", ord);
  const Fold fold = is_maximum ? Fold::norm_inf : ord == 1 ? Fold::norm_1 : Fold::norm_2;
  return std::make_unique<Reduction>(
      fold, Traits{.needs_elements = is_maximum, .only_widens = true}, arguments);
}

auto folding(Fold fold, const Traits& traits = {}) { return rule<Reduction>(fold, traits); }

}  // namespace

std::vector<Definition> reduction_operators() {
  const Parameter dims{"dim", Type::list, "none"};
  const Parameter dim{"dim", Type::integer, "none"};
  const Parameter keepdim = flag("keepdim");
  const Parameter dtype{"dtype", Type::dtype, "none"};
  const Parameter correction{
      .name = "correction", .type = Type::real, .fallback = "1", .keywords = {"none"}};

  const Traits extreme{.needs_elements = true};
  const Traits index{.result = DType::i64, .needs_elements = true};
  const Traits truth{.result = DType::boolean, .takes_any_dtype = true, .empty_dim_is_none = true};
  const Traits count{.result = DType::i64, .takes_any_dtype = true};
  const Traits along_dim{.needs_dim = true};

  return {
      {"sum", {dims, keepdim, dtype}, folding(Fold::sum)},
      {"mean", {dims, keepdim, dtype}, folding(Fold::mean)},
      {"prod", {{"dim", Type::integer}, keepdim, dtype}, folding(Fold::prod, along_dim)},
      {"amax", {dims, keepdim}, folding(Fold::amax, extreme)},
      {"amin", {dims, keepdim}, folding(Fold::amin, extreme)},
      {"var", {dims, correction, keepdim}, folding(Fold::var)},
      {"std", {dims, correction, keepdim}, folding(Fold::std)},
      {"var_mean", {dims, correction, keepdim}, folding(Fold::var), {{"output"}, {"mean"}}},
      {"argmax", {dim, keepdim}, folding(Fold::argmax, index)},
      {"argmin", {dim, keepdim}, folding(Fold::argmin, index)},
      {"logsumexp", {{"dim", Type::list}, keepdim}, folding(Fold::logsumexp, along_dim)},
      {"vector_norm", {{"ord", Type::real, "2"}, dims, keepdim, dtype}, vector_norm},
      {"all", {dims, keepdim}, folding(Fold::all, truth)},
      {"any", {dims, keepdim}, folding(Fold::any, truth)},
      {"count_nonzero", {dims}, folding(Fold::count_nonzero, count)},
  };
}

}  // namespace tilewright::ops
