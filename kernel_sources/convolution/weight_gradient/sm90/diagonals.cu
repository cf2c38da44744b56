// The weight gradient of a planar depthwise layer on wgmma. For each row of taps, a workgroup
// multiplies every column of one channel's grad_output by every column of its input:
//
//   products[x, u] = sum over images and y of grad_output[y, x] * input[y + the taps' row, u]
//
// A tap's sum is then one diagonal of those. Few of the products are wanted, yet wgmma is so much
// faster than multiply-adds that it pays for all but the narrowest filters.
//
// A line in shared memory is 64 columns of a row, and a wgmma takes eight rows of each of two
// images. Its panels are neighbouring rows of taps, which overlap there. Wider images are cut into
// *strips*, which share their diagonals, and so are just more terms.
//
// Parameters
//   constant  BOX_ROWS       of grad_output in a stage
//   constant  STRIP          the columns of grad_output that count, of the 64 that are loaded
//   constant  FIRST_COLUMN   of the input, from that of its strip
//   extent    BOXES(i)       the strips, the boxes down an image, and the pairs of images
//   constant  ROW_STEP       the dilation along the height
//   extent    COLUMN_STEP    that along the width
//   extent    PAD(i)         before the height and the width
//   constant  STAGE_COUNT    the pipeline's depth
//   require   BOX_ROWS % 8 == 0 && STRIP <= 64 && FIRST_COLUMN % 8 == 0 && WGMMA_N % 64 == 0
#include "convolution/weight_gradient/sm90/stages.cu"
#include "convolution/weight_gradient/sums.kernel"

CONST i32 PANELS = WGMMA_N / 64;
CONST i32 TILE_TAP_ROWS = CONSUMER_WARPS / 4 * PANELS;
CONST i32 LINE_BYTES = 128;
CONST i32 A_IMAGE_BYTES = BOX_ROWS * LINE_BYTES;
CONST i32 B_IMAGE_BYTES = (BOX_ROWS + (TILE_TAP_ROWS - 1) * ROW_STEP) * LINE_BYTES;
CONST i32 LOADED_BYTES = 2 * (A_IMAGE_BYTES + B_IMAGE_BYTES);
CONST i32 PITCH = 72;  // of the products, so that a warp's stores spread over the banks

using Stages = Pipeline<STAGE_COUNT, CEIL_DIV(LOADED_BYTES, 1024) * 1024>;

// The workgroups of a channel are neighbours, so that their loads meet in L2.
struct Tile {
  idx first_tap_row, channel, split, first_box, end_box;

  FN Tile() {
    split = workgroup_id();
    first_tap_row = take_coordinate(split, CEIL_DIV(FILTER(1), TILE_TAP_ROWS)) * TILE_TAP_ROWS;
    channel = take_coordinate(split, ALL_OUTPUT_CHANNELS);
    first_box = first_of_split(BOXES(0) * BOXES(1) * BOXES(2), split);
    end_box = first_of_split(BOXES(0) * BOXES(1) * BOXES(2), split + 1);
  }
};

FN void produce(const Tile& tile, Stages stages) {
  NO_UNROLL for (idx box = tile.first_box; box < tile.end_box; ++box) {
    idx pair = box;
    const i32 x = take_coordinate(pair, BOXES(0)) * STRIP;
    const i32 y = take_coordinate(pair, BOXES(1)) * BOX_ROWS;
    stages.wait_empty();
    mbarrier_arrive_expect_tx(stages.full(), LOADED_BYTES);
    tma_load(stages.address(), stages.full(), argument_address(GRADIENT_MAP), x, y, 0, tile.channel,
             2 * pair);
    tma_load(stages.address() + 2 * A_IMAGE_BYTES, stages.full(), argument_address(INPUT_MAP),
             x + FIRST_COLUMN, y + tile.first_tap_row * ROW_STEP - PAD(0), 0,
             quotient(tile.channel, OUTPUT_CHANNELS), 2 * pair);
    stages.advance();
  }
}

FN void multiply_box(Accumulators& accumulators, u32 stage, i32 warpgroup) {
  CONST i32 PANEL_STEP = ROW_STEP * LINE_BYTES;
  const u32 b_start = stage + 2 * A_IMAGE_BYTES + warpgroup * PANELS * PANEL_STEP;
  const u64 a = with_octet_step(wgmma_descriptor(stage, LINE_BYTES), LINE_BYTES, A_IMAGE_BYTES);
  const u64 b =
      with_octet_step(wgmma_descriptor(b_start, LINE_BYTES, PANEL_STEP), LINE_BYTES, B_IMAGE_BYTES);
  UNROLL for (i32 row = 0; row < BOX_ROWS; row += 8)
    wgmma(accumulators, a + row * LINE_BYTES / 16, b + row * LINE_BYTES / 16);
}

// As [row of taps][x][u]. A lane has two rows, and two neighbouring columns of every eight.
FN void store_products(f32* products, const Accumulators& accumulators, i32 warp) {
  f32* first = products + (warp / 4 * PANELS * 64 + warp % 4 * 16 + lane_id() / 4) * PITCH +
               lane_id() % 4 * 2;
  UNROLL for (i32 i = 0; i < WGMMA_N / 2; i += 2) {
    f32* pair = first + (i / 32 * 64 + i / 2 % 2 * 8) * PITCH + i / 4 % 8 * 8;
    *reinterpret_cast<float2*>(pair) = {accumulators[i], accumulators[i + 1]};
  }
}

FN void add_diagonals(const Tile& tile, const f32* products) {
  for (idx i = thread_id(); i < TILE_TAP_ROWS * FILTER(2); i += WORKGROUP_SIZE) {
    idx row = i;
    const idx column = take_coordinate(row, FILTER(2));
    const idx first_u = column * COLUMN_STEP - PAD(1) - FIRST_COLUMN;
    f32 sum = 0.0f;
    UNROLL for (i32 x = 0; x < STRIP; ++x) {
      if (in_range(first_u + x, 64)) sum += products[(row * 64 + x) * PITCH + first_u + x];
    }
    row += tile.first_tap_row;
    if (row < FILTER(1)) store_sum(tile.split, tile.channel, row * FILTER(2) + column, 0, sum);
  }
}

EARLY_KERNEL {
  const i32 warp = uniform_warp();
  const Tile tile;
  const Stages stages = start_stages<Stages>(warp);
  Accumulators accumulators = {};
  if (warp < CONSUMER_WARPS) {
    consume(stages, tile.end_box - tile.first_box, accumulators,
            [&](u32 stage) { multiply_box(accumulators, stage, warp / 4); });
  } else {
    if (elect_one()) produce(tile, stages);
    __syncwarp();
  }

  // The products take the stages' place.
  f32* products = reinterpret_cast<f32*>(dynamic_shared + -shared_address(dynamic_shared) % 1024);
  workgroup_barrier();
  if (warp < CONSUMER_WARPS) store_products(products, accumulators, warp);
  workgroup_barrier();
  add_diagonals(tile, products);
}
