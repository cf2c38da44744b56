#include "kernel_sources/convolution/sm90/channels_last.hpp"

#include <algorithm>

#include "kernel_sources/library.hpp"

namespace tilewright::kernels::hopper {
namespace {

/// In a shorter plane, too many of the runs lie at its ends.
constexpr int kLeastRaggedPixels = 512;

// How many neighbouring pixels one aligned load can take.
int64_t pixel_run(const TensorSpec& input) {
  int64_t run = input.alignment / size_of(input.dtype);
  int64_t contiguous = 1;
  int axis = 4;
  for (; axis >= 2 && (input.shape[axis] == 1 || input.strides[axis] == contiguous); --axis) {
    contiguous *= input.shape[axis];
  }
  for (; axis >= 0; --axis) run = core::power_of_two_factor(input.strides[axis], run);
  return core::power_of_two_factor(contiguous, run);
}

bool has_contiguous_planes(const TensorSpec& input) {
  return TensorSpec{input.dtype, input.shape.from(2), input.strides.from(2)}.is_contiguous();
}

}  // namespace

int64_t define_channels_last(Launch& launch, Binding binding, const Operand& input,
                             const ChannelsLastCopy& copy) {
  const int64_t element_bytes = size_of(input.dtype);
  const int64_t pack = 16 / element_bytes;
  const int64_t pixels = input.shape.from(2).product();
  const bool is_ragged =
      has_contiguous_planes(input) &&
      (binding == Binding::generic || (pixel_run(input) < pack && pixels >= kLeastRaggedPixels));
  const int64_t run = is_ragged ? pack : pixel_run(input);
  const int64_t shares = copy.pitch / copy.own_channels;
  // A warp should read at least a sector of each channel.
  const int64_t lanes =
      core::power_of_two_factor(shares, std::clamp<int64_t>(run * element_bytes / 2, 2, 8));
  launch.constant("RUN", run)
      .constant("OWN_CHANNELS", copy.own_channels)
      .constant("CHANNEL_LANES", lanes)
      .constant("IS_RAGGED", is_ragged)
      .constant("CHANNELS", input.shape[1])
      .constant("INPUT_PITCH", copy.pitch)
      .extents("INPUT_SHAPE", input.shape)
      .extents("INPUT_STRIDE", input.strides)
      .address("INPUT", input)
      .address("PACKED_INPUT", copy.place);
  return input.shape[0] * ceil_div(pixels, run) * shares;
}

}  // namespace tilewright::kernels::hopper
