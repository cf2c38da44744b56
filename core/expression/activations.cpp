// The activations. A new row here is all that it takes: expressions can call it, and a convolution
// takes it as `activation=` if one argument will do.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/expression/formula.hpp"

namespace tilewright::core {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return x > 20 ? x : std::log1p(std::exp(x)); }
double hardsigmoid(double x) { return std::clamp(x + 3, 0.0, 6.0) / 6; }

constexpr Formula<double> kLeakyRelu = {"a > 0.0f ? a : a * b", TW_VALUE(a > 0 ? a : a * b)};

constexpr Operation kActivations[] = {
    {"relu",
     1,
     {"max_nan(a, 0.0f)", TW_VALUE(a < 0 ? 0 : a)},
     {"max(a, i64(0))", TW_VALUE(a < 0 ? 0 : a)}},
    {"relu6",
     1,
     {"op_clamp(a, 0.0f, 6.0f)", TW_VALUE(std::clamp<Number>(a, 0, 6))},
     {"min(max(a, i64(0)), i64(6))", TW_VALUE(std::clamp<Number>(a, 0, 6))}},
    {.name = "leaky_relu", .arity = 2, .real = kLeakyRelu, .default_argument = 0.01F},
    {"prelu", 2, kLeakyRelu},
    {.name = "elu",
     .arity = 2,
     .real = {"a > 0.0f ? a : b * op_expm1(a)", TW_VALUE(a > 0 ? a : b * std::expm1(a))},
     .default_argument = 1.0F},
    {"sigmoid", 1, {"fast_reciprocal(1.0f + fast_exp(-a))", TW_VALUE(sigmoid(a))}},
    {"tanh",
     1,
     {R"(f32 e = op_expm1(-2.0f * abs(a));
  return with_sign_of(a, e * fast_reciprocal(2.0f + e));)",
      TW_VALUE(std::tanh(a))}},
    {"silu", 1, {"a * op_sigmoid(a)", TW_VALUE(sigmoid(a) * a)}},
    {"gelu", 1, {"a * normal_cdf(a)", TW_VALUE(0.5 * a * std::erfc(-a / std::numbers::sqrt2))}},
    // (1 + tanh(u)) / 2 is sigmoid(2 u), and the factor is 2 sqrt(2 / pi).
    {"gelu_tanh",
     1,
     {"a * op_sigmoid(1.5957691f * a * fma(0.044715f * a, a, 1.0f))",
      TW_VALUE(sigmoid(std::sqrt(8 / std::numbers::pi) * (a + 0.044715 * a * a * a)) * a)}},
    {"hardsigmoid", 1, {"op_relu6(a + 3.0f) * 0.16666667f", TW_VALUE(hardsigmoid(a))}},
    // The factor `a` keeps a NaN, so the clamp need not, and is then a multiply's saturation.
    {"hardswish",
     1,
     {"a * min(max((a + 3.0f) * 0.16666667f, 0.0f), 1.0f)", TW_VALUE(hardsigmoid(a) * a)}},
    {"softplus", 1, {"a > 20.0f ? a : op_log1p(fast_exp(a))", TW_VALUE(softplus(a))}},
    // tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2).
    {"mish",
     1,
     {R"(f32 e = fast_exp(min(a, 20.0f));
  f32 n = e * (e + 2.0f);
  return a * (n * fast_reciprocal(n + 2.0f));)",
      TW_VALUE(std::tanh(softplus(a)) * a)}},
};

}  // namespace

std::span<const Operation> activation_operations() { return kActivations; }

}  // namespace tilewright::core
