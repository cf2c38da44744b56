#include <random>

#include "tests/ops/support.hpp"

namespace tilewright::test {
namespace {

using testing::HasSubstr;

std::string canonical(std::string_view line) { return ProblemLine::parse(line).text(); }

/// Each group starts with its canonical line, and no two groups are the same problem.
const std::vector<std::vector<std::string>> kSpellings = {
    {"conv2d input=f16[2,4,8,8] weight=f16[4,4,3,3] stride=2 padding=1",
     "conv2d padding=1,1 stride=2,2 weight=f16[4,4,3,3] input=f16[2,4,8,8] groups=1 dilation=1",
     "  CONV2D\tInput = Float16[ 2, 4, 8, 8 ]\tweight=torch.half(4,4,3,3) stride = (2, 2) "
     "padding=1x1\r",
     "conv2d input=f16[2x4x8x8]:strides[256,64,8,1]:align[256], weight=fp16[4,4,3,3], stride=+2, "
     "padding=[1,], allow_tf32=False, activation='none', target=cuda:1  # a label",
     "conv2d input=f16[2,4,8,8] weight=f16[4,4,3,3] output=f16[2,4,4,4] stride=2 padding=1"},
    {"conv2d input=f16[2,4,8,8]:channels_last weight=f16[4,4,3,3] padding=1",
     "conv2d input=f16[2,4,8,8]:strides[256,1,32,4] weight=f16[4,4,3,3] padding=SAME"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] padding=same"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4]",
     "conv1d input=f32[1,1,8]:channels_last weight=f32[1,1,4]:strides[99,7,1] padding=valid"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] allow_tf32=false"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] constant_weight=true"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] target=builtin"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] scratch_limit=0"},
    {"conv1d input=f32[1,1,8]:align[4] weight=f32[1,1,4]"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] output=f32[1,1,5]:strides[0,0,2]"},
    {"conv1d input=f32[1,1,8] weight=f32[1,1,4] residual=f32[1,1,5] activation=gelu"},
    {"onnx_conv input=f32[1,1,8] weight=f32[1,1,4] pads=2,1",
     "onnx_conv input=f32[1,1,8] weight=f32[1,1,4] auto_pad=SAME_LOWER kernel_shape=4"},
    {"conv1d_backward_input grad_output=f32[1,1,8] weight=f32[1,1,3] input_size=1,1,8 padding=1",
     "conv1d_backward_input grad_output=f32[1,1,8] weight=f32[1,1,3] input_size=1,1,8 pads=1,1"},
    {"max_pool2d input=bf16[3,8,8] kernel_size=2,3",
     "max_pool2d input=torch.bfloat16[3,8,8] kernel_size=2 x 3 stride=2,3 ceil_mode=0",
     "max_pool2d input=bf16[3,8,8] kernel_size=2,3 stride=None"},
    {"avg_pool1d input=f32[1,8] kernel_size=2",
     "avg_pool1d input=f32[1,8] kernel_size=2 count_include_pad=false"},
    {"adaptive_avg_pool2d input=f32[1,4,6] output_size=none,3",
     "adaptive_avg_pool2d input=f32[1,4,6] output_size=(4, 3)"},
    {"sum input=f32[2,3,4] dim=0,2", "sum input=f32[2,3,4] dim=-1,0 dtype=f32 keepdim=false"},
    {"sum input=f32[2,3]", "sum input=f32[2,3] dim=1,0", "sum dim= input=f32[2,3]",
     "sum input=f32[2,3] dim=none"},
    {"all input=bool[2,3] dim=[]", "all input=bool[2,3] dim=", "all dim=() input=bool[2,3]"},
    {"var input=f32[4]", "var input=f32[4] correction=none", "var input=f32[4] correction=1.0"},
    {"var input=f32[4] correction=0.5", "var input=f32[4] correction=5e-1"},
    {"vector_norm input=f32[4] ord=inf", "vector_norm input=f32[4] ord=Infinity"},
    {"logsumexp input=f32[] dim=0", "logsumexp input=f32[] dim=-1 keepdim=true"},
    {"softmax input=f32[2,3] dim=-1", "softmax input=f32[2,3] dim=1", "softmax input=f32[2,3]"},
    {"cumsum input=f32[2,3]", "cumsum input=f32[2,3] dim=1 dtype=f32"},
    {"cumsum input=i32[2,3]", "cumsum input=i32[2,3] dtype=i64"},
    {"sum input=i32[2,3] dtype=i32"},
    {"max_pool1d input=f32[1,8] kernel_size=3 padding=1",
     "max_pool1d input=f32[1,8] kernel_size=3 pads=1,1"},
    {"max_pool1d input=f32[1,8] kernel_size=3 pads=2",
     "max_pool1d input=f32[1,8] kernel_size=3 pads=2,2"},
    {"instance_norm input=f32[1,2,3]", "instance_norm input=f32[1,2,3] eps=0.00001 epilogue=acc"},
    {"prod input=f32[4] dim=0", "prod input=f32[4]", "prod input=f32[4] dim=-1"},
    {"prod input=f32[] dim=0", "prod input=f32[]"},
    {"prod input=f32[2,3]", "prod input=f32[2,3] dim=none"},
    {"cumsum input=f32[0,3]", "cumsum input=f32[0,3]:strides[1,9]:align[4]"},
};

