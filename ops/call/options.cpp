#include <tilewright/elementwise.hpp>
#include <tilewright/expanded_conv.hpp>
#include <tilewright/gradients.hpp>
#include <tilewright/matmul.hpp>
#include <tilewright/normalization.hpp>
#include <tilewright/options.hpp>
#include <tilewright/squeeze_excite.hpp>

#include <fmt/ranges.h>

#include "ops/syntax/parameter.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

static_assert(kKeepExtent == ops::kNoneEntry);

std::string item(std::string_view name, const ops::Value& value) {
  return fmt::format(" {}={}", name, ops::text_of(value));
}

template <class T>
std::string item(std::string_view name, const std::optional<T>& value) {
  return value ? item(name, ops::Value(*value)) : "";
}

template <std::derived_from<Numbers> T>
std::string item(std::string_view name, const T& numbers) {
  if constexpr (std::same_as<T, Padding>) {
    if (numbers.is_same()) return item(name, std::string("same"));
  }
  return item(name, numbers.values());
}

std::string item(std::string_view name, Activation activation) {
  constexpr const char* kNames[] = {"none", "relu", "silu", "gelu"};
  return item(name, std::string(kNames[static_cast<int>(activation)]));
}

std::string item(std::string_view name, AutoPad auto_pad) {
  constexpr const char* kNames[] = {"notset", "valid", "same_upper", "same_lower"};
  return item(name, std::string(kNames[static_cast<int>(auto_pad)]));
}

std::string epilogue_item(const auto& options) {
  return options.epilogue.empty() ? "" : item("epilogue", options.epilogue);
}

std::string epilogue_items(const auto& options) {
  return item("activation", options.activation) + epilogue_item(options);
}

std::string placement(const auto& options) {
  return item("scratch_limit", options.scratch_limit) +
         (options.target.empty() ? "" : item("target", options.target));
}

}  // namespace

std::string items_of(const ConvOptions& options) {
  return item("stride", options.stride) + item("padding", options.padding) +
         item("dilation", options.dilation) + item("groups", options.groups) +
         item("allow_tf32", options.allow_tf32) + epilogue_items(options) +
         item("constant_weight", options.constant_weight) + placement(options);
}

std::string items_of(const OnnxConvOptions& options) {
  return item("auto_pad", options.auto_pad) + item("pads", options.pads) +
         item("strides", options.strides) + item("dilations", options.dilations) +
         item("group", options.group) + item("kernel_shape", options.kernel_shape) +
         item("allow_tf32", options.allow_tf32) + epilogue_items(options) +
         item("constant_weight", options.constant_weight) + placement(options);
}

std::string items_of(const ConvBackwardInputOptions& options) {
  return item("input_size", options.input_size) + item("stride", options.stride) +
         item("padding", options.padding) + item("pads", options.pads) +
         item("dilation", options.dilation) + item("groups", options.groups) +
         item("allow_tf32", options.allow_tf32) + epilogue_items(options) +
         item("constant_weight", options.constant_weight) + placement(options);
}

std::string items_of(const ConvBackwardWeightOptions& options) {
  return item("weight_size", options.weight_size) + item("stride", options.stride) +
         item("padding", options.padding) + item("pads", options.pads) +
         item("dilation", options.dilation) + item("groups", options.groups) +
         item("allow_tf32", options.allow_tf32) + placement(options);
}

std::string items_of(const PoolBackwardOptions<AvgPoolOptions>& options) {
  return item("input_size", options.input_size) + items_of(options.forward);
}

std::string items_of(const PoolBackwardOptions<MaxPoolOptions>& options) {
  return item("input_size", options.input_size) + items_of(options.forward);
}

std::string items_of(const PoolBackwardOptions<AdaptivePoolOptions>& options) {
  return item("input_size", options.input_size) + items_of(options.forward);
}

std::string items_of(const ElementwiseOptions& options) {
  return item("expression", options.expression) + item("dtype", options.dtype) + placement(options);
}

std::string items_of(const SumOfOptions& options) {
  return item("expression", options.expression) + item("dim", options.dim) + placement(options);
}

