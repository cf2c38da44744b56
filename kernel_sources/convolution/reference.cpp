// Inputs for checks, and the float64 result. It follows the definition, not the phases.
#include "core/tensor/coordinates.hpp"
#include "kernel_sources/convolution/problem.hpp"
#include "kernel_sources/gemm/checking.hpp"

namespace tilewright::kernels {
namespace {

std::optional<int64_t> input_position(const ConvolutionAxis& axis, bool backward, int64_t output,
                                      int64_t tap) {
  int64_t position = output * axis.stride - axis.pad_before + tap * axis.dilation;
  if (backward) {
    const int64_t spread = output + axis.pad_before - tap * axis.dilation;
    if (spread % axis.stride != 0) return std::nullopt;
    position = spread / axis.stride;
  }
  if (position < 0 || position >= axis.input) return std::nullopt;
  return position;
}

struct TapOffsets {
  int64_t input, weight;
};

// The taps that fall inside the input, for the output at `coordinates`.
std::vector<TapOffsets> live_taps(const Convolution& conv, const Dims& coordinates) {
  std::vector<TapOffsets> taps = {{0, 0}};
  for (int index = 0; index < conv.spatial_rank(); ++index) {
    const ConvolutionAxis& axis = conv.axes[index];
    std::vector<TapOffsets> extended;
    for (int64_t tap = 0; tap < axis.filter; ++tap) {
      const auto position = input_position(axis, conv.backward, coordinates[2 + index], tap);
      if (!position) continue;
      for (const TapOffsets& outer : taps) {
        extended.push_back({outer.input + *position * conv.input.strides[2 + index],
                            outer.weight + tap * conv.weight.strides[2 + index]});
      }
    }
    taps = std::move(extended);
  }
  return taps;
}

double accumulator_at(const Convolution& conv, std::span<const core::InputValues> inputs,
                      const Dims& coordinates) {
  const int64_t channel = coordinates[1];
  const int64_t group = channel / conv.output_channels;
  const WeightStrides strides = conv.weight_strides();
  const int64_t image = coordinates[0] * conv.input.strides[0];
  const int64_t filter =
      group * strides.group + channel % conv.output_channels * strides.output_channel;

  double sum = 0;
  for (const TapOffsets& tap : live_taps(conv, coordinates)) {
    for (int64_t k = 0; k < conv.input_channels; ++k) {
      const int64_t plane = (group * conv.input_channels + k) * conv.input.strides[1];
      sum += inputs[conv.input.slot][image + plane + tap.input] *
             inputs[conv.weight.slot][filter + k * strides.input_channel + tap.weight];
    }
  }
  return sum;
}

}  // namespace

void Convolution::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                             std::span<double> values) const {
  gemm::draw_factors(operand.slot == weight.slot, reference_cost(), style, seed, values);
}

void Convolution::reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                            std::span<const int64_t> elements, std::span<double> results) const {
  const EpilogueReference finish(epilogue, inputs, result);
  for (size_t i = 0; i < elements.size(); ++i) {
    const Dims coordinates = core::coordinates_of(elements[i], output.shape);
    results[i] =
        finish.value(accumulator_at(*this, inputs, coordinates), elements[i], coordinates[1]);
  }
}

double Convolution::tolerance(const core::Operand& result) const {
  return dtype() == DType::f32 && allow_tf32 ? gemm::kTf32Tolerance : Problem::tolerance(result);
}

}  // namespace tilewright::kernels
