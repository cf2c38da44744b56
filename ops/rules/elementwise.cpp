#include <algorithm>
#include <functional>
#include <numeric>

#include "kernel_sources/elementwise/problem.hpp"
#include "kernel_sources/sum_of/problem.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using core::Expression;

/// A value's dtype in PyTorch, and its say in a promotion among values of its own category.
struct Nominal {
  enum Rank { constant, without_axes, with_axes };

  DType dtype;
  Rank rank;
};

/// `computed` is the call's type in a kernel, where f16 and bf16 count as f32.
Nominal nominal_of(const Expression::Step& call, DType computed,
                   const std::vector<Nominal>& known) {
  Nominal result{computed, Nominal::constant};
  Nominal strongest = result;
  const bool has_condition = call.operation->typing == core::Operation::Typing::selection;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Nominal argument = known[call.arguments[i]];
    result.rank = std::max(result.rank, argument.rank);
    const bool is_in_category = is_floating(argument.dtype) == is_floating(computed) &&
                                argument.dtype != DType::boolean && computed != DType::boolean;
    if ((has_condition && i == 0) || !is_in_category || argument.rank < strongest.rank) continue;
    if (argument.rank > strongest.rank) strongest = argument;
    if (argument.dtype != strongest.dtype) strongest.dtype = computed;
  }
  const auto* cast = std::ranges::find(kDTypes, call.spelling, &DTypeInfo::name);
  result.dtype = cast != std::end(kDTypes) ? cast->dtype : strongest.dtype;
  return result;
}

Dims broadcast_shape(Inputs inputs) {
  int rank = 0;
  for (const TensorSpec* input : inputs) rank = std::max(rank, input->rank());
  Dims shape = Dims::filled(rank, 1);
  for (const TensorSpec* input : inputs) {
    for (int axis = 0; axis < input->rank(); ++axis) {
      int64_t& extent = shape[rank - input->rank() + axis];
      if (extent == 1) extent = input->shape[axis];
    }
  }
  return shape;
}

/// Dense, with its axes in the order that those of `model` have in memory.
TensorSpec dense_like(const TensorSpec& model, DType dtype) {
  TensorSpec dense = TensorSpec::contiguous(dtype, model.shape);
  std::vector<int> order(model.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return model.shape[axis] == 1; });
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return model.strides[axis]; });
  int64_t stride = model.elements();
  for (const int axis : order) dense.strides[axis] = stride /= model.shape[axis];
  return !dense.is_contiguous() && dense.is_channels_last()
             ? TensorSpec::channels_last(dtype, model.shape)
             : dense;
}

/// For an operator whose tensors are the operands of its expression.
class ExpressionRule : public Rule {
 protected:
  explicit ExpressionRule(const Arguments& arguments)
      : expression_(Expression::parse(arguments.get<std::string>("expression"))),
        names_(expression_.operands()) {
    if (names_.empty()) refuse("expression must read a tensor");
  }

  std::vector<NamedSpec> operands(Inputs inputs, const Dims& shape) const {
    std::vector<NamedSpec> all;
    for (size_t i = 0; i < names_.size(); ++i) {
      all.push_back({names_[i], broadcast(names_[i], *inputs[i], shape)});
    }
    return all;
  }

  /// Refuses operands of dtypes that the expression cannot take.
  core::TypedExpression with_types(Inputs inputs) const {
    std::vector<DType> dtypes;
    for (const TensorSpec* input : inputs) dtypes.push_back(input->dtype);
    return {expression_, dtypes};
  }

  Expression expression_;
  std::vector<std::string> names_;
};

class Elementwise final : public ExpressionRule {
 public:
  explicit Elementwise(const Arguments& arguments)
      : ExpressionRule(arguments), dtype_(arguments.find<DType>("dtype")) {}

