// Lays a filter out as the fragments of thin.cu. A thread writes one word.
#include "convolution/sliding/thin_weights.cu"

FN u32 weight_bits(i32 output_channel, i32 term) {
  const i32 line = term / ROW_TERMS;
  const i32 place = term % ROW_TERMS - SKIPPED % 2;
  const i32 pitch = HAS_UNITS ? INPUT_CHANNELS : PIXEL_PITCH;
  const i32 distance = HAS_UNITS ? 1 : TAP_DISTANCE;
  const i32 channel = place % pitch;
  const i32 tap = place / pitch / distance;
  if (output_channel >= OUTPUT_CHANNELS || term >= TERMS || place < 0 ||
      channel >= INPUT_CHANNELS || place / pitch % distance != 0 || tap >= FILTER(2)) {
    return 0;
  }
  const idx offset = filter_offset(output_channel) + channel * WEIGHT_INPUT_STRIDE +
                     stored_tap_offset(0, line / FILTER(1)) +
                     stored_tap_offset(1, line % FILTER(1)) + stored_tap_offset(2, tap);
  return load_u16(element_address(DTYPE, WEIGHT, offset));
}

KERNEL {
  idx rest = global_thread_id();
  if (rest >= idx(sizeof(Fragments) / 4)) return;
  const i32 word = take_coordinate(rest, 2 * READ_TILES);
  const i32 lane = take_coordinate(rest, 32);
  const i32 n_tile = take_coordinate(rest, N_TILES / READ_TILES) * READ_TILES + word / 2;
  const i32 term = 16 * take_coordinate(rest, K_STEPS) + word % 2 * 8 + lane % 4 * 2;
  const i32 channel = rest * PASS_CHANNELS + channel_in_pass(n_tile, lane / 8) + lane / 4 % 2;
  store_u32(PACKED + 4 * u64(global_thread_id()),
            weight_bits(channel, term) | weight_bits(channel, term + 1) << 16);
}
