// Channels-last depthwise filters, and groups of up to eight channels, on tensor cores. A register
// holds two channels of a pixel, as memory does, and the filter is a Toeplitz matrix between such
// pairs, so nothing is transposed. The rows of an mma are 16 blocks of 2 x 2 outputs.
//
// A warp takes an *octet* of channels of four *panels*, each eight outputs wide, and goes down a
// band of the image. Each step reads a few new input rows once, from a ring that cp.async fills
// ahead, and adds them to every row of blocks that they lie under. The oldest of those is then
// whole, and crosses shared memory so that neighbouring threads store neighbouring channels.
//
// Parameters
//   constant  SEGMENT_PANELS   the panels that lie side by side, and share their input
//   constant  STAGES           of the ring
//   extent    OUTPUT_SIZE(i)   the output's rows and columns
//   extent    BAND_BLOCKS      the rows of blocks in a band
//   constant  STORAGE_BYTES    the dynamic shared memory
//   require   4 % SEGMENT_PANELS == 0 && STAGES >= 2
//   require   EPILOGUE_RUN == 8; a run is an octet
#include "convolution/sliding/toeplitz_filter.cu"
#include "ptx/cp_async.cu"

CONST i32 OCTETS = SUBGROUPS;
CONST idx ALL_OCTETS = ALL_CHANNELS / 8;
CONST i32 SEGMENTS = 4 / SEGMENT_PANELS;
CONST i32 STEP_ROWS = MIN_OF(BLOCK_STEP(DOWN), WINDOW(DOWN));
// The rows of blocks that a step adds to.
CONST i32 OPEN_BLOCKS = CEIL_DIV(WINDOW(DOWN), BLOCK_STEP(DOWN));

// A stage has STEP_ROWS lines of input for each segment and each of the filter's layers.
CONST i32 LAST_WINDOW = (4 * SEGMENT_PANELS - 1) * BLOCK_STEP(ACROSS);
CONST i32 LINE_PIXELS = LAST_WINDOW + 4 * CHUNKS;
CONST i32 SEGMENT_LINES = FILTER(0) * STEP_ROWS;
CONST i32 STAGE_PIXELS = SEGMENTS * SEGMENT_LINES * LINE_PIXELS;

struct Storage {
  uint4 inputs[STAGES][STAGE_PIXELS * OCTETS];
  // Two rows of blocks in turn: each lane's accumulators, for each pair of channels.
  float4 sums[2][4][32 * OCTETS];
};
static_assert(sizeof(Storage) == STORAGE_BYTES);
extern __shared__ __align__(16) Storage toeplitz_storage[];

// A pixel's octets are swizzled, so that one octet of eight neighbours covers all banks.
FN i32 swizzled(i32 octet, u32 pixel) {
  constexpr u32 PERIOD = MIN_OF(OCTETS & -OCTETS, 8);
  return octet ^ (pixel / (8 / PERIOD) % PERIOD);
}
FN i32 slot_of(i32 pixel, i32 octet) { return pixel * OCTETS + swizzled(octet, pixel); }

struct Band {
  idx first_octet;
  idx first_segment;
  idx first_block;  // counted down the image
  i32 blocks;
};

FN Band locate_band() {
  idx rest = workgroup_id();
  idx all_blocks = (OUTPUT_SIZE(DOWN) + 1) >> 1;
  Band band;
  band.first_octet = take_coordinate(rest, CEIL_DIV(ALL_OCTETS, OCTETS)) * OCTETS;
  band.first_block = take_coordinate(rest, CEIL_DIV(all_blocks, BAND_BLOCKS)) * BAND_BLOCKS;
  band.first_segment = rest * SEGMENTS;
  band.blocks = min(all_blocks - band.first_block, idx(BAND_BLOCKS));
  return band;
}

FN bool has_octet(Band band, i32 octet) {
  return ALL_OCTETS % OCTETS == 0 || band.first_octet + octet < ALL_OCTETS;
}

struct Segment {
  idx image;
  idx z;
  idx first_block;  // counted across the image
};