TEST(ProblemLine, SpellingsOfOneProblemHaveOneLine) {
  for (const auto& group : kSpellings) {
    for (const std::string& line : group) EXPECT_EQ(canonical(line), group.front()) << line;
  }
}

TEST(ProblemLine, TellsItsParts) {
  const auto line = ProblemLine::parse("Var_Mean input=f16[2,3] dim=-1 target=cuda # Row <1> #2 ");
  EXPECT_EQ(line.operator_name(), "var_mean");
  EXPECT_EQ(line.label(), "Row <1> #2");
  EXPECT_EQ(line.device_name(), "cuda");
  EXPECT_EQ(line.call(), "var_mean dim=1 target=cuda");
  ASSERT_EQ(line.outputs().size(), 2);
  EXPECT_EQ(line.outputs()[1].name, "mean");
  EXPECT_TRUE(ProblemLine::is_blank(" \t# sum"));
  EXPECT_FALSE(ProblemLine::is_blank("sum #"));
}

TEST(ProblemLine, ShapeRules) {
  const std::pair<const char*, const char*> cases[] = {
      {"conv2d input=f16[2,4,9,9]:channels_last weight=f16[6,2,3,2] groups=2 stride=2,1 dilation=2",
       "f16[2,6,3,7]:channels_last"},
      {"conv2d input=f16[2,4,3,3]:strides[72,1,24,8] weight=f16[6,4,1,1]",
       "f16[2,6,3,3]:channels_last"},
      {"conv1d input=f32[2,5] weight=f32[3,2,3]", "f32[3,3]"},
      {"conv1d input=f32[0,2,5] weight=f32[3,2,3]", "f32[0,3,3]"},
      {"onnx_conv input=f32[1,1,5,5,5,5] weight=f32[1,1,1,2,3,4] strides=3 auto_pad=same_upper",
       "f32[1,1,2,2,2,2]"},
      {"conv1d_backward_input grad_output=f32[1,3,2] weight=f32[3,2,3] input_size=1,2,6 stride=2",
       "f32[1,2,6]"},
      {"avg_pool1d input=f32[1,5] kernel_size=2 ceil_mode=true", "f32[1,3]"},
      {"max_pool1d input=f32[1,5] kernel_size=2 padding=1 ceil_mode=true", "f32[1,3]"},
      {"max_pool1d input=f32[1,2] kernel_size=3 stride=2 ceil_mode=true", "f32[1,1]"},
      {"max_pool2d input=f32[3,4,4]:strides[1,12,3] kernel_size=2", "f32[3,2,2]:strides[1,6,3]"},
      {"mean_pooling input=f16[1,70,2,8] chunk_size=32", "f16[1,3,2,8]"},
      {"mean_pooling input=f16[1,70,2,8] offsets=i32[3] indices=i32[4,2] chunk_size=32",
       "f16[1,4,2,8]"},
      {"argmax input=f32[2,3] keepdim=true", "i64[1,1]"},
      {"amax input=f32[0,3] dim=1", "f32[0]"},
      {"amax input=bool[2,3]", "bool[]"},
      {"prod input=bool[2,3]", "i64[]"},
      {"logsumexp input=i64[2,3] dim=0", "f32[3]"},
      {"cumprod input=i32[2,3]", "i64[2,3]"},
      {"cumsum input=f16[2,3] dtype=f32", "f32[2,3]"},
      {"conv1d_backward_input grad_output=f32[1,1,4] weight=f32[1,1,3] input_size=1,1,9 dilation=2",
       "f32[1,1,9]"},
      {"any input=i64[2,3] dim=[]", "bool[2,3]"},
      {"count_nonzero input=bool[2,3] dim=[]", "i64[]"},
      {"sum input=f16[1,1,1,1,1,1,1,1,1,1,2,3] dim=-1 dtype=f32", "f32[1,1,1,1,1,1,1,1,1,1,2]"},
  };
  for (const auto& [line, output] : cases) {
    EXPECT_EQ(ProblemLine::parse(line).outputs().front().spec.text(), output) << line;
  }
}

