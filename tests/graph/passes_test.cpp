// That each pass does its work. programs_test.cpp shows that none changes a result.
#include "graph/memory_plan.hpp"
#include "tests/graph/support.hpp"

namespace tilewright::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

const std::string kInput = "input %x f16[2,8,6,6]:channels_last\n";
const std::map<std::string, Dims> kConstants = {{"w", {8, 8, 1, 1}},
                                                {"w3", {8, 8, 3, 3}},
                                                {"wide", {16, 8, 1, 1}},
                                                {"c", {8}},
                                                {"c16", {16}},
                                                {"m", {8, 8}},
                                                {"per_channel", {8, 1, 1}},
                                                {"depthwise", {16, 1, 3, 3}}};

std::vector<std::string> lines(const std::string& nodes) {
  return lines_of(graph_of(kInput + nodes + "\noutput y %y", kConstants));
}

TEST(RemoveDeadNodes, DropsWhatOnlyGivesAnExtent) {
  EXPECT_THAT(lines("%a = softmax input=%x dim=1\n"
                    "%y = max_pool2d input=%x kernel_size=%a[2]/2"),
              ElementsAre(AllOf(StartsWith("max_pool2d"), HasSubstr("kernel_size=3"))));
}

TEST(RemoveIdentities, DropsAResizeOnlyIfItPicksEveryElementInItsPlace) {
  const auto around = [](const std::string& resize) {
    return lines("%a = conv2d input=%x weight=%w\n%b = " + resize +
                 " input=%a\n%y = elementwise expression=add(a,b) a=%a b=%b");
  };
  for (const char* resize : {"interpolate size=6 mode=linear", "interpolate scale_factor=1,1.0",
                             "pad pad=0,0,0,0 mode=reflect"}) {
    EXPECT_THAT(around(resize), ElementsAre(HasSubstr("epilogue=add(acc,acc)"))) << resize;
  }
  for (const char* resize : {"interpolate scale_factor=1.1", "pad pad=1,-1"}) {
    EXPECT_GT(around(resize).size(), 1) << resize;
  }
}

TEST(FoldConstants, LeavesOnlyWhatReadsAnInput) {
  EXPECT_THAT(
      lines("%norm = vector_norm input=%m dim=1 keepdim=true\n"
            "%unit = elementwise expression=div(a,b) a=%m b=%norm\n"
            "%both = concat inputs=%unit,%m dim=0\n"
            "%filter = reshape input=%both shape=-1,8,1,1\n"
            "%y = conv2d input=%x weight=%filter"),
      ElementsAre(AllOf(HasSubstr("weight=f16[16,8,1,1]"), HasSubstr("constant_weight=true"))));
}

TEST(FoldConstants, GivesAValueEvenAtAStepOfAFunction) {
  const Graph graph = graph_of(
      kInput + "%y = elementwise expression=floor(mul(div(a,3),3)) a=%c\noutput y %y", kConstants);
  const auto program = graph::Forms::build(graph.internal(), {&graph.inputs()[0].example, 1}).plain;
  EXPECT_THAT(program.buffers.back().constant->compute().values(), testing::Each(1));
}

TEST(FoldBatchNorms, AResidualBlockIsSpeltAsOneConvolutionAlwaysWas) {
  EXPECT_THAT(
      lines("%a = conv2d input=%x weight=%w\n"
            "%b = batch_norm input=%a running_mean=%c running_var=%c weight=%c bias=%c\n"
            "%s = elementwise expression=add(p,q) p=%b q=%x\n"
            "%y = elementwise expression=relu(a) a=%s"),
      ElementsAre("conv2d input=f16[2,8,6,6]:channels_last weight=f16[8,8,1,1] bias=f16[8] "
                  "residual=f16[2,8,6,6]:channels_last activation=relu constant_weight=true"));
}

TEST(FoldBatchNorms, OneAfterLongSumsIsAnEpilogueThatLeavesTheWeightAsItIs) {
  const Graph graph = graph_of(
      "input %x f16[1,120,6,6]:channels_last\n"
      "%a = conv2d input=%x weight=%w\n"
      "%y = batch_norm input=%a running_mean=%c running_var=%c\n"
      "output y %y",
      {{"w", {8, 120, 3, 3}}, {"c", {8}}});
  EXPECT_THAT(lines_of(graph), ElementsAre(HasSubstr("epilogue=add(mul(acc,a),b)")));
  const auto program = graph::Forms::build(graph.internal(), {&graph.inputs()[0].example, 1}).plain;
  EXPECT_EQ(program.buffers[program.steps[0].operands[1].buffer].constant->key, "w");
}

