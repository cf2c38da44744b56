#include <limits>

#include "tests/ops/support.hpp"

namespace tilewright::test {
namespace {

TEST(OperatorClasses, CoverTheTableWithItsDefaults) {
  const std::vector<Operator> all = {Conv1d(),
                                     Conv2d(),
                                     Conv3d(),
                                     OnnxConv(),
                                     Conv1dBackwardInput({.input_size = {1, 1, 1}}),
                                     Conv2dBackwardInput({.input_size = {1, 1, 1, 1}}),
                                     Conv3dBackwardInput({.input_size = {1, 1, 1, 1, 1}}),
                                     Conv1dBackwardWeight({.weight_size = {1, 1, 1}}),
                                     Conv2dBackwardWeight({.weight_size = {1, 1, 1, 1}}),
                                     Conv3dBackwardWeight({.weight_size = {1, 1, 1, 1, 1}}),
                                     Conv1dBackwardWeightWithBias({.weight_size = {1, 1, 1}}),
                                     Conv2dBackwardWeightWithBias({.weight_size = {1, 1, 1, 1}}),
                                     Conv3dBackwardWeightWithBias({.weight_size = {1, 1, 1, 1, 1}}),
                                     Elementwise({.expression = "a"}),
                                     SumOf({.expression = "a"}),
                                     Pad({.pad = {1, 1}}),
                                     Interpolate({.size = 2}),
                                     Matmul(),
                                     Linear(),
                                     SqueezeExcite(),
                                     ExpandedConv2d(),
                                     AvgPool1d({.kernel_size = 2}),
                                     AvgPool2d({.kernel_size = 2}),
                                     AvgPool3d({.kernel_size = 2}),
                                     MaxPool1d({.kernel_size = 2}),
                                     MaxPool2d({.kernel_size = 2}),
                                     MaxPool3d({.kernel_size = 2}),
                                     MaxPool1dWithIndices({.kernel_size = 2}),
                                     MaxPool2dWithIndices({.kernel_size = 2}),
                                     MaxPool3dWithIndices({.kernel_size = 2}),
                                     AdaptiveAvgPool2d({.output_size = 1}),
                                     AdaptiveMaxPool2d({.output_size = 1}),
                                     AdaptiveMaxPool2dWithIndices({.output_size = 1}),
                                     AvgPool1dBackward({{2, 2}, {.kernel_size = 2}}),
                                     AvgPool2dBackward({{2, 2, 2}, {.kernel_size = 2}}),
                                     AvgPool3dBackward({{2, 2, 2, 2}, {.kernel_size = 2}}),
                                     MaxPool1dBackward({{2, 2}, {.kernel_size = 2}}),
                                     MaxPool2dBackward({{2, 2, 2}, {.kernel_size = 2}}),
                                     MaxPool3dBackward({{2, 2, 2, 2}, {.kernel_size = 2}}),
                                     AdaptiveAvgPool2dBackward({{2, 2, 2}, {.output_size = 1}}),
                                     AdaptiveMaxPool2dBackward({{2, 2, 2}, {.output_size = 1}}),
                                     MeanPooling({.chunk_size = 32}),
                                     Sum(),
                                     Mean(),
                                     Prod(),
                                     Amax(),
                                     Amin(),
                                     Var(),
                                     Std(),
                                     VarMean(),
                                     Argmax(),
                                     Argmin(),
                                     Logsumexp({.dim = 0}),
                                     VectorNorm(),
                                     All(),
                                     Any(),
                                     CountNonzero(),
                                     Softmax(),
                                     LogSoftmax(),
                                     Cumsum(),
                                     Cumprod(),
                                     LayerNorm({.normalized_shape = 4}),
                                     RmsNorm({.normalized_shape = 4}),
                                     GroupNorm({.num_groups = 2}),
                                     InstanceNorm(),
                                     BatchNorm()};

  std::vector<std::string> names;
  for (const Operator& op : all) {
    names.push_back(op.description().name);
    const auto required = std::ranges::count(op.description().parameters, "",
                                             &OperatorDescription::Parameter::default_value);
    const bool needs_one_of_two = names.back() == "interpolate";
    EXPECT_EQ(std::ranges::count(op.text(), '='), needs_one_of_two ? 1 : required) << op.text();
  }
  std::vector<std::string> table;
  for (const OperatorDescription& description : list_operators()) table.push_back(description.name);
  EXPECT_THAT(names, testing::UnorderedElementsAreArray(table));
}

TEST(OperatorClasses, PassEveryOptionOn) {
  EXPECT_EQ(Conv2d({.stride = 2,
                    .padding = {1, 0},
                    .dilation = {2, 3},
                    .groups = 4,
                    .allow_tf32 = false,
                    .activation = Activation::silu,
                    .constant_weight = true,
                    .target = "builtin",
                    .scratch_limit = 0})
                .text(),
            "conv2d stride=2 padding=1,0 dilation=2,3 groups=4 allow_tf32=false activation=silu "
            "constant_weight=true target=builtin scratch_limit=0");
  EXPECT_EQ(Linear({.allow_tf32 = true, .constant_weight = true, .epilogue = "neg(acc)"}).text(),
            "linear allow_tf32=true constant_weight=true epilogue=neg(acc)");
  EXPECT_EQ(Conv1d({.padding = Padding::same}).text(), "conv1d padding=same");
  EXPECT_EQ(Conv1dBackwardWeight({.weight_size = {4, 1, 3},
                                  .stride = 2,
                                  .pads = {0, 1},
                                  .dilation = 3,
                                  .groups = 4,
                                  .allow_tf32 = false})
                .text(),
            "conv1d_backward_weight weight_size=4,1,3 stride=2 pads=0,1 dilation=3 groups=4 "
            "allow_tf32=false");
  EXPECT_EQ(Conv1d({.padding = 1}).text(), "conv1d padding=1");
  EXPECT_EQ(OnnxConv({.auto_pad = AutoPad::same_lower, .strides = 2, .group = 3}).text(),
            "onnx_conv auto_pad=same_lower strides=2 group=3");
  EXPECT_EQ(AvgPool2d({.kernel_size = 3, .count_include_pad = false, .divisor_override = 7}).text(),
            "avg_pool2d kernel_size=3 count_include_pad=false divisor_override=7");
  EXPECT_EQ(MaxPool1d({.kernel_size = 3, .pads = {0, 2}, .epilogue = "neg(acc)"}).text(),
            "max_pool1d kernel_size=3 pads=0,2 epilogue=neg(acc)");
  EXPECT_EQ(AvgPool1d({.kernel_size = 3, .pads = {1, 0}}).text(),
            "avg_pool1d kernel_size=3 pads=1,0");
  EXPECT_EQ(Mean({.epilogue = "neg(acc)"}).text(), "mean epilogue=neg(acc)");
  EXPECT_EQ(AdaptiveAvgPool2d({.output_size = {kKeepExtent, 7}}).text(),
            "adaptive_avg_pool2d output_size=none,7");
  EXPECT_EQ(VectorNorm({.ord = std::numeric_limits<double>::infinity(),
                        .dim = {0, -1},
                        .keepdim = true,
                        .dtype = DType::f32})
                .text(),
            "vector_norm ord=inf dim=0,-1 keepdim=true dtype=f32");
  EXPECT_EQ(Sum({.dim = {0}}).text(), "sum dim=0");
  EXPECT_EQ(Cumsum({.dim = 0, .dtype = DType::i32}).text(), "cumsum dim=0 dtype=i32");
  EXPECT_EQ(LayerNorm({.normalized_shape = {2, 3}, .eps = 0.5, .epilogue = "relu(acc)"}).text(),
            "layer_norm normalized_shape=2,3 eps=0.5 epilogue=relu(acc)");
  EXPECT_EQ(Var({.correction = 0}).text(), "var correction=0");
  EXPECT_EQ(All({.dim = no_axes()}).text(), "all dim=[]");
}

TEST(OperatorClasses, RefuseBadParametersWhenBuilt) {
  EXPECT_THROW(Conv2d({.stride = 0}), InvalidArgument);
  EXPECT_THROW(Logsumexp(), InvalidArgument);
  EXPECT_THROW(Sum({.target = "abacus"}), InvalidArgument);
  EXPECT_THROW(Sum({.target = "host"}), InvalidArgument);
  EXPECT_THROW(Operator("sum input=f32[4]"), InvalidArgument);
}

}  // namespace
}  // namespace tilewright::test