TEST(ProblemLine, RefusalsNameTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "starts with an operator's name"},
      {"sum " + std::string(kMaxLineBytes, ' '), "the limit is 65536"},
      {"conv_transpose2d input=f32[1]", "is called conv2d_backward_input"},
      {"conv2 input=f32[1]", "unknown operator 'conv2'; did you mean 'conv2d'?"},
      {"s\xffm", "'s\\xffm'; did you mean 'sum'?"},
      {"sum keepdim", "'keepdim' after 'sum' is not of the form name=value"},
      {"sum input=f32[4] dims=0", "sum: unknown name 'dims'; did you mean 'dim'?"},
      {"max_pool1d kernel=2", "did you mean 'kernel_size'?"},
      {"sum dim=0 dim=0", "dim is given twice"},
      {"sum dim==0", "an '=' has no name"},
      {"sum dim=0 1", "lists need commas"},
      {"sum dim=(0", "lacks its closing ')'"},
      {"sum dim=0,,1", "a whole number is missing"},
      {"sum dim=0.5", "dim: '0.5' is not a whole number"},
      {"sum dim=99999999999999999999", "out of range"},
      {"sum keepdim=yes", "'yes' is not true or false"},
      {"cumsum dtype=bool", "not bool"},
      {"mean dtype=i32", "dtype: must be f16, bf16 or f32, not i32"},
      {"sum scratch_limit=-1", "must be at least 0, not -1"},
      {"sum dim=0", "the tensor 'input' is missing"},
      {"sum input=4", "is not a tensor"},
      {"sum input=float[4]", "unknown dtype 'float'"},
      {"sum input=f32[1,000]", "ambiguous"},
      {"sum input=f32[-1]", "negative"},
      {"sum input=f32[4]:strides[-1]", "negative"},
      {"sum input=f32[4]:strides[1,1]", "2 strides for 1 axes"},
      {"sum input=f32[2,2,2]:channel_last", "did you mean 'channels_last'?"},
      {"sum input=f32[2,2,2]:channels_last:contiguous", "two layouts"},
      {"sum input=f32[4]:align[2]", "at least the 4 bytes"},
      {"sum input=f32[1,1,1,1,1,1,1,1,1,1,1,1,1]", "13 axes are more than 12"},
      {"sum input=f32[4294967296,4294967296]", "overflows"},
      {"sum input=f32[0,33554432,33554432]", "at most 2^48"},
      {"var input=i32[4]", "input is i32, but must be f16, bf16 or f32"},
      {"max_pool1d kernel_size=2 pads=0,2", "must be less than kernel_size"},
      {"layer_norm input=f32[2,3] normalized_shape=2", "must end in normalized_shape=2"},
      {"layer_norm input=f32[2,3] weight=f32[1,3] normalized_shape=3", "must be f32[3]"},
      {"group_norm input=f32[2,6,3] num_groups=4", "does not divide"},
      {"group_norm num_groups=4 epilogue=add(acc,bias)", "which the norm applies"},
      {"instance_norm eps=-1", "not negative"},
      {"batch_norm input=f32[2,3] running_mean=f32[3]", "'running_var' is missing"},
      {"mean input=i64[4]", "dtype must be given"},
      {"argmax input=bool[4]", "input is bool"},
      {"sum input=f32[2,2] dim=2", "dim 2 is out of range for input f32[2,2]; use -2 to 1"},
      {"sum input=f32[2,2] dim=0,-2", "names axis 0 twice"},
      {"sum input=f32[2,2] dim=0 output=f16[2]", "output is f16[2], but must be f32[2]"},
      {"sum input=f32[2,2] dim=0 output=f32[2]:strides[0]", "may share an address"},
      {"logsumexp input=f32[2]", "the parameter 'dim' is required"},
      {"argmax input=f32[2,2] dim=0,1", "takes one whole number"},
      {"amax input=f32[2,0] dim=1", "axis 1 of input f32[2,0] is empty"},
      {"logsumexp input=f32[2] dim=[]", "at least one axis"},
      {"var correction=nan", "not a number"},
      {"vector_norm input=f32[0] ord=-1", "is empty"},
      {"vector_norm input=f16[2] dtype=bf16", "would narrow"},
      {"max_pool2d kernel_size=2 stride=0", "stride: must be at least 1, not 0"},
      {"max_pool2d kernel_size=2,2,2", "takes one number or 2"},
      {"max_pool1d kernel_size=3 padding=2 dilation=3", "at most half of kernel_size=3"},
      {"max_pool1d input=f32[1,2] kernel_size=3", "does not fit axis 1"},
      {"max_pool1d input=f32[2,0,4] kernel_size=1", "axis 1 of input f32[2,0,4] is empty"},
      {"avg_pool2d input=f32[4,4] kernel_size=1", "must have 4 axes, or 3 without a batch"},
      {"avg_pool2d kernel_size=1 divisor_override=0", "must not be 0"},
      {"mean_pooling chunk_size=48", "multiple of 32, not 48"},
      {"mean_pooling input=f32[1,8,1,1] offsets=i32[2] chunk_size=32", "indices is missing"},
      {"mean_pooling input=f32[1,8,1,1] offsets=i64[2] indices=i32[1,2] chunk_size=32",
       "offsets is i64[2]"},
      {"conv2d padding=sane", "did you mean 'same'?"},
      {"conv2d padding=same stride=1,2", "needs stride=1"},
      {"conv2d activation=hard_swish", "did you mean 'hardswish'?"},
      {"conv1d input=f32[1,1,4] weight=f16[1,1,3]", "weight is f16[1,1,3], but must be f32"},
      {"conv1d input=f32[1,4,4] weight=f32[2,3,3]", "input has 4 channels"},
      {"conv1d input=f32[1,4,4] weight=f32[3,2,3] groups=2", "multiple of the 2 groups"},
      {"conv1d input=f32[1,1,2] weight=f32[1,1,3]", "the padded input has only 2"},
      {"conv1d input=f32[1,1,4] weight=f32[1,1,0]", "at least one tap"},
      {"conv1d input=f32[1,1,0] weight=f32[1,1,1] padding=1", "only its batch or channels"},
      {"conv1d input=f32[1,1,4] weight=f32[1,1,3] bias=f32[2]",
       "bias is f32[2], but must be f32[1]"},
      {"conv1d input=f32[1,1,4] weight=f32[1,1,3] residual=f32[1,1,4]", "must be f32[1,1,2]"},
      {"onnx_conv auto_pad=valid pads=1", "both given"},
      {"onnx_conv input=f32[1,1,4,4] weight=f32[1,1,3,3] pads=1,1", "must have 4 numbers"},
      {"onnx_conv input=f32[1,1,4] weight=f32[1,1,3] kernel_shape=2", "disagrees with weight"},
      {"conv1d_backward_input input_size=1,1,4 padding=1 pads=1,1", "both given"},
      {"conv2d_backward_input input_size=4,4", "whole shape"},
      {"conv1d_backward_input grad_output=f32[1,3,2] weight=f32[3,2,3] input_size=1,2,7 stride=2",
       "grad_output is [1,3,2], but input_size=1,2,7 with these parameters makes [1,3,3]"},
      {"conv1d_backward_input grad_output=f32[1,1,4] weight=f32[1,1,3] input_size=1,1,10 "
       "dilation=2",
       "makes [1,1,6]"},
  };
  for (const auto& refused : cases) {
    EXPECT_THAT(refusal_of([&] { ProblemLine::parse(refused.first); }), HasSubstr(refused.second));
  }
}

TEST(ProblemLine, ADamagedLineIsRefusedOrHasACanonicalFormThatIsStable) {
  constexpr std::string_view kLetters = "0123456789012345,,x-=[]() :#";
  std::mt19937 random(1);
  int accepted = 0;
  for (int draw = 0; draw < 10000; ++draw) {
    const auto& group = kSpellings[random() % kSpellings.size()];
    std::string line = group[random() % group.size()];
    line.replace(random() % line.size(), random() % 2, 1, kLetters[random() % kLetters.size()]);
    std::string text;
    refusal_of([&] { text = canonical(line); });
    if (text.empty()) continue;
    ++accepted;
    ASSERT_EQ(canonical(text), text) << line;
  }
  EXPECT_GT(accepted, 300);
}

}  // namespace
}  // namespace tilewright::test