TEST(FoldBatchNorms, OneAfterAnythingElseIsAMultiplyAddWithItsActivation) {
  EXPECT_THAT(lines("%a = batch_norm input=%x running_mean=%c running_var=%c\n"
                    "%y = elementwise expression=relu(a) a=%a"),
              ElementsAre(HasSubstr("expression=relu(add(mul(a,b),c))")));
}

TEST(FoldPadding, TakesUnevenZerosButNoOtherValue) {
  const std::string conv = "\n%y = conv2d input=%a weight=%w3 stride=2";
  EXPECT_THAT(lines("%a = pad input=%x pad=0,1,0,1" + conv),
              ElementsAre(AllOf(StartsWith("onnx_conv"), HasSubstr("pads=0,0,1,1"))));
  EXPECT_THAT(lines("%a = pad input=%x pad=0,1,0,1 value=1" + conv),
              ElementsAre(StartsWith("pad"), StartsWith("conv2d")));
}

TEST(FoldPadding, ReadsAnySpellingThatALineMayHave) {
  EXPECT_EQ(lines("%a = pad input=%x pad=0,1,0,1 mode=Constant\n"
                  "%y = conv2d input=%a weight=%w3 Stride=(2,2) activation='ReLU'"),
            lines("%a = pad input=%x pad=0,1,0,1\n"
                  "%y = conv2d input=%a weight=%w3 stride=2 activation=relu"));
}

TEST(FoldUpsampling, MakesATransposedConvolutionOfWholeFactorsOnly) {
  const std::string conv = "\n%y = conv2d input=%a weight=%w3 bias=%c padding=1";
  EXPECT_THAT(lines("%a = interpolate input=%x scale_factor=2" + conv),
              ElementsAre(AllOf(StartsWith("conv2d_backward_input"),
                                HasSubstr("weight=f16[8,8,4,4]"), HasSubstr("stride=2"))));
  EXPECT_THAT(lines("%a = interpolate input=%x scale_factor=2.1" + conv),
              ElementsAre(StartsWith("interpolate"), StartsWith("conv2d ")));
}

TEST(FuseSqueezeExcite, TakesABlockOfConvolutionsOrOfLinearLayers) {
  const auto is_whole_block = ElementsAre(
      AllOf(StartsWith("squeeze_excite"), HasSubstr("mul(residual,sigmoid(add(acc,bias)))")));
  const std::string scaling = "\n%y = elementwise expression=mul(a,sigmoid(b)) a=%x b=%gates";
  EXPECT_THAT(lines("%mean = adaptive_avg_pool2d input=%x output_size=1\n"
                    "%hidden = conv2d input=%mean weight=%w activation=relu\n"
                    "%gates = conv2d input=%hidden weight=%w bias=%c" +
                    scaling),
              is_whole_block);
  EXPECT_THAT(lines("%mean = mean input=%x dim=2,3\n"
                    "%hidden = linear input=%mean weight=%m activation=relu\n"
                    "%flat = linear input=%hidden weight=%m bias=%c\n"
                    "%gates = reshape input=%flat shape=2,8,1,1" +
                    scaling),
              is_whole_block);
}

TEST(NestConcats, AGrowingConcatenationCopiesNothing) {
  EXPECT_THAT(lines("%a = conv2d input=%x weight=%w\n"
                    "%one = concat inputs=%a dim=1\n"
                    "%b = softmax input=%one dim=1\n"
                    "%two = concat inputs=%a,%b dim=1\n"
                    "%c2 = log_softmax input=%two dim=1\n"
                    "%y = concat inputs=%a,%b,%c2 dim=-3"),
              ElementsAre(StartsWith("conv2d"), StartsWith("softmax"), StartsWith("log_softmax")));
}

TEST(FuseElementwise, AValueThatIsNeededRawTooIsASecondOutput) {
  EXPECT_THAT(lines("%raw = conv2d input=%x weight=%w\n"
                    "%s = elementwise expression=sigmoid(a) a=%raw\n"
                    "%active = elementwise expression=mul(a,b) a=%raw b=%s\n"
                    "%next = conv2d input=%active weight=%w\n"
                    "%y = elementwise expression=add(a,b) a=%next b=%raw"),
              ElementsAre(HasSubstr("epilogue=mul(acc,sigmoid(acc)),acc"), HasSubstr("residual=")));
}