FN Segment locate_segment(Band band, i32 number) {
  idx rest = band.first_segment + (SEGMENTS == 1 ? 0 : number);
  idx across = CEIL_DIV(OUTPUT_SIZE(ACROSS), 8 * SEGMENT_PANELS);
  Segment segment;
  segment.first_block = take_coordinate(rest, across) * (4 * SEGMENT_PANELS);
  segment.z = take_coordinate(rest, OUTPUT_DEPTH);
  segment.image = rest;
  return segment;
}

// Quads 2 s and 2 s + 1 have the first two blocks of panel s, and as rows 8 to 15 the other two.
FN i32 segment_of_quad(u32 quad) { return quad / (2 * SEGMENT_PANELS); }
FN i32 block_of_quad(u32 quad) { return quad / 2 % SEGMENT_PANELS * 4 + quad % 2; }

// A thread's share of each stage.
class Loader {
 public:
  FN explicit Loader(Band band) {
    idx top = FIRST_INPUT(DOWN) + band.first_block * BLOCK_STEP(DOWN);
    end_ = top + (band.blocks - 1) * BLOCK_STEP(DOWN) + WINDOW(DOWN);
    end_ = max(min(end_, idx(INPUT_SIZE(DOWN))), idx(0));
    UNROLL for (i32 i = 0; i < COPIES; ++i) {
      u32 line = pixel_of(i) / LINE_PIXELS;
      u32 place = pixel_of(i) % LINE_PIXELS;
      i32 octet = swizzled(u32(thread_id()) % OCTETS, place);
      Segment segment = locate_segment(band, line / SEGMENT_LINES);
      i32 layer = line / STEP_ROWS % FILTER(0);
      idx z = segment.z * LAYER_STEP + layer * LAYER_DILATION - LAYER_PADDING;
      idx y = top + i32(line % STEP_ROWS);
      idx x = FIRST_INPUT(ACROSS) + segment.first_block * BLOCK_STEP(ACROSS) + i32(place);
      bool exists = has_octet(band, octet) && segment.image < BATCH && in_range(z, INPUT_DEPTH) &&
                    in_range(x, INPUT_SIZE(ACROSS)) && place < LAST_WINDOW + WINDOW(ACROSS);
      rows_[i] = exists ? y : end_;
      offsets_[i] = OFFSET_OF(INPUT_STRIDE, segment.image, 0, z, y, x);
      offsets_[i] += 8 * (band.first_octet + octet);
    }
  }

  // What lies outside the input arrives as zeros.
  FN void start(i32 step, i32 stage) const {
    idx down = idx(step) * BLOCK_STEP(DOWN);
    u32 first = shared_address(&toeplitz_storage->inputs[stage][thread_id()]);
    UNROLL for (i32 i = 0; i < COPIES; ++i) {
      cp_async<16>(first + i * WORKGROUP_SIZE * 16,
                   element_address(DTYPE, INPUT, offsets_[i] + down * INPUT_STRIDE(3)),
                   32 * (i + 1) <= STAGE_PIXELS || pixel_of(i) < STAGE_PIXELS,
                   in_range(rows_[i] + down, end_) ? 16 : 0);
    }
  }

 private:
  static constexpr i32 COPIES = CEIL_DIV(STAGE_PIXELS, 32);
  FN static u32 pixel_of(i32 copy) { return 32 * copy + u32(thread_id()) / OCTETS; }

  idx offsets_[COPIES];  // at the first step
  idx rows_[COPIES];     // likewise
  idx end_;              // of the rows that the band needs
};

// For each open row of blocks, the newest first, and each pair of channels.
struct Accumulators {
  f32 values[OPEN_BLOCKS][4][4];
};