std::string items_of(const InterpolateOptions& options) {
  constexpr const char* kModes[] = {"nearest", "nearest_exact", "linear"};
  const std::string factors = fmt::format("{}", fmt::join(options.scale_factor, ","));
  return item("size", options.size) + (factors.empty() ? "" : item("scale_factor", factors)) +
         item("mode", std::string(kModes[static_cast<int>(options.mode)])) +
         item("align_corners", options.align_corners) + epilogue_item(options) + placement(options);
}

std::string items_of(const PadOptions& options) {
  constexpr const char* kModes[] = {"constant", "reflect", "replicate", "circular"};
  return item("pad", ops::Value(options.pad)) +
         item("mode", std::string(kModes[static_cast<int>(options.mode)])) +
         item("value", options.value) + placement(options);
}

std::string items_of(const MatmulOptions& options) {
  return item("allow_tf32", options.allow_tf32) + epilogue_items(options) +
         item("constant_weight", options.constant_weight) + placement(options);
}

std::string items_of(const SqueezeExciteOptions& options) {
  return item("hidden", options.hidden) + epilogue_items(options) + placement(options);
}

std::string items_of(const ExpandedConvOptions& options) {
  return item("stride", options.stride) + item("pads", options.pads) +
         item("hidden", options.hidden) + epilogue_items(options) + placement(options);
}

std::string items_of(const AvgPoolOptions& options) {
  return item("kernel_size", options.kernel_size) + item("stride", options.stride) +
         item("padding", options.padding) + item("ceil_mode", options.ceil_mode) +
         item("count_include_pad", options.count_include_pad) +
         item("divisor_override", options.divisor_override) + item("pads", options.pads) +
         epilogue_item(options) + placement(options);
}

std::string items_of(const MaxPoolOptions& options) {
  return item("kernel_size", options.kernel_size) + item("stride", options.stride) +
         item("padding", options.padding) + item("dilation", options.dilation) +
         item("ceil_mode", options.ceil_mode) + item("pads", options.pads) +
         epilogue_item(options) + placement(options);
}

std::string items_of(const AdaptivePoolOptions& options) {
  return item("output_size", options.output_size) + epilogue_item(options) + placement(options);
}

std::string items_of(const MeanPoolingOptions& options) {
  return item("chunk_size", options.chunk_size) + item("accum_dtype", options.accum_dtype) +
         item("validate_inputs", options.validate_inputs) + placement(options);
}

std::string items_of(const ReductionOptions& options) {
  return item("dim", options.dim) + item("keepdim", options.keepdim) + epilogue_item(options) +
         placement(options);
}

std::string items_of(const SumOptions& options) {
  return item("dim", options.dim) + item("keepdim", options.keepdim) +
         item("dtype", options.dtype) + epilogue_item(options) + placement(options);
}

std::string items_of(const VarianceOptions& options) {
  return item("dim", options.dim) + item("correction", options.correction) +
         item("keepdim", options.keepdim) + epilogue_item(options) + placement(options);
}

std::string items_of(const NormOptions& options) {
  return item("ord", options.ord) + item("dim", options.dim) + item("keepdim", options.keepdim) +
         item("dtype", options.dtype) + epilogue_item(options) + placement(options);
}

std::string items_of(const SoftmaxOptions& options) {
  return item("dim", options.dim) + item("dtype", options.dtype) + epilogue_item(options) +
         placement(options);
}

std::string items_of(const DimOptions& options) {
  return item("dim", options.dim) + item("dtype", options.dtype) + placement(options);
}

std::string items_of(const LayerNormOptions& options) {
  return item("normalized_shape", options.normalized_shape) + item("eps", options.eps) +
         epilogue_item(options) + placement(options);
}

std::string items_of(const GroupNormOptions& options) {
  return item("num_groups", options.num_groups) + item("eps", options.eps) +
         epilogue_item(options) + placement(options);
}

std::string items_of(const ChannelNormOptions& options) {
  return item("eps", options.eps) + epilogue_item(options) + placement(options);
}

}  // namespace tilewright