TEST(FuseElementwise, ASumOfBranchesGoesToTheLongerSoThatTheShorterRunsBesideIt) {
  const Graph graph = graph_of(kInput +
                                   "%a = conv2d input=%x weight=%w\n"
                                   "%b = conv2d input=%a weight=%w\n"
                                   "%skip = conv2d input=%x weight=%w activation=relu\n"
                                   "%y = elementwise expression=add(a,b) a=%b b=%skip\n"
                                   "output y %y",
                               kConstants);
  const auto program = graph::Forms::build(graph.internal(), {&graph.inputs()[0].example, 1}).plain;
  ASSERT_EQ(program.steps.size(), 3);
  EXPECT_THAT(program.steps[2].nodes, ElementsAre("b", "y"));
  EXPECT_THAT(graph::MemoryPlan(program, std::vector<graph::StepNeeds>(3)).dependencies,
              ElementsAre(IsEmpty(), IsEmpty(), ElementsAre(1, 0)));
}

TEST(FuseElementwise, KeepsTheRoundingOfACastAndOfIntegers) {
  EXPECT_THAT(lines("%a = elementwise expression=mul(a,3) a=%x dtype=i32\n"
                    "%b = elementwise expression=div(a,7) a=%a dtype=bf16\n"
                    "%y = elementwise expression=exp(a) a=%b dtype=f16"),
              ElementsAre(AllOf(HasSubstr("i32(mul(a,3))"), HasSubstr("exp(bf16("))));
}

std::vector<std::string> lean_lines(const std::string& text) {
  const Graph graph = graph_of(text + "\noutput y %y", kConstants);
  const auto forms = graph::Forms::build(graph.internal(), {&graph.inputs()[0].example, 1});
  std::vector<std::string> result;
  for (const graph::Step& step : forms.lean.value_or(graph::Program()).steps) {
    result.push_back(step.request.line);
  }
  return result;
}

TEST(MergeShortcuts, AddsTwoProjectionsInOneProductUnlessOneIsActivated) {
  const auto block = [](const std::string& shortcut) {
    return lean_lines(kInput + "%a = conv2d input=%x weight=%w3 stride=2 padding=1\n" +
                      "%skip = conv2d input=%x weight=%wide bias=%c16 stride=2 " + shortcut +
                      "\n%y = conv2d input=%a weight=%wide bias=%c16 residual=%skip");
  };
  EXPECT_THAT(block(""),
              ElementsAre(StartsWith("conv2d"), StartsWith("elementwise"),
                          AllOf(HasSubstr("weight=f16[16,16,1,1]"), Not(HasSubstr("residual")))));
  EXPECT_THAT(block("activation=relu"), IsEmpty());
}

TEST(GateWeights, ScalesAWeightForEachImageByBoundedGatesOnly) {
  const auto block = [](const std::string& gate) {
    return lean_lines(kInput + "%s = squeeze_excite input=%x hidden_weight=%m weight=%m a=%x " +
                      "epilogue=mul(" + gate + "(acc),a)\n" +
                      "%p = conv2d input=%s weight=%w bias=%c residual=%x\n" +
                      "%y = softmax input=%p dim=1");
  };
  EXPECT_THAT(block("sigmoid"),
              ElementsAre(HasSubstr("a=f16[1,8,8,1]"),
                          StartsWith("matmul input=f16[2,6,6,8] other=f16[2,1,8,8]"),
                          StartsWith("softmax")));
  EXPECT_THAT(block("exp"), IsEmpty());
}

TEST(FuseExpansions, TakesAPairUnlessTheWideTensorIsNeededElsewhere) {
  const auto block = [](const std::string& rest) {
    return lean_lines(kInput + "%a = conv2d input=%x weight=%wide bias=%c16 activation=silu\n" +
                      "%y = conv2d input=%a weight=%depthwise groups=16 padding=1 " + rest);
  };
  EXPECT_THAT(
      block("activation=relu"),
      ElementsAre("expanded_conv2d input=f16[2,8,6,6]:channels_last hidden_weight=f16[16,8] "
                  "weight=f16[16,1,3,3]:strides[1,0,48,16] hidden_bias=f16[16] pads=1 "
                  "activation=relu hidden=silu(acc)"));
  EXPECT_THAT(block("residual=%a"), IsEmpty());
}

TEST(GatherStatistics, LeavesOfANormAfterAConvolutionOneElementwisePass) {
  const auto block = [](const std::string& producer) {
    return lean_lines(kInput + "%a = " + producer + "\n" +
                      "%n = group_norm input=%a weight=%c bias=%c num_groups=2\n" +
                      "%y = elementwise expression=add(silu(a),b) a=%n b=%a");
  };
  EXPECT_THAT(block("conv2d input=%x weight=%w residual=%x"),
              ElementsAre(HasSubstr("statistics=group num_groups=2"),
                          AllOf(StartsWith("elementwise"), HasSubstr("silu("))));
  EXPECT_THAT(block("softmax input=%x dim=1"), IsEmpty());
}

