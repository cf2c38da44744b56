// How a convolution is cut up, told without running or tuning it.
#pragma once

#include <tilewright/operator.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace tilewright {

/// The geometry is that of the forward convolution, also for backward-input. A field that the
/// variant has no use for is 1. Beyond three spatial axes, it tells of the last three.
struct ConvolutionTiling {
  struct Axes {
    int64_t depth = 1, height = 1, width = 1;
  };
  struct Sides {
    int64_t front = 0, back = 0, top = 0, bottom = 0, left = 0, right = 0;
  };
  /// How many buffers each operand has in one level of memory.
  struct Buffers {
    int64_t input = 1, weight = 1, accumulator = 1;
  };
  /// The work of one workgroup.
  struct Share {
    int64_t m = 1;  ///< pixels
    int64_t input_channels = 1, output_channels = 1;
    int64_t input_blocks = 1, output_blocks = 1;
    int64_t rows = 1, depth = 1, batch = 1;
  };

  std::string variant;
  std::string config;

  int64_t batch = 1, input_channels = 1, output_channels = 1, groups = 1;
  Axes input, output, filter, stride, dilation;
  Sides padding;
  /// What backward-input pads grad_output with, once its stride has spread it out; less than 0
  /// crops. All 0 for a forward convolution.
  Sides grad_output_padding;

  int64_t c0 = 1;       ///< the channels in one K step, and so in a block
  int64_t c0_log2 = 0;  ///< rounded down
  int64_t input_blocks = 1, output_blocks = 1;
  Share workgroup;

  /// The innermost matrix tile. M counts pixels, and N the channels that are written.
  int64_t base_m = 1, base_n = 1, base_k = 1;
  /// How many of those a staged tile holds.
  int64_t steps_m = 1, steps_n = 1, input_steps_k = 1, weight_steps_k = 1;
  Buffers shared_buffers, register_buffers;
};

/// That of the stored winner, else of the best guess. Throws InvalidArgument for another kind of
/// operator, and for an empty output, for which nothing runs.
TILEWRIGHT_API ConvolutionTiling convolution_tiling(const Runtime& runtime, Device device,
                                                    const ProblemLine& problem);
TILEWRIGHT_API ConvolutionTiling convolution_tiling(const Operator& convolution,
                                                    const TensorList& inputs);

/// Every number, by names such as "base_m" and "padding_top".
TILEWRIGHT_API std::vector<std::pair<std::string, int64_t>> fields_of(
    const ConvolutionTiling& tiling);

}  // namespace tilewright
