// A for weights whose taps are innermost. TMA brings each row as it lies, a few *steps* of sixteen
// channels to a stage. A wgmma wants one tap of sixteen channels, so A passes through registers: a
// lane reads all taps of four channels, which are neighbours, and sorts them by tap.
//
//   in the stage     a0 a1 a2 b0 | b1 b2 c0 c1 | c2 d0 d1 d2     3 taps of channels a to d
//   in the wgmma     a0 b0 c0 d0,  a1 b1 c1 d1,  a2 b2 c2 d2
//
// Parameters
//   constant    STAGE_STEPS  the steps in a stage
//   constant    A_ROW_BYTES  of a stage: those, and what spreads its rows over the banks
//   tensor_map  A_MAP        (unit of four elements, row, group)
//   require     A_ROW_BYTES >= STAGE_STEPS * FILTER(1) * FILTER(2) * FILTER(3) * 32
#include "convolution/sm90/tiles.cu"
#include "gemm/sm90/accumulators.cu"
#include "ptx/memory.cu"

CONST i32 TAPS = FILTER(DEPTH) * FILTER(HEIGHT) * FILTER(WIDTH);
CONST i32 UNIT_BYTES = 8;
CONST i32 STEP_UNITS = 4 * TAPS;

FN void load_weights(u32 to, u32 barrier, const Tile& tile, i32 first_step) {
  tma_load(to, barrier, argument_address(A_MAP), first_step * STEP_UNITS, tile.first_row,
           tile.group);
}

// Yields a stage's fragments of A in their order. It reads each unit once, when it is first needed.
struct WeightReader {
  u32 first_unit;
  u32x2 units[2][TAPS];  // of this lane's two rows

  FN WeightReader(u32 stage, i32 row)
      : first_unit(stage + row * A_ROW_BYTES + lane_id() % 4 * TAPS * UNIT_BYTES) {}

  FN u32x4 fragment(i32 step, i32 tap) {
    u32x4 result;
    UNROLL for (i32 half = 0; half < 2; ++half) {
      u32 words[4];
      UNROLL for (i32 channel = 0; channel < 4; ++channel) {
        const i32 element = channel * TAPS + tap, unit = element / 4;
        // A unit that reaches into the next channel has been needed for that one's first tap.
        const bool is_new = tap == 0 ? channel == 0 || (element - TAPS) / 4 != unit
                                     : element % 4 == 0 && tap + 4 <= TAPS;
        if (is_new) {
          units[half][unit] = ld_shared_v2(first_unit + 8 * half * A_ROW_BYTES +
                                           (step * STEP_UNITS + unit) * UNIT_BYTES);
        }
        words[channel] = units[half][unit][element / 2 % 2];
      }
      const u32 selector = (tap % 2 == 0 ? 0x10 : 0x32) | ((TAPS + tap) % 2 == 0 ? 0x5400 : 0x7600);
      result[half] = __byte_perm(words[0], words[1], selector);
      result[2 + half] = __byte_perm(words[2], words[3], selector);
    }
    return result;
  }
};
