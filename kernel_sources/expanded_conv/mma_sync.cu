// The pointwise layer on NVIDIA's tensor cores. A lane's part of a product is two rows and two
// columns. Rows are hidden channels and columns are pixels, in such an order that those are the
// lane's own: the hidden tensor never leaves the registers.
//
// Parameters
//   require  TILES == 4 && CHANNELS % 2 == 0 && 8 * PIXEL_PACKS == INPUT_CHANNELS
#include "convolution/sliding/warp_matrix.cu"
#include "expanded_conv/staging.kernel"
#include "ptx/cp_async.cu"

// If every slot has a stage, one barrier is enough, and the rows' work can overlap.
CONST bool HOLDS_TILES = STAGES >= SLOTS;

// x sigmoid(x) is h + h tanh(h), with h = x / 2. That is one special function in place of two, and
// their rate is the limit. The error is at most |x| / 4096, which suits a 16-bit term of a sum.
FN f32 silu_by_tanh(f32 x) {
  const f32 h = 0.5f * x;
  f32 tanh;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(h));
  return fma(h, tanh, h);
}

struct Expansion {
  Tile copied;
  Copy copies[COPIES];
  // The lane's two of each eight input channels.
  u32 weights[CHANNELS][PIXEL_PACKS];
  f32 biases[CHANNELS];
};

FN void start_copying(const Expansion& expansion, i32 slot) {
  const bool exists = slot < SLOTS && has_row(expansion.copied.y, slot);
  const u64 row = strip_address(expansion.copied, slot);
  UNROLL for (const Copy& copy : expansion.copies) {
    cp_async<16>(shared_address(&staged[stage_start(slot) + copy.to]),
                 element_address(DTYPE, row, copy.from), exists && copy.has_source);
  }
  cp_async_commit();
}

FN Expansion start_expansion(Tile tile) {
  Expansion expansion;
  expansion.copied = locate_tile(copied_member());
  UNROLL for (i32 i = 0; i < COPIES; ++i)
    expansion.copies[i] = copy_of(expansion.copied, i);
  UNROLL for (i32 slot = 0; slot < (HOLDS_TILES ? SLOTS : STAGES - 1); ++slot)
    start_copying(expansion, slot);
  const u64 filters = element_address(
      DTYPE, HIDDEN_WEIGHT, idx(tile.channel) * HIDDEN_WEIGHT_STRIDE(0) + 2 * quad_member());
  UNROLL for (i32 i = 0; i < CHANNELS; ++i) {
    expansion.biases[i] = load_hidden_bias(tile.channel + i);
    UNROLL for (i32 pack = 0; pack < PIXEL_PACKS; ++pack) {
      expansion.weights[i][pack] =
          load_pack(DTYPE, filters, idx(i) * HIDDEN_WEIGHT_STRIDE(0) + 8 * pack, 2)[0];
    }
  }
  return expansion;
}

// Two of a thread's channels, from `channel` on, at the two pixels that `packs` are of.
FN void multiply(f32 (&sums)[4], const Expansion& expansion, i32 channel,
                 const u32 (&packs)[PIXEL_PACKS]) {
  const auto &upper = expansion.weights[channel], &lower = expansion.weights[channel + 1];
  UNROLL for (i32 i = 0; i < 4; ++i)
    sums[i] = expansion.biases[channel + i / 2];
  UNROLL for (i32 k = 0; k + 1 < PIXEL_PACKS; k += 2) {
    mma_m16n8k16<DTYPE>(sums, u32x4(upper[k], lower[k], upper[k + 1], lower[k + 1]),
                        u32x2(packs[k], packs[k + 1]));
  }
  if constexpr (constexpr i32 k = PIXEL_PACKS - 1; k % 2 == 0) {
    mma_m16n8k8<DTYPE>(sums, u32x2(upper[k], lower[k]), packs[k]);
  }
}

FN void expand_row(const Expansion& expansion, Tile tile, i32 slot, f32 (&strip)[STRIP_VALUES]) {
  if constexpr (!HOLDS_TILES) {
    cp_async_wait<STAGES - 2>();
    workgroup_barrier();
    start_copying(expansion, slot + STAGES - 1);
  } else if (slot == 0) {
    cp_async_wait_all();
    workgroup_barrier();
  }

  const u32 line = shared_address(&staged[stage_start(slot) + (lane_id() & 7) * PITCH]);
  const u32 second_block = lane_id() & 8 ? sizeof(u32x4) : 0;
  UNROLL for (i32 place = 0; place < STRIP_LENGTH; place += 2) {
    u32 packs[PIXEL_PACKS];
    UNROLL for (i32 k = 0; k < PIXEL_PACKS; k += 2) {
      const u32 address = line + (staged_pixel(0, place) * PITCH + k) * sizeof(u32x4);
      const u32x2 blocks = ldmatrix_x2(address + (k + 1 < PIXEL_PACKS ? second_block : 0));
      UNROLL for (i32 i = 0; i < 2 && k + i < PIXEL_PACKS; ++i)
        packs[k + i] = blocks[i];
    }
    UNROLL for (i32 channel = 0; channel < CHANNELS; channel += 2) {
      f32 sums[4];
      multiply(sums, expansion, channel, packs);
      UNROLL for (i32 i = 0; i < 4; ++i) {
        if (place + i % 2 < STRIP_LENGTH)
          strip[(place + i % 2) * CHANNELS + channel + i / 2] = sums[i];
      }
    }
  }
}

#include "expanded_conv/depthwise.kernel"
