// From a product to its launches.
#include <algorithm>

#include "kernel_sources/convolution/gemm/product.hpp"

namespace tilewright::kernels::gemm {
namespace {

constexpr int kHelperThreads = 128;
constexpr int kIm2colTilePacks = 4 * kHelperThreads;

core::MatrixShape matrix_shape(const Product& product) {
  return product.target.matrix_shape(product.conv.dtype()).value();
}

int64_t folded_taps(const Product& product) {
  return product.choice.folds_row ? product.conv.axes[2].filter : 1;
}

/// A launch with what geometry.kernel reads.
Launch start(std::string_view path, const Product& product, const Geometry& geometry,
             const TermOrder& order) {
  Dims phases;
  for (const auto& axis : geometry.phases) phases.push_back(std::ssize(axis));
  const Dims box = product.patch ? product.patch->box : Dims{1, 1, 1};
  Launch launch = convolution_launch(path, product.conv, product.binding);
  launch.constant("TILE_K", order.tile_k)
      .constant("BOX_ROWS", box[1])
      .constant("BOX_COLUMNS", box[2])
      .constant("SEGMENT", product.patch ? matrix_shape(product).m : 1)
      .constant("ONE_TAP_A_STEP", order.channel_block == order.tile_k)
      .constants("PHASES", phases)
      .extent("BATCH", geometry.batch)
      .extent("GROUPS", geometry.groups)
      .extent("INPUT_CHANNELS", geometry.channels)
      .extent("OUTPUT_CHANNELS", product.conv.output_channels)
      .extent("CHANNEL_BLOCK", order.channel_block)
      .extent("PADDED_TERMS", order.padded_terms(geometry))
      .extent("HAS_PADDING_TERMS", order.has_padding_terms(geometry))
      .extents("PIXELS", geometry.along_axes(&AxisPhase::outputs))
      .extents("PHASE_TAPS", geometry.table(&AxisPhase::taps));
  return launch;
}

Launch start(std::string_view path, const Product& product) {
  return start(path, product, product.geometry, product.order);
}

/// How input_tile.kernel moves a tile: its threads stand in lines of `threads_across`.
struct InputLoader {
  InputForm form;
  int tile_m;
  int vector;
  bool lanes_along_lines;
  int threads_across;
};

/// `same_terms_for_all` gives each thread whole lines.
InputLoader gather_loader(const Product& product, const InputView& input, const TermOrder& order,
                          int tile_m, int threads, bool same_terms_for_all) {
  const int vector = std::min(input.channel_vector, order.run);
  if (input.has_channels_innermost() && order.run > 1) {
    return {InputForm::gathered, tile_m, vector, true,
            order.tile_k / pack_of(product.conv.dtype())};
  }
  // Where each term has a tap of its own, a thread finds it once for as many pixels as it can.
  const int k_packs = order.tile_k / pack_of(product.conv.dtype());
  const int lines = order.run == 1 && !same_terms_for_all
                        ? std::max(product.target.subgroup_size, threads / k_packs)
                        : tile_m;
  return {InputForm::gathered, tile_m, vector, false, threads / std::min({lines, tile_m, threads})};
}

InputLoader main_loader(const Product& product) {
  const Tile& tile = product.choice.tile;
  if (product.form == InputForm::gathered) {
    return gather_loader(product, product.input, product.order, tile.m, product.threads(),
                         product.unrolls_steps());
  }
  const int line = product.form == InputForm::planes ? tile.m : tile.k;
  return {product.form, tile.m, product.input_vector, true,
          std::min(product.threads(), line / pack_of(product.conv.dtype()))};
}

void define_windows(Launch& launch, const Geometry& geometry, const InputView& input) {
  launch.extent("INPUT_GROUP_STRIDE", input.group_stride)
      .extents("INPUT_STRIDE", input.strides)
      .extents("INPUT_EXTENT", geometry.input_extents)
      .extents("STRIDE", geometry.along_axes(&AxisPhase::stride))
      .extents("DILATION", geometry.along_axes(&AxisPhase::dilation))
      .extents("PHASE_FIRST_INPUT", geometry.table(&AxisPhase::first_input));
}

void define_input(Launch& launch, const InputLoader& loader, const Geometry& geometry,
                  const InputView& input, const TermOrder& order) {
  launch.constant("TILE_M", loader.tile_m)
      .constant("INPUT_FORM", static_cast<int>(loader.form))
      .constant("INPUT_IS_PLANES", loader.form == InputForm::planes)
      .constant("INPUT_VECTOR", loader.vector)
      .constant("INPUT_LANES_ALONG_LINES", loader.lanes_along_lines)
      .constant("INPUT_THREADS_ACROSS", loader.threads_across)
      .address("INPUT", input.place);
  if (loader.form == InputForm::columns) return;
  launch.constant("RUN", order.run)
      .extents("IS_PADDED",
               Dims{geometry.is_padded(0), geometry.is_padded(1), geometry.is_padded(2)});
  define_windows(launch, geometry, input);
}

void define_patch_input(Launch& launch, const Product& product) {
  const Patch& patch = product.patch.value();
  launch.constant("TILE_M", product.choice.tile.m)
      .constant("INPUT_VECTOR", product.input_vector)
      .constant("INPUT_LANES_ALONG_LINES", product.input.has_channels_innermost())
      .constant("FOLDED_TAPS", folded_taps(product))
      .constants("STEP_TAPS", patch.step_taps)
      .constants("PATCH_UNIT", patch.unit)
      .constants("PIXEL_STEP", patch.pixel_step)
      .constants("TAP_STEP", patch.tap_step)
      .address("INPUT", product.input.place);
  define_windows(launch, product.geometry, product.input);
}

void define_results(Launch& launch, const Product& product, const std::optional<Place>& partials) {
  launch.constant("CHANNELS_INNERMOST", product.channels_innermost)
      .constant("OUTPUT_VECTOR", product.output_vector)
      .constant("IS_SPLIT", partials.has_value())
      .extents("OUTPUT_EXTENT", product.conv.along_axes(&ConvolutionAxis::output))
      .extents("OUTPUT_STEP", product.geometry.along_axes(&AxisPhase::output_step));
  if (partials) {
    launch.address("PARTIALS", *partials).constant("SPLITS", product.choice.splits);
  } else {
    launch.constant("SPLITS", 1);
  }
  define_epilogue(launch, product.conv);
}

/// Writes out the terms of every pixel, and returns where they are.
Place add_im2col(Plan& plan, const Product& product, const Geometry& geometry,
                 const TermOrder& order) {
  const DType dtype = product.conv.dtype();
  const InputView input = InputView::of(product.conv);
  const int64_t terms = order.padded_terms(geometry);
  const int k_packs = order.tile_k / pack_of(dtype);
  const int tile_m = kIm2colTilePacks / k_packs;
  const Place columns =
      plan.add_scratch(geometry.slices() * geometry.all_pixels() * terms * size_of(dtype));

  Launch launch = start("convolution/gemm/im2col.kernel", product, geometry, order);
  launch
      .grid(geometry.slices() * ceil_div(geometry.all_pixels(), tile_m) * (terms / order.tile_k),
            kHelperThreads)
      .constant("SHARED_PACKS", tile_m * (k_packs | 1))
      .constant("IS_PIPELINED", 0)
      .constant("HAS_TAP_TABLE", 0)
      .address("COLUMNS", columns);
  define_input(launch, gather_loader(product, input, order, tile_m, kHelperThreads, false),
               geometry, input, order);
  plan.launches.push_back(launch);
  return columns;
}

Place add_input(Plan& plan, const Product& product) {
  if (product.source == Source::im2col) {
    return add_im2col(plan, product, product.geometry, product.order);
  }
  if (product.source != Source::repacked) return product.input.place;
  const int pack = pack_of(product.conv.dtype());
  const auto tile_k =
      static_cast<int>(core::power_of_two_factor(product.repacked_line(), 8 * pack));
  return add_im2col(plan, product, Geometry::identity(product.conv), {tile_k, tile_k, pack});
}

void define_weight_strides(Launch& launch, const WeightStrides& strides) {
  launch.extent("WEIGHT_GROUP_STRIDE", strides.group)
      .extent("WEIGHT_OUTPUT_STRIDE", strides.output_channel)
      .extent("WEIGHT_INPUT_STRIDE", strides.input_channel)
      .extents("TAP_STRIDE", strides.taps);
}

Place add_packing(Plan& plan, const Product& product) {
  const Convolution& conv = product.conv;
  const Geometry& geometry = product.geometry;
  const int64_t elements =
      geometry.slices() * conv.output_channels * product.order.padded_terms(geometry);
  const Place packed = plan.add_packed(elements * size_of(conv.dtype()));

  Launch launch = start("convolution/gemm/pack_weights.kernel", product);
  launch.grid(ceil_div(elements / pack_of(conv.dtype()), kHelperThreads), kHelperThreads)
      .constant("FOLDED_TAPS", folded_taps(product))
      .address("WEIGHT", conv.weight)
      .address("PACKED", packed)
      .extents("TAP_STEP", geometry.along_axes(&AxisPhase::tap_step))
      .extents("PHASE_FIRST_TAP", geometry.table(&AxisPhase::first_tap));
  define_weight_strides(launch, conv.weight_strides());
  plan.packing.push_back(launch);
  return packed;
}

/// A block is the channels of one step.
void define_patch_weights(Launch& launch, Plan& plan, const Product& product) {
  const Geometry& geometry = product.geometry;
  const int64_t block = product.choice.tile.k;
  launch.constant("WEIGHT_VECTOR", product.weight_vector);
  if (product.choice.packs_weights) {
    const Dims taps = geometry.along_axes(&AxisPhase::taps);
    const int64_t line = product.order.padded_terms(geometry);
    launch.address("WEIGHT", add_packing(plan, product))
        .extent("WEIGHT_START", 0)
        .extent("WEIGHT_BLOCK_STRIDE", taps.product() * block);
    define_weight_strides(launch, {product.conv.output_channels * line,
                                   line,
                                   1,
                                   {taps[1] * taps[2] * block, taps[2] * block, block}});
    return;
  }
  WeightStrides strides = product.conv.weight_strides();
  int64_t first = 0;
  for (int axis = 0; axis < 3; ++axis) {
    first += geometry.phases[axis][0].first_tap * strides.taps[axis];
    strides.taps[axis] *= geometry.phases[axis][0].tap_step;
  }
  launch.address("WEIGHT", product.conv.weight)
      .extent("WEIGHT_START", first)
      .extent("WEIGHT_BLOCK_STRIDE", block * strides.input_channel);
  define_weight_strides(launch, strides);
}

void define_weights(Launch& launch, Plan& plan, const Product& product) {
  const Convolution& conv = product.conv;
  const bool packs = product.choice.packs_weights;
  const int64_t padded = product.order.padded_terms(product.geometry);
  launch.constant("WEIGHT_VECTOR", product.weight_vector)
      .address("WEIGHT", packs ? add_packing(plan, product) : Place(conv.weight))
      .extent("WEIGHT_TERMS", packs ? padded : conv.input_channels * conv.taps())
      .extent("WEIGHT_LINE_STRIDE", packs ? padded : conv.weight.strides[0]);
}

std::string_view main_kernel(const Product& product) {
  if (product.source == Source::unstaged) return "convolution/gemm/unstaged.kernel";
  if (product.source == Source::patch) return "convolution/gemm/patch.kernel";
  if (product.engine == Engine::pipelined) return "convolution/gemm/pipelined.cu";
  return product.engine == Engine::matrix ? "convolution/gemm/matrix.kernel"
                                          : "convolution/gemm/registers.kernel";
}

}  // namespace

Plan Product::plan() const {
  Plan result;
  const Tile& tile = choice.tile;
  const int64_t sums = geometry.slices() * geometry.all_pixels() * conv.output_channels;
  std::optional<Place> partials;
  if (choice.splits > 1) partials = result.add_scratch(choice.splits * sums * size_of(DType::f32));
  InputView left = input;
  left.place = add_input(result, *this);

  Launch launch =
      start(main_kernel(*this), *this, patch ? patch->in_steps(geometry) : geometry, order);
  if (uses_matrix_units())
    launch.matrix(matrix_shape(*this)).constant("STRIP_TILES", strip_tiles());
  if (engine == Engine::pipelined) launch.dynamic_shared(static_cast<int>(shared_bytes()));
  launch.grid(tiles() * choice.splits, threads())
      .constant("TILE_N", tile.n)
      .constant("PARTS_M", tile.parts_m)
      .constant("PARTS_N", tile.parts_n)
      .constant("BUFFERS", tile.buffers)
      .constant("IS_PIPELINED", engine == Engine::pipelined)
      .constant("SHARED_PACKS", shared_packs())
      .constant("HAS_TAP_TABLE", has_tap_table())
      .constant("JOINS_SPLITS", joins_splits())
      .constant("SKIPPING_AXES", skipping_axes())
      .constant("UNROLLED_STEPS", unrolls_steps() ? steps() : 0);
  if (patch) {
    define_patch_input(launch, *this);
    define_patch_weights(launch, result, *this);
  } else {
    define_input(launch, main_loader(*this), geometry, left, order);
    define_weights(launch, result, *this);
  }
  define_results(launch, *this, partials);
  if (joins_splits()) {
    launch.address("TICKETS", result.add_counters(tiles())).extent("TILES", tiles());
  }
  result.launches.push_back(launch);

  if (partials && !joins_splits()) {
    Launch second = start("convolution/gemm/add_splits.kernel", *this);
    second.grid(ceil_div(sums / output_vector, kHelperThreads), kHelperThreads);
    define_results(second, *this, partials);
    result.launches.push_back(second);
  }
  return result;
}

}  // namespace tilewright::kernels::gemm