TEST(MemoryPlan, AnElementwiseStepWritesOverAnOperandThatLiesLikeItsResultAndIsDone) {
  const auto tensors_in_arena = [](const std::string& rest) {
    const std::string text =
        "input %x f16[16,16]\n"
        "%a = cumsum input=%x dim=1\n"
        "%t = permute input=%a dims=1,0\n" +
        rest + "\noutput y %y";
    return Network(graph_of(text, {})).plan().arena_bytes / 512;
  };
  const std::string last = "\n%y = cumsum input=%b dim=0";
  EXPECT_EQ(tensors_in_arena("%b = elementwise expression=add(a,b) a=%a b=%x" + last), 1);
  EXPECT_EQ(tensors_in_arena("%b = elementwise expression=add(a,b) a=%a b=%t" + last), 2);
  EXPECT_EQ(
      tensors_in_arena("%b = elementwise expression=exp(a) a=%a\n%y = matmul input=%b other=%a"),
      2);
}

TEST(MemoryPlan, ANormWritesOverItsInputUnlessItsKernelsNeedIt) {
  const Graph graph = graph_of(
      "input %x f16[2,16,8]\n"
      "%a = cumsum input=%x dim=1\n"
      "%b = group_norm input=%a num_groups=4\n"
      "%y = cumsum input=%b dim=0\n"
      "output y %y",
      {});
  const auto program = graph::Forms::build(graph.internal(), {&graph.inputs()[0].example, 1}).plain;
  std::vector<graph::StepNeeds> needs(3);
  EXPECT_EQ(graph::MemoryPlan(program, needs).arena.bytes, 512);
  needs[1].inputs_intact = true;
  EXPECT_EQ(graph::MemoryPlan(program, needs).arena.bytes, 1024);
}

TEST(SinkViews, WorkBehindAPermuteReachesTheKernelBeforeIt) {
  EXPECT_THAT(lines("%last = permute input=%x dims=0,2,3,1\n"
                    "%a = elementwise expression=tanh(a) a=%last\n"
                    "%first = permute input=%a dims=0,3,1,2\n"
                    "%b = elementwise expression=add(mul(a,b),c) a=%first b=%per_channel c=%x\n"
                    "%y = softmax input=%b dim=1"),
              ElementsAre(HasSubstr("add(mul(tanh("), StartsWith("softmax")));
}

TEST(InterleaveShuffles, EachPartIsWrittenWhereTheShuffleWouldMoveIt) {
  const auto shuffled = [](const std::string& groups) {
    return lines(
        "%a = conv2d input=%x weight=%w\n"
        "%b = conv2d input=%x weight=%w activation=relu\n"
        "%both = concat inputs=%a,%b dim=1\n"
        "%groups = reshape input=%both shape=2," +
        groups +
        ",-1,6,6\n"
        "%swapped = permute input=%groups dims=0,2,1,3,4\n"
        "%mixed = reshape input=%swapped shape=2,16,6,6\n"
        "%y = softmax input=%mixed dim=1");
  };
  const auto writes_every_other = HasSubstr("output=f16[2,8,6,6]:strides[576,72,6,1]");
  EXPECT_THAT(shuffled("2"),
              ElementsAre(writes_every_other, writes_every_other, StartsWith("softmax")));
  EXPECT_THAT(shuffled("4"), testing::Contains(StartsWith("elementwise")));
}

TEST(ChooseLayouts, ConvolutionsPassChannelsLastBetweenContiguousEnds) {
  EXPECT_THAT(lines_of(graph_of("input %x f16[2,8,6,6]\n"
                                "%a = conv2d input=%x weight=%w\n"
                                "%y = conv2d input=%a weight=%w\n"
                                "output y %y",
                                kConstants)),
              ElementsAre(HasSubstr("output=f16[2,8,6,6]:channels_last"),
                          AllOf(HasSubstr("input=f16[2,8,6,6]:channels_last"),
                                Not(HasSubstr("output=f16[2,8,6,6]:channels_last")))));
}

TEST(ChooseLayouts, ConcatenationAndSplittingCopyNothing) {
  const std::string part = "f16[2,8,6,6]:strides[576,1,96,16]";
  EXPECT_THAT(lines("%a = conv2d input=%x weight=%w\n"
                    "%b = max_pool2d input=%a kernel_size=3 stride=1 padding=1\n"
                    "%both = concat inputs=%a,%b dim=1\n"
                    "%middle = slice input=%both dim=1 start=4 end=-4\n"
                    "%y = conv2d input=%middle weight=%w"),
              ElementsAre(HasSubstr("output=" + part), HasSubstr("output=" + part),
                          HasSubstr("input=" + part + ":align[8]")));
}

}  // namespace
}  // namespace tilewright::test
