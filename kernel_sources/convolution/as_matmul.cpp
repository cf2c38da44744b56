// A 1x1 convolution as the matrix product that it is, on a variant of matmul's.
#include <algorithm>

#include "kernel_sources/convolution/variant.hpp"
#include "kernel_sources/delegating_variant.hpp"
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels {
namespace {

// As [image, spatial..., channel].
NamedSpec with_channels_last(const Operand& tensor) {
  TensorSpec spec = tensor;
  std::rotate(spec.shape.begin() + 1, spec.shape.begin() + 2, spec.shape.end());
  std::rotate(spec.strides.begin() + 1, spec.strides.begin() + 2, spec.strides.end());
  return {tensor.name, spec};
}

// Its operands have the slots that they have in `conv`.
Matmul matmul_of(const Convolution& conv) {
  const Epilogue& epilogue = conv.epilogue;
  const WeightStrides strides = conv.weight_strides();
  const NamedSpec output = with_channels_last(conv.output);
  const int rank = output.spec.rank();
  const auto broadcast = [&](const Operand& tensor, int64_t row_stride, int64_t column_stride) {
    TensorSpec spec{tensor.dtype, output.spec.shape, Dims::filled(rank, 0), tensor.alignment};
    spec.strides[rank - 2] = row_stride;
    spec.strides[rank - 1] = column_stride;
    return NamedSpec{tensor.name, spec};
  };
  MatmulCall call{.a = with_channels_last(conv.input),
                  .b = broadcast(conv.weight, strides.output_channel, strides.input_channel),
                  .epilogue = epilogue.expression,
                  .constant_weight = conv.constant_weight};
  call.b.spec.shape[rank - 2] = conv.output_channels;
  call.b.spec.shape[rank - 1] = conv.input_channels;
  call.operands.resize(epilogue.channel_operands.size() + epilogue.full_operands.size());
  constexpr int kFirstSlot = 2;
  for (const Operand& tensor : epilogue.channel_operands) {
    call.operands[tensor.slot - kFirstSlot] = broadcast(tensor, 0, tensor.strides[0]);
  }
  for (const Operand& tensor : epilogue.full_operands) {
    call.operands[tensor.slot - kFirstSlot] = with_channels_last(tensor);
  }
  for (const Operand& tensor : epilogue.outputs) call.outputs.push_back(with_channels_last(tensor));
  return Matmul(call);
}

class SkinnyConvolution final
    : public DelegatingVariant<Convolution, matmul_of, ConvolutionVariant> {
 public:
  using DelegatingVariant::DelegatingVariant;

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (!conv.is_pointwise() || conv.groups > 1) {
      return Fit::refused("it takes a 1x1 filter with no stride, padding or groups");
    }
    return delegate().fit(matmul_of(conv), target);
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    return delegate().plan(matmul_of(conv), target, config, binding);
  }

  KernelTiling tiling(const Convolution& conv, const Target&, const Config& config) const override {
    return {.channel_step = 32,
            .pixels = config["m"] * config["parts_m"] * config["steps"],
            .input_channels = conv.input_channels,
            .output_channels = config["n"] * config["parts_n"],
            .base_m = 16,
            .base_n = 8,
            .base_k = 16,
            .steps_m = config["m"] / 16,
            .steps_n = config["n"] / 8};
  }
};

}  // namespace

const Variant* skinny_convolution() {
  static const auto* variant =
      new SkinnyConvolution("pointwise_gemm_skinny", *matmul::skinny_variant());
  return variant;
}

}  // namespace tilewright::kernels
