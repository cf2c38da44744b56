// Epilogues in a convolution's line. cli/conformance holds every family of kernels to them.
#include <gmock/gmock.h>
#include <tilewright/operators.hpp>

#include "kernel_sources/convolution/problem.hpp"
#include "ops/call/bound_operator.hpp"
#include "ops/call/request.hpp"

namespace tilewright::kernels {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string kConv = "conv1d input=f32[1,1,2] weight=f32[2,1,1] ";

Epilogue epilogue_of(const std::string& line) {
  const auto problem = ops::make_request(ProblemLine::parse(line)).problem;
  return static_cast<const Convolution&>(*problem).epilogue;
}

TEST(Epilogue, GivesKnownValues) {
  const auto problem =
      ops::make_request(ProblemLine::parse(kConv +
                                           "bias=f32[2] scale=f16[2,1] a=bf16[2] "
                                           "epilogue=y:add(mul(acc,scale),bias);y,max(y,a)"))
          .problem;
  const std::vector<std::vector<double>> tensors = {{1, 2}, {10, -10}, {1, 2}, {30, -50}, {2, 3}};
  const std::vector<core::InputValues> inputs(tensors.begin(), tensors.end());
  const std::vector<int64_t> elements = {0, 1, 2, 3};
  std::vector<double> results(4);
  problem->reference(inputs, problem->operands()[5], elements, results);
  EXPECT_THAT(results, ElementsAre(21, 41, -28, -58));
  problem->reference(inputs, problem->operands()[6], elements, results);
  EXPECT_THAT(results, ElementsAre(30, 41, 30, -50));
}

TEST(Epilogue, IsSpelledAsAnActivationWhereItIsOne) {
  EXPECT_EQ(ProblemLine::parse(kConv + "bias=f32[2] epilogue=relu(add(acc, bias))").text(),
            kConv + "bias=f32[2] activation=relu");
  EXPECT_EQ(ProblemLine::parse(kConv + "epilogue=acc").text() + " ", kConv);
  EXPECT_EQ(ProblemLine::parse(kConv + "epilogue=elu(acc)").text(), kConv + "activation=elu");
  EXPECT_EQ(ProblemLine::parse(kConv + "epilogue=elu(acc,2)").text(),
            kConv + "epilogue=elu(acc,2)");
}

TEST(Epilogue, AddsItsTensorsToTheOperator) {
  const Conv2d conv({.epilogue = "mul(add(acc,shift),gate),acc"});
  EXPECT_THAT(conv.input_names(),
              ElementsAre("input", "weight", "bias", "residual", "gate", "shift"));
  EXPECT_THAT(conv.output_names(), ElementsAre("output", "output2"));
}

TEST(Epilogue, PluginsAreOfferedOnlyWhatTheirAbiCanSay) {
  const auto is_offered = [](const std::string& items) {
    return ProblemLine::parse(kConv + items).internal().canonical.rule().is_known_to_plugins();
  };
  EXPECT_TRUE(is_offered("activation=gelu"));
  EXPECT_TRUE(is_offered("epilogue=relu(acc)"));
  EXPECT_FALSE(is_offered("activation=mish"));
  EXPECT_FALSE(is_offered("epilogue=mul(acc,2)"));
}

TEST(Epilogue, RefusesWithTheCause) {
  for (const auto& [items, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"epilogue=mul(acc,a)", "the tensor 'a' is missing"},
           {"epilogue=mul(acc,bias)", "the tensor 'bias' is missing"},
           {"epilogue=mul(acc,2) bias=f32[2]", "the epilogue does not read it"},
           {"epilogue=mul(acc,scael) scale=f32[]", "did you mean 'scael'"},
           {"epilogue=mul(acc,a) a=f32[3]", "does not broadcast"},
           {"epilogue=mul(acc,a) a=f32[1,1,1,1]", "does not broadcast"},
           {"epilogue=mul(acc,a) a=i32[]", "must be f16, bf16 or f32"},
           {"epilogue=mul(acc,weight)", "that name is taken"},
           {"epilogue=mul(acc,stride)", "that name is taken"},
           {"epilogue=exp(a) a=f32[]", "must read the accumulator"},
           {"epilogue=exp(acc) activation=relu", "both given"},
           {"epilogue=acc,acc,acc", "3 results"},
           {"epilogue=clamp(clamp(add(acc,a),b,c),d,e)", "the limit is 4"},
           {"epilogue=bitwise_or(acc,1)", "takes integers"},
       }) {
    EXPECT_THAT([&] { ProblemLine::parse(kConv + items); },
                ThrowsMessage<InvalidArgument>(HasSubstr(message)));
  }
}

TEST(Epilogue, FindsABiasOnlyIfNothingElseReadsTheAccumulator) {
  EXPECT_TRUE(epilogue_of(kConv + "b=f16[2,1] epilogue=mul(add(b,acc),b)").has_bias());
  EXPECT_FALSE(epilogue_of(kConv + "b=f16[2,1] epilogue=add(acc,b),acc").has_bias());
  EXPECT_FALSE(epilogue_of(kConv + "b=f16[2,1] epilogue=add(mul(acc,2),b)").has_bias());
  EXPECT_FALSE(epilogue_of(kConv + "b=f16[2] epilogue=add(acc,b)").has_bias());
}

TEST(Epilogue, RunsCrossRowsOnlyWhereEveryTensorAllows) {
  const auto longest_run = [](const std::string& operand) {
    return epilogue_of("conv2d input=f16[2,1,4,6] weight=f16[3,1,1,1] epilogue=mul(acc,a) a=" +
                       operand)
        .longest_run({2, 4});
  };
  EXPECT_EQ(longest_run("f32[2,3,4,6]:align[4]"), 8);
  EXPECT_EQ(longest_run("f16[2,3,1,1]"), 8);
  EXPECT_EQ(longest_run("f16[6]"), 2);
  EXPECT_EQ(longest_run("f16[4,1]"), 2);
}

}  // namespace
}  // namespace tilewright::kernels
