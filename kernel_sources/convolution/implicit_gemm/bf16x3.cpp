#include "kernel_sources/convolution/implicit_gemm/bf16x3.hpp"

#include <algorithm>
#include <utility>

#include "kernel_sources/delegating_variant.hpp"
#include "kernel_sources/gemm/portable/cost.hpp"

namespace tilewright::kernels::implicit_gemm {
namespace {

constexpr int kThreads = 256;
constexpr int kParts = 3;
/// Each part's channels are padded to whole sectors.
constexpr int kSectorChannels = 16;

int64_t part_channels(const Convolution& conv) {
  return round_up(conv.input_channels, kSectorChannels);
}

/// The weight's axis that is summed over. The input's is 1.
int summed_axis(const Convolution& conv) { return conv.backward ? 0 : 1; }

// Dense, with the summed axis innermost.
void replace_by_parts(Operand& tensor, int summed, const Convolution& conv) {
  tensor.dtype = DType::bf16;
  tensor.alignment = kFullAlignment;
  tensor.shape[summed] = tensor.shape[summed] / conv.input_channels * kParts * part_channels(conv);
  int64_t stride = 1;
  for (const int axis : {summed, 4, 3, 2, 1 - summed}) {
    tensor.strides[axis] = tensor.shape[axis] > 1 ? stride : 0;
    stride *= tensor.shape[axis];
  }
}

Launch split(const Convolution& conv, const Operand& source, int summed, const Place& parts,
             Binding binding) {
  const int64_t groups = source.shape[summed] / conv.input_channels;
  const int64_t lines = source.elements() / conv.input_channels;
  const int64_t vector = widest_access(source, {summed, summed});
  Launch launch(kernel_text("convolution/implicit_gemm/bf16x3.kernel"), binding,
                has_wide_indices(conv));
  return launch
      .grid(ceil_div(lines * part_channels(conv) / pack_of(DType::bf16), kThreads), kThreads)
      .constant("IS_WEIGHT", source.slot == conv.weight.slot)
      .constant("SUMMED_AXIS", summed)
      .constant("GROUPS", groups)
      .constant("CHANNELS", conv.input_channels)
      .constant("CHANNELS_ARE_INNERMOST", source.strides[summed] == 1)
      .constant("VECTOR", core::power_of_two_factor(conv.input_channels, vector))
      .extents("SHAPE", source.shape)
      .extents("STRIDE", source.strides)
      .address("SOURCE", source)
      .address("PARTS", parts);
}

class Bf16x3Variant final
    : public DelegatingVariant<Convolution, on_bf16_parts, ConvolutionVariant> {
 public:
  Bf16x3Variant(std::string_view name, const ConvolutionVariant& of_parts, Source source)
      : DelegatingVariant(std::string(name), of_parts), of_parts_(of_parts), source_(source) {}

 private:
  Fit fit(const Convolution& conv, const Target& target) const override {
    if (conv.dtype() != DType::f32 || !conv.allow_tf32) {
      return Fit::refused("it takes f32 with allow_tf32");
    }
    if (target.matrix_shape(DType::f32) || !target.matrix_shape(DType::bf16)) {
      return Fit::refused("it is for matrix units that have bf16 and no TF32");
    }
    if (conv.spatial_rank() > 3) return Fit::refused("it takes at most three spatial axes");
    if (conv.input_channels < kSectorChannels) return Fit::refused("too few input channels");
    const int64_t lines =
        std::max(conv.input.elements(), conv.weight.elements()) / conv.input_channels;
    if (static_cast<double>(lines) * static_cast<double>(kParts * part_channels(conv)) >
        gemm::kMostScratchElements) {
      return Fit::refused("the scratch would pass 2^30 elements");
    }
    return of_parts_.fit(on_bf16_parts(conv), target);
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Convolution parts = on_bf16_parts(conv);
    return bf16x3_plan(
        conv, {parts, target, source_, Engine::matrix, Choice::from(config, source_), binding});
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    KernelTiling tiling = of_parts_.tiling(on_bf16_parts(conv), target, config);
    tiling.input_channels = std::min(tiling.input_channels, conv.input_channels);
    return tiling;
  }

  const ConvolutionVariant& of_parts_;
  Source source_;
};

}  // namespace

Convolution on_bf16_parts(const Convolution& conv) {
  Convolution parts = conv;
  replace_by_parts(parts.input, 1, conv);
  replace_by_parts(parts.weight, summed_axis(conv), conv);
  parts.input_channels = kParts * part_channels(conv);
  return parts;
}

Plan bf16x3_plan(const Convolution& conv, Lowering of_parts) {
  Plan plan;
  of_parts.weight = plan.add_packed(of_parts.conv.weight.span_bytes());
  of_parts.input.place = plan.add_scratch(of_parts.conv.input.span_bytes());
  plan.packing.push_back(
      split(conv, conv.weight, summed_axis(conv), of_parts.weight, Binding::specialized));
  plan.launches.push_back(split(conv, conv.input, 1, of_parts.input.place, of_parts.binding));
  return of_parts.plan(std::move(plan));
}

const Variant* bf16x3_variant(std::string_view name, const ConvolutionVariant& of_parts,
                              Source source) {
  return new Bf16x3Variant(name, of_parts, source);
}

}  // namespace tilewright::kernels::implicit_gemm