// Adds the stage's rows `row` and the next of one layer. A lone row takes an mma of half the depth.
FN void add_rows(Accumulators& sums, const Fragments& fragments, i32 stage, i32 layer, i32 row) {
  const i32 line = (segment_of_quad(quad_id()) * FILTER(0) + layer) * STEP_ROWS + row;
  u32x4 pixels[CHUNKS][4] = {};  // in the order of an A operand's words
  UNROLL for (i32 i = 0; i < CHUNKS * 4; ++i) {
    const i32 below = i % 4 / 2;
    const i32 block = block_of_quad(quad_id()) + i % 2 * 2;
    const i32 place = block * BLOCK_STEP(ACROSS) + i / 4 * 4 + quad_member();
    const i32 slot = (line + below) * LINE_PIXELS * OCTETS + slot_of(place, subgroup_id());
    if (row + below >= STEP_ROWS) continue;
    pixels[i / 4][i % 4] = load_shared_pack<16>(&toeplitz_storage->inputs[stage][slot]);
  }
  UNROLL for (i32 i = 0; i < CHUNKS * 4; ++i) {
    const u32x4(&chunk)[4] = pixels[i / 4];
    const i32 source = i % 4;
    const u32x4 a(chunk[0][source], chunk[1][source], chunk[2][source], chunk[3][source]);
    UNROLL for (i32 j = 0; j < OPEN_BLOCKS * GROUP_PAIRS; ++j) {
      const i32 age = OPEN_BLOCKS - 1 - j / GROUP_PAIRS;
      const i32 pair = source - source % GROUP_PAIRS + j % GROUP_PAIRS;
      const i32 down = age * BLOCK_STEP(DOWN) + row;
      const auto b = [&](i32 y) {
        return fragments.words[layer][y][i / 4][pair][source % GROUP_PAIRS];
      };
      if (row + 1 < STEP_ROWS && down + 1 < WINDOW(DOWN)) {
        mma_m16n8k16<DTYPE>(sums.values[age][pair], a, u32x2(b(down), b(down + 1)));
      } else if (down < WINDOW(DOWN)) {
        mma_m16n8k8<DTYPE>(sums.values[age][pair], u32x2(a[0], a[1]), b(down));
      }
    }
  }
}

// Opens a new row of blocks, and leaves the one that becomes whole in `sums[turn]`.
FN void add_step(Accumulators& sums, const Fragments& fragments, i32 stage, i32 turn) {
  UNROLL for (i32 age = OPEN_BLOCKS - 1; age >= 0; --age) {
    UNROLL for (i32 i = 0; i < 16; ++i)
      sums.values[age][i / 4][i % 4] = age > 0 ? sums.values[age - 1][i / 4][i % 4] : 0.0f;
  }
  UNROLL for (i32 layer = 0; layer < FILTER(0); ++layer) {
    UNROLL for (i32 row = 0; row < STEP_ROWS; row += 2)
      add_rows(sums, fragments, stage, layer, row);
  }
  UNROLL for (i32 pair = 0; pair < 4; ++pair) {
    const f32(&whole)[4] = sums.values[OPEN_BLOCKS - 1][pair];
    toeplitz_storage->sums[turn][pair][slot_of(lane_id(), subgroup_id())] = {whole[0], whole[1],
                                                                             whole[2], whole[3]};
  }
}

// Takes over what one lane of some warp has summed: an octet of two pixels, four columns apart.
class Finisher {
 public:
  FN explicit Finisher(Band band)
      : segment_(locate_segment(band, segment_of_quad(lane() / 4))),
        channel_(8 * (band.first_octet + octet())),
        y_(2 * band.first_block + i32(lane() / 2 % 2)),
        x_(2 * (segment_.first_block + block_of_quad(lane() / 4)) + i32(lane() % 2)) {
    const idx rows = min((OUTPUT_SIZE(DOWN) - y_ + 1) >> 1, idx(band.blocks));
    blocks_ =
        has_octet(band, octet()) && segment_.image < BATCH && x_ < OUTPUT_SIZE(ACROSS) ? rows : 0;
  }

  FN void load_channels() {
    UNROLL for (i32 i = 0; i < 8; ++i)
      channel_operands_[i] = load_channel_operands((blocks_ > 0 ? channel_ : 0) + i);
  }

  // A step ahead of `finish`, which so does not wait for memory.
  FN void load_operands(i32 block) {
    UNROLL for (i32 pixel = 0; pixel < 2; ++pixel)
      full_operands_[pixel] = load_full_operands(offsets(block, pixel), count(block, pixel));
  }