  TensorSpec output(Inputs inputs) const override {
    const Dims shape = broadcast_shape(inputs);
    const DType dtype = output_dtype(inputs, 0);
    for (const NamedSpec& operand : operands(inputs, shape)) {
      const TensorSpec& spec = operand.spec;
      if (spec.elements() > 0 && !spec.may_overlap_itself()) return dense_like(spec, dtype);
    }
    return TensorSpec::contiguous(dtype, shape);
  }

  std::optional<DType> second_dtype(Inputs inputs) const override {
    return output_dtype(inputs, 1);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    const auto is_given = [&](DType dtype) { return dtype == dtype_; };
    if (std::ranges::all_of(promoted_dtypes(inputs), is_given)) arguments.reset("dtype");
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    return std::make_shared<kernels::ElementwiseProblem>(
        expression_, operands(inputs, outputs[0].shape), outputs);
  }

 private:
  DType output_dtype(Inputs inputs, int result) const {
    return dtype_.value_or(promoted_dtypes(inputs)[result]);
  }

  std::vector<DType> promoted_dtypes(Inputs inputs) const {
    const core::TypedExpression typed = with_types(inputs);
    std::vector<Nominal> known;
    for (const Expression::Step& step : expression_.steps()) {
      const DType computed = typed.step_type(static_cast<int>(known.size()));
      if (step.is_operand()) {
        const TensorSpec& input =
            *inputs[std::ranges::find(names_, step.spelling) - names_.begin()];
        known.push_back(
            {input.dtype, input.rank() > 0 ? Nominal::with_axes : Nominal::without_axes});
      } else {
        known.push_back(step.constant ? Nominal{computed, Nominal::constant}
                                      : nominal_of(step, computed, known));
      }
    }
    std::vector<DType> results;
    for (const int step : expression_.results()) results.push_back(known[step].dtype);
    return results;
  }

  std::optional<DType> dtype_;
};

class SumOf final : public ExpressionRule {
 public:
  explicit SumOf(const Arguments& arguments)
      : ExpressionRule(arguments), dims_(arguments.find<List>("dim").value_or(List{})) {}

  TensorSpec output(Inputs inputs) const override {
    with_types(inputs);
    const TensorSpec terms = operands(inputs, broadcast_shape(inputs)).front().spec;
    // The kernel adds an axis each for rows and columns, where there is none.
    if (terms.rank() == kMaxRank) refuse("operands may have at most {} axes", kMaxRank - 1);
    Dims shape = terms.shape;
    for (const int64_t axis : summed_axes(terms)) shape[static_cast<int>(axis)] = 1;
    return TensorSpec::contiguous(DType::f32, shape);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    const TensorSpec terms = operands(inputs, broadcast_shape(inputs)).front().spec;
    const List axes = summed_axes(terms);
    arguments.set("dim", axes);
    if (std::ssize(axes) == terms.rank()) arguments.reset("dim");
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    return std::make_shared<kernels::SumOf>(expression_, operands(inputs, broadcast_shape(inputs)),
                                            outputs);
  }

 private:
  List summed_axes(const TensorSpec& terms) const {
    List axes(dims_.empty() ? terms.rank() : 0);
    std::iota(axes.begin(), axes.end(), 0);
    for (const int64_t dim : dims_) axes.push_back(resolve_axis(dim, terms));
    std::ranges::sort(axes);
    if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end())
      refuse("dim={} names axis {} twice; name it once", text_of(dims_), *twice);
    return terms.rank() > 0 ? axes : List{};
  }

  List dims_;  ///< empty for all axes
};

}  // namespace

std::vector<Definition> elementwise_operators() {
  return {
      {.name = "elementwise",
       .parameters =
           {{"expression", Type::expression, ""},
            {.name = "dtype", .type = Type::dtype, .fallback = "none", .takes_any_dtype = true}},
       .make_rule = rule<Elementwise>(),
       .inputs = {},
       .required_inputs = 0},
      {.name = "sum_of",
       .parameters = {{"expression", Type::expression, ""}, {"dim", Type::list, "none"}},
       .make_rule = rule<SumOf>(),
       .inputs = {},
       .required_inputs = 0}};
}

}  // namespace tilewright::ops
