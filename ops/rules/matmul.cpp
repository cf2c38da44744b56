#include <algorithm>

#include "kernel_sources/matmul/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

enum Slot { kInput, kOther, kBias, kResidual };

Dims first_axes(const Dims& values, int count) {
  return Dims(std::span(values.begin(), values.begin() + count));
}

Dims with_axes(Dims leading, int64_t rows, int64_t columns) {
  leading.push_back(rows);
  leading.push_back(columns);
  return leading;
}

/// As [batch..., rows, terms]. A vector is one row.
TensorSpec as_rows(TensorSpec spec, bool has_terms_first) {
  const int rank = spec.rank();
  if (rank == 1) {
    spec.shape = {1, spec.shape[0]};
    spec.strides = {0, spec.strides[0]};
  } else if (has_terms_first) {
    std::swap(spec.shape[rank - 2], spec.shape[rank - 1]);
    std::swap(spec.strides[rank - 2], spec.strides[rank - 1]);
  }
  return spec;
}

/// The two operands, and what they make.
struct Factors {
  /// A tensor of the output's shape, with the axes back that a vector leaves out.
  TensorSpec with_both_axes(TensorSpec spec) const {
    spec.strides =
        with_axes(first_axes(spec.strides, batch.size()), has_m ? spec.strides[batch.size()] : 0,
                  has_n ? spec.strides.back() : 0);
    spec.shape = with_axes(batch, a.shape[a.rank() - 2], b.shape[b.rank() - 2]);
    return spec;
  }

  TensorSpec a, b;
  bool has_m, has_n;
  Dims batch, output;
};

class Matmul : public Rule {
 public:
  Matmul(bool is_linear, const Arguments& arguments)
      : is_linear_(is_linear),
        allow_tf32_(arguments.get<bool>("allow_tf32")),
        constant_weight_(arguments.get<bool>("constant_weight")),
        epilogue_(arguments) {}

  TensorSpec output(Inputs inputs) const override {
    const DType dtype = inputs[kInput]->dtype;
    const Dims shape = factors(inputs).output;
    if (const TensorSpec* bias = inputs[kBias]) {
      require_like("bias", *bias, dtype, bias->shape);
      broadcast("bias", *bias, shape);
    }
    if (inputs[kResidual] != nullptr) require_like("residual", *inputs[kResidual], dtype, shape);
    epilogue_.check(inputs.subspan(kBias), shape);
    return TensorSpec::contiguous(dtype, shape);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    if (inputs[kInput]->dtype != DType::f32) arguments.reset("allow_tf32");
    epilogue_.canonicalize(inputs.subspan(kBias), arguments);
  }

  bool is_known_to_plugins() const override { return epilogue_.is_known_to_plugins(); }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const Factors both = factors(inputs);
    const auto on_batch = [&](std::string_view name, const TensorSpec& spec) {
      const Dims shape = with_axes(both.batch, spec.shape[spec.rank() - 2], spec.shape.back());
      return NamedSpec{std::string(name), broadcast(name, spec, shape)};
    };
    kernels::MatmulCall call{.a = on_batch("input", both.a),
                             .b = on_batch(other_name(), both.b),
                             .epilogue = epilogue_.expression(inputs.subspan(kBias)),
                             .allow_tf32 = allow_tf32_,
                             .constant_weight = constant_weight_};
    for (const auto& [name, slot] : {std::pair{"bias", kBias}, {"residual", kResidual}}) {
      if (inputs[slot] == nullptr) continue;
      call.operands.push_back(
          {name, both.with_both_axes(broadcast(name, *inputs[slot], both.output))});
    }
    for (const auto& [name, spec] : epilogue_.operands(inputs.subspan(kBias), both.output)) {
      call.operands.push_back({name, both.with_both_axes(spec)});
    }
    for (const TensorSpec& spec : outputs) {
      call.outputs.push_back(
          {call.outputs.empty() ? "output" : "output2", both.with_both_axes(spec)});
    }
    return std::make_shared<kernels::Matmul>(call);
  }

 private:
  std::string_view other_name() const { return is_linear_ ? "weight" : "other"; }

  Factors factors(Inputs inputs) const {
    const TensorSpec& input = *inputs[kInput];
    const TensorSpec& other = *inputs[kOther];
    require_floating("input", input);
    require_like(other_name(), other, input.dtype, other.shape);
    if (input.rank() == 0 || other.rank() == 0) {
      refuse("input is {} and {} is {}, but each needs at least one axis", input.text(),
             other_name(), other.text());
    }
    if (is_linear_ && other.rank() > 2) {
      refuse("weight is {}, but may have at most 2 axes; use matmul for a batch", other.text());
    }
    Factors both{as_rows(input, false), as_rows(other, !is_linear_), input.rank() > 1,
                 other.rank() > 1};
    if (both.a.shape.back() != both.b.shape.back()) {
      refuse("input [{}] has {} terms to sum, but {} [{}] has {}", input.shape.text(),
             both.a.shape.back(), other_name(), other.shape.text(), both.b.shape.back());
    }
    for (int back = std::max(both.a.rank(), both.b.rank()); back > 2; --back) {
      const auto extent = [&](const TensorSpec& spec) {
        return back <= spec.rank() ? spec.shape[spec.rank() - back] : 1;
      };
      if (extent(both.a) != extent(both.b) && extent(both.a) != 1 && extent(both.b) != 1) {
        refuse("the batch axes of input [{}] and other [{}] do not broadcast", input.shape.text(),
               other.shape.text());
      }
      both.batch.push_back(extent(both.a) == 1 ? extent(both.b) : extent(both.a));
    }
    both.output = both.batch;
    if (both.has_m) both.output.push_back(both.a.shape[both.a.rank() - 2]);
    if (both.has_n) both.output.push_back(both.b.shape[both.b.rank() - 2]);
    return both;
  }

  bool is_linear_;
  bool allow_tf32_;
  bool constant_weight_;
  EpilogueRule epilogue_;
};

Definition matrix_product(bool is_linear) {
  const Parameter activation{.name = "activation",
                             .type = Type::keyword,
                             .fallback = "none",
                             .keywords = activation_names()};
  return {.name = is_linear ? "linear" : "matmul",
          .parameters = {flag("allow_tf32"),
                         activation,
                         flag("constant_weight"),
                         {"epilogue", Type::expression, "none"}},
          .make_rule = rule<Matmul>(is_linear),
          .inputs = {"input", is_linear ? "weight" : "other", "bias", "residual"},
          .required_inputs = 2,
          .computed_operand = kernels::Epilogue::kAccumulator};
}

}  // namespace

std::vector<Definition> matmul_operators() { return {matrix_product(false), matrix_product(true)}; }

}  // namespace tilewright::ops