  FN void finish(i32 block, i32 turn) const {
    if (count(block, 0) == 0) return;
    float4 sums[4];
    f32 probe = 0.0f;
    UNROLL for (i32 pair = 0; pair < 4; ++pair) {
      sums[pair] = own_sums(turn, pair);
      probe = fma(sums[pair].x, 0.0f, fma(sums[pair].z, 0.0f, probe));
    }
    if (probe != 0.0f) {
      repair(block, turn);
      UNROLL for (i32 pair = 0; pair < 4; ++pair)
        sums[pair] = own_sums(turn, pair);
    }
    UNROLL for (i32 pixel = 0; pixel < 2; ++pixel) {
      OutputRun run;
      UNROLL for (i32 i = 0; i < 8; ++i) {
        apply_epilogue(run, i, (&sums[i / 2].x)[2 * pixel + i % 2], channel_operands_[i],
                       full_operands_[pixel]);
      }
      store_outputs(offsets(block, pixel), count(block, pixel), run);
    }
  }

 private:
  FN static u32 lane() { return u32(thread_id()) / OCTETS; }
  FN static i32 octet() { return u32(thread_id()) % OCTETS; }
  FN static float4& own_sums(i32 turn, i32 pair) {
    return toeplitz_storage->sums[turn][pair][slot_of(lane(), octet())];
  }

  FN i32 count(i32 block, i32 pixel) const {
    return u32(block) < u32(blocks_) && (pixel == 0 || x_ + 4 < OUTPUT_SIZE(ACROSS)) ? 8 : 0;
  }
  FN Offsets offsets(i32 block, i32 pixel) const {
    Offsets at = offsets_at(segment_.image, channel_, segment_.z, y_, x_);
    return advance_by_constant(advance(at, HEIGHT_AXIS, 2 * block), WIDTH_AXIS, 4 * pixel);
  }

  // Times the matrix's zeros, an infinite or NaN input spoils a whole block, in both channels of
  // its pair. One of the two may belong to another group, so such blocks are summed again.
  FN void repair(i32 block, i32 turn) const {
    NO_UNROLL for (i32 i = 0; i < 16; ++i) {
      (&own_sums(turn, i / 4).x)[i % 4] =
          sum_without_zeros(segment_.image, channel_ + i / 4 * 2 + i % 2, segment_.z,
                            y_ + 2 * block, x_ + i % 4 / 2 * 4);
    }
  }

  Segment segment_;
  idx channel_;
  idx y_;
  idx x_;
  i32 blocks_;  // in how many of the band's rows of blocks its first pixel exists
  ChannelOperands channel_operands_[8];
  FullOperands full_operands_[2];
};

EARLY_KERNEL {
  const Band band = locate_band();
  const i32 steps = band.blocks + OPEN_BLOCKS - 1;
  const bool multiplies = has_octet(band, subgroup_id());
  const Loader loader(band);
  Finisher finisher(band);
  await_earlier_launches();
  UNROLL for (i32 step = 0; step < STAGES - 1; ++step) {
    if (step < steps) loader.start(step, step);
    cp_async_commit();
  }
  const Fragments fragments =
      load_fragments(8 * (band.first_octet + (multiplies ? subgroup_id() : 0)));
  finisher.load_channels();
  Accumulators sums = {};
  i32 stage = 0;
  NO_UNROLL for (i32 step = 0;; ++step) {
    cp_async_wait<STAGES - 2>();
    workgroup_barrier();
    if (step + STAGES - 1 < steps)
      loader.start(step + STAGES - 1, (stage > 0 ? stage : STAGES) - 1);
    cp_async_commit();
    finisher.finish(step - OPEN_BLOCKS, ~step & 1);
    if (step == steps) break;
    finisher.load_operands(step + 1 - OPEN_BLOCKS);
    if (multiplies) add_step(sums, fragments, stage, step & 1);
    stage = stage + 1 < STAGES ? stage + 1 : 0;
  }
}
