#include <fmt/format.h>
#include <gmock/gmock.h>
#include <tilewright/error.hpp>

#include <cmath>
#include <limits>
#include <random>

#include "core/expression/typed_expression.hpp"

namespace tilewright::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using Number = TypedExpression::Number;

std::string respelled(std::string_view text) { return Expression::parse(text).text(); }

TypedExpression typed(std::string_view text, const std::vector<DType>& dtypes) {
  return {Expression::parse(text), dtypes};
}

Number value_of(std::string_view text) { return typed(text, {}).evaluate({}).front(); }

TEST(Expression, HasOneSpelling) {
  EXPECT_EQ(respelled(" relu( add(mul(acc, scale), bias) ) "), "relu(add(mul(acc,scale),bias))");
  EXPECT_EQ(respelled("mul(add(a,b),sigmoid(add(a,b)))"), "_0:add(a,b);mul(_0,sigmoid(_0))");
  EXPECT_EQ(respelled("unused:exp(c); y:add(a,b); z:relu(y); y,z"), "_0:add(a,b);_0,relu(_0)");
  EXPECT_EQ(respelled("clamp(elu(x),.50,6e0)"), "clamp(elu(x,1.0),0.5,6.0)");
  EXPECT_EQ(respelled("where(true,-0.0,-inf),nan,1e-5,0.10000000001,-007"),
            "where(true,-0.0,-inf),nan,1e-05,0.1,-7");
}

TEST(Expression, SaysWhatIsWrongWithAText) {
  const std::string deep = [] {
    std::string text = "x";
    for (int i = 0; i <= Expression::kMaxNesting; ++i) text = fmt::format("exp({})", text);
    return text;
  }();
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "expected a name, a number or a call"},
           {"add(a,b", "expected ',' or ')' at the end"},
           {"a*b", "expected ',' or the end at character 2"},
           {"add(a)", "add takes 2 argument(s), not 1"},
           {"swish(a)", "unknown operation \"swish\""},
           {"a+b", "cannot name an operand"},
           {"_0", "cannot name an operand"},
           {"mul(a,1e99)", "is no number that i64 or f32 holds"},
           {"add(a,9223372036854775808)", "is no number that i64 or f32 holds"},
           {"y:exp(y);y", "'y' is defined twice, or after its use"},
           {"inf:a;inf", "a constant cannot be defined"},
           {deep, "nested over 64 deep"},
       }) {
    EXPECT_THAT([&] { Expression::parse(text); },
                ThrowsMessage<InvalidArgument>(HasSubstr(message)))
        << text;
  }
}

TEST(Expression, TheLargestOnesHaveShortTextsThatParse) {
  for (const bool shares : {false, true}) {
    const Expression x = Expression::operand("x");
    Expression chain = x;
    const auto grow = [&] { chain = Expression::call("add", {chain, shares ? chain : x}); };
    for (int steps = 1; steps < Expression::kMaxSteps; ++steps) grow();
    EXPECT_LT(chain.text().size(), 25U * Expression::kMaxSteps);
    EXPECT_EQ(respelled(chain.text()), chain.text());
    EXPECT_THAT(grow, ThrowsMessage<InvalidArgument>(HasSubstr("at most 512")));
  }
}

TEST(Expression, RandomOnesSurviveTheirText) {
  std::mt19937 random(1);
  for (int draw = 0; draw < 100; ++draw) {
    std::vector<Expression> pool = {Expression::operand("a"), Expression::operand("exp"),
                                    Expression::constant(int64_t{draw} - 50),
                                    Expression::constant(std::ldexp(1.1F, 2 * draw - 140))};
    const auto any = [&] { return pool[random() % pool.size()]; };
    for (int i = 0; i < 20; ++i) {
      const Operation& operation = *all_operations()[random() % all_operations().size()];
      std::vector<Expression> arguments;
      while (std::ssize(arguments) < operation.arity) arguments.push_back(any());
      pool.push_back(Expression::call(operation.name, arguments));
    }
    const Expression built = Expression::join({pool.back(), any()});
    const Expression parsed = Expression::parse(built.text());
    EXPECT_EQ(parsed.text(), built.text());
    EXPECT_EQ(parsed.steps().size(), built.steps().size());
    EXPECT_EQ(parsed.result(0).text(), pool.back().text());
  }
}

TEST(Expression, FusesBySubstitution) {
  const Expression producer = Expression::parse("add(acc,b)");
  const Expression fused = Expression::parse("mul(relu(a),b)")
                               .substitute({{"a", producer}, {"b", Expression::operand("c")}});
  EXPECT_EQ(fused.text(), "mul(relu(add(acc,b)),c)");
  EXPECT_THAT(fused.operands(), ElementsAre("acc", "b", "c"));
  EXPECT_EQ(Expression::join({fused, producer}).text(), "_0:add(acc,b);mul(relu(_0),c),_0");
  EXPECT_EQ(fused.replace(producer, Expression::operand("c")).text(), "mul(relu(c),c)");
  EXPECT_EQ(fused.replace(Expression::parse("add(b,acc)"), producer), fused);
}

TEST(TypedExpression, PromotesAsPyTorchDoes) {
  using enum DType;
  EXPECT_EQ(typed("add(a,2)", {i32}).result_type(0), i32);
  EXPECT_EQ(typed("add(a,2)", {boolean}).result_type(0), i64);
  EXPECT_EQ(typed("add(a,2.0)", {i64}).result_type(0), f32);
  EXPECT_EQ(typed("add(a,b)", {boolean, boolean}).result_type(0), boolean);
  EXPECT_EQ(typed("div(a,b)", {i32, i64}).result_type(0), f32);
  EXPECT_EQ(typed("where(a,b,1)", {f16, i32}).result_type(0), i32);
  EXPECT_EQ(typed("lt(a,b)", {bf16, i64}).result_type(0), boolean);
  EXPECT_THROW(typed("bitwise_and(a,1)", {f16}), InvalidArgument);
}

TEST(TypedExpression, IntegersAreExactAndWrap) {
  EXPECT_EQ(value_of("add(9007199254740992,1)"), Number(int64_t{9007199254740993}));
  EXPECT_EQ(value_of("add(i32(2147483647),1)"), Number(int64_t{-2147483648}));
  EXPECT_EQ(value_of("floor_divide(-9223372036854775808,-1)"),
            Number(std::numeric_limits<int64_t>::min()));
  EXPECT_EQ(value_of("floor_divide(-7,2)"), Number(int64_t{-4}));
  EXPECT_EQ(value_of("remainder(-7,2)"), Number(int64_t{1}));
  EXPECT_EQ(value_of("pow(3,39)"), Number(int64_t{4052555153018976267}));
  EXPECT_EQ(value_of("i32(-2.9)"), Number(int64_t{-2}));
  EXPECT_EQ(value_of("f16(2049)"), Number(2048.0));
}

TEST(TypedExpression, KernelTextHasOnlyWhatItNeedsAndNoNames) {
  const TypedExpression expression = typed("secret:silu(hidden);mul(secret,secret)", {DType::f16});
  const std::vector<std::string> operands = {"x"}, results = {"y"};
  const std::string text =
      expression.functions() + expression.statements(operands, results, std::vector{DType::f32});
  EXPECT_LT(text.find("FN f32 op_sigmoid("), text.find("FN f32 op_silu("));
  for (const char* absent : {"secret", "hidden", "erfc", "op_add"}) {
    EXPECT_THAT(text, Not(HasSubstr(absent)));
  }
}

}  // namespace
}  // namespace tilewright::core
