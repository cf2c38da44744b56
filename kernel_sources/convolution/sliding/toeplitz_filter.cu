// The filter of toeplitz.cu as a matrix, from the *window* of input pixels under a *block* of 2 x 2
// outputs to those outputs. Along an axis, the tap that joins place p of the window to output o is
//
//   (TAP_ORIGIN + p * TAP_PER_INPUT + o * TAP_PER_OUTPUT) / DILATION
//
// if that is a whole number within the filter. This covers strides in both directions: in
// backward-input, a block's outputs are the phases of a stride of 2.
//
// Parameters
//   constant  WINDOW(i)        its rows and columns
//   constant  BLOCK_STEP(i)    the input pixels from one block's window to the next one's
//   extent    FIRST_INPUT(i)   where the first block's window starts
//   extent    INPUT_SIZE(i)    the input's rows and columns
//   constant  TAP_ORIGIN(i), TAP_PER_INPUT(i), TAP_PER_OUTPUT(i), DILATION(i)    as above
//   require   SIZE_OF(DTYPE) == 2
//   require   INPUT_CHANNELS == OUTPUT_CHANNELS && 8 % INPUT_CHANNELS == 0
#include "convolution/offsets.kernel"
#include "convolution/sliding/tensors.kernel"
#include "convolution/sliding/warp_matrix.cu"

CONST i32 DOWN = 0;
CONST i32 ACROSS = 1;
// A quad reads a chunk of four neighbouring pixels.
CONST i32 CHUNKS = CEIL_DIV(WINDOW(ACROSS), 4);
// The pairs of input channels that feed one pair of output channels.
CONST i32 GROUP_PAIRS = CEIL_DIV(INPUT_CHANNELS, 2);

struct Tap {
  bool exists;
  idx offset;  // in the weight
};

FN Tap tap_between(i32 axis, i32 place, i32 output) {
  i32 distance = TAP_ORIGIN(axis) + place * TAP_PER_INPUT(axis) + output * TAP_PER_OUTPUT(axis);
  return {u32(distance) < FILTER(1 + axis) * DILATION(axis) && distance % DILATION(axis) == 0,
          distance / DILATION(axis) * TAP_STRIDE(1 + axis)};
}

// The B operands for eight channels, a word for each row of the window. Their K counts a chunk's
// pixels and then two input channels, and their N a block's outputs and then two output channels.
struct Fragments {
  u32 words[FILTER(0)][WINDOW(DOWN)][CHUNKS][4][GROUP_PAIRS];
};

// `first` is the address of a tap's weight for the output channel that the lane has of a pair.
FN u32 load_fragment_word(u64 first, bool exists, i32 source_pair) {
  u32 word = 0;
  UNROLL for (i32 i = 0; i < MIN_OF(INPUT_CHANNELS, 2); ++i) {
    idx offset = (2 * source_pair + i) * WEIGHT_INPUT_STRIDE;
    if (exists) word |= load_u16(element_address(DTYPE, first, offset)) << 16 * i;
  }
  return INPUT_CHANNELS == 1 ? word << 16 * (quad_id() & 1) : word;
}

FN Fragments load_fragments(idx first_channel) {
  u64 own = element_address(DTYPE, WEIGHT, filter_offset(first_channel + (quad_id() & 1)));
  Fragments fragments;
  UNROLL for (i32 chunk = 0; chunk < CHUNKS; ++chunk) {
    Tap column = tap_between(ACROSS, 4 * chunk + quad_member(), quad_id() >> 1 & 1);
    UNROLL for (i32 line = 0; line < FILTER(0) * WINDOW(DOWN); ++line) {
      i32 layer = line / WINDOW(DOWN);
      Tap row = tap_between(DOWN, line % WINDOW(DOWN), quad_id() >> 2);
      u64 tap = element_address(DTYPE, own, row.offset + column.offset);
      UNROLL for (i32 i = 0; i < 4 * GROUP_PAIRS; ++i) {
        i32 pair = i / GROUP_PAIRS;
        idx offset = filter_offset(2 * pair) + stored_tap_offset(0, layer);
        fragments.words[layer][line % WINDOW(DOWN)][chunk][pair][i % GROUP_PAIRS] =
            load_fragment_word(element_address(DTYPE, tap, offset), row.exists && column.exists,
                               i % GROUP_PAIRS);
      }
    }
  }
  return fragments;
}

// One output's sum, with none of the matrix's zeros among its factors. It is slow.
FN f32 sum_without_zeros(idx image, idx channel, idx z, idx y, idx x) {
  f32 sum = 0.0f;
  NO_UNROLL for (i32 i = 0; i < INPUT_CHANNELS * FILTER(0) * WINDOW(DOWN) * WINDOW(ACROSS);
                     ++i) {
    idx rest = i;
    i32 across = take_coordinate(rest, WINDOW(ACROSS));
    i32 down = take_coordinate(rest, WINDOW(DOWN));
    i32 layer = take_coordinate(rest, FILTER(0));
    Tap row = tap_between(DOWN, down, y & 1);
    Tap column = tap_between(ACROSS, across, x & 1);
    idx input_z = z * LAYER_STEP + layer * LAYER_DILATION - LAYER_PADDING;
    idx input_y = FIRST_INPUT(DOWN) + (y >> 1) * BLOCK_STEP(DOWN) + down;
    idx input_x = FIRST_INPUT(ACROSS) + (x >> 1) * BLOCK_STEP(ACROSS) + across;
    if (!row.exists || !column.exists || !in_range(input_z, INPUT_DEPTH) ||
        !in_range(input_y, INPUT_SIZE(DOWN)) || !in_range(input_x, INPUT_SIZE(ACROSS))) {
      continue;
    }
    idx source = channel - modulo(channel, INPUT_CHANNELS) + rest;
    idx input = OFFSET_OF(INPUT_STRIDE, image, source, input_z, input_y, input_x);
    idx weight = filter_offset(channel) + rest * WEIGHT_INPUT_STRIDE + stored_tap_offset(0, layer) +
                 row.offset + column.offset;
    sum = fma(load_element(DTYPE, INPUT, input), load_element(DTYPE, WEIGHT, weight), sum);
  }
  return sum;
}
