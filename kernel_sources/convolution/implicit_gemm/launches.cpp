// From a lowering to its launches.
#include <string>
#include <utility>

#include "kernel_sources/convolution/implicit_gemm/lowering.hpp"

namespace tilewright::kernels::implicit_gemm {
namespace {

constexpr int kHelperThreads = 128;
constexpr int kIm2colTilePacks = 4 * kHelperThreads;

int64_t folded_taps(const Lowering& lowering) {
  return lowering.choice.folds_row ? lowering.conv.axes[2].filter : 1;
}

/// Defines the extents that follow from the channels and the filter alone.
class LayerExtents {
 public:
  LayerExtents(Launch& launch, const Lowering& lowering)
      : launch_(launch),
        are_constants_(lowering.binding == Binding::generic && lowering.knows_layer()) {}

  LayerExtents& extent(std::string_view name, int64_t value) {
    are_constants_ ? launch_.constant(name, value) : launch_.extent(name, value);
    return *this;
  }
  LayerExtents& extents(std::string_view name, std::span<const int64_t> values) {
    are_constants_ ? launch_.constants(name, values) : launch_.extents(name, values);
    return *this;
  }

 private:
  Launch& launch_;
  bool are_constants_;
};

/// A launch with what geometry.kernel reads.
Launch start(const std::string& file, const Lowering& lowering, const Geometry& geometry,
             const TermOrder& order) {
  Dims phases;
  for (const auto& axis : geometry.phases) phases.push_back(std::ssize(axis));
  const Dims box = lowering.patch ? lowering.patch->box : Dims{1, 1, 1};
  const int64_t segment =
      lowering.patch ? lowering.target.matrix_shape(lowering.conv.dtype()).value().m : 1;
  Launch launch =
      convolution_launch("convolution/implicit_gemm/" + file, lowering.conv, lowering.binding);
  launch.constant("TILE_K", order.tile_k)
      .constant("BOX_ROWS", box[1])
      .constant("BOX_COLUMNS", box[2])
      .constant("SEGMENT", segment)
      .constant("ONE_TAP_A_STEP", order.channel_block == order.tile_k)
      .constants("PHASES", phases)
      .extent("BATCH", geometry.batch)
      .extents("PIXELS", geometry.along_axes(&AxisPhase::outputs));
  LayerExtents(launch, lowering)
      .extent("GROUPS", geometry.groups)
      .extent("INPUT_CHANNELS", geometry.channels)
      .extent("OUTPUT_CHANNELS", lowering.conv.output_channels)
      .extent("CHANNEL_BLOCK", order.channel_block)
      .extent("PADDED_TERMS", order.padded_terms(geometry))
      .extent("HAS_PADDING_TERMS", order.has_padding_terms(geometry))
      .extents("PHASE_TAPS", geometry.table(&AxisPhase::taps));
  return launch;
}

Launch start(const std::string& file, const Lowering& lowering) {
  return start(file, lowering, lowering.geometry, lowering.order);
}

void define_windows(Launch& launch, const Lowering& lowering, const Geometry& geometry,
                    const InputView& input) {
  launch.address("INPUT", input.place)
      .extent("INPUT_GROUP_STRIDE", input.group_stride)
      .extents("INPUT_STRIDE", input.strides)
      .extents("INPUT_EXTENT", geometry.input_extents)
      .extents("PHASE_FIRST_INPUT", geometry.table(&AxisPhase::first_input));
  LayerExtents(launch, lowering)
      .extents("STRIDE", geometry.along_axes(&AxisPhase::stride))
      .extents("DILATION", geometry.along_axes(&AxisPhase::dilation));
}

void define_gather(Launch& launch, const Geometry& geometry, const TermOrder& order) {
  launch.constant("TAP_RUN", order.run)
      .extents("IS_PADDED",
               Dims{geometry.is_padded(0), geometry.is_padded(1), geometry.is_padded(2)});
}

void define_patch(Launch& launch, const Lowering& lowering, const gemm::Gemm& gemm) {
  const Patch& patch = lowering.patch.value();
  launch.constant("INPUT_VECTOR", gemm.a.vector)
      .constant("WEIGHT_VECTOR", gemm.b.vector)
      .constant("INPUT_LANES_ALONG_LINES", lowering.input.has_channels_innermost())
      .constant("FOLDED_TAPS", folded_taps(lowering))
      .constants("STEP_TAPS", patch.step_taps)
      .constants("PATCH_UNIT", patch.unit)
      .constants("PIXEL_STEP", patch.pixel_step)
      .constants("TAP_STEP", patch.tap_step);
}

void define_output(Launch& launch, const Lowering& lowering) {
  launch.extents("OUTPUT_EXTENT", lowering.conv.along_axes(&ConvolutionAxis::output))
      .extents("OUTPUT_STEP", lowering.geometry.along_axes(&AxisPhase::output_step));
}

/// Writes out the terms of every pixel, and returns where they are.
Place add_im2col(Plan& plan, const Lowering& lowering, const Geometry& geometry,
                 const TermOrder& order) {
  const DType dtype = lowering.conv.dtype();
  const InputView input = InputView::of(lowering.conv);
  const int64_t terms = order.padded_terms(geometry);
  const int tile_m = kIm2colTilePacks / (order.tile_k / pack_of(dtype));
  const gemm::OperandTile tile =
      gathered_tile(lowering, input, order, tile_m, kHelperThreads, false);
  const Place columns =
      plan.add_scratch(geometry.gemms() * geometry.all_pixels() * terms * size_of(dtype));

  Launch launch = start("im2col.kernel", lowering, geometry, order);
  launch
      .grid(geometry.gemms() * ceil_div(geometry.all_pixels(), tile_m) * (terms / order.tile_k),
            kHelperThreads)
      .constant("TILE_M", tile_m)
      .constant("SHARED_PACKS", tile.packs)
      .constant("READS_COLUMNS", 0)
      .constant("HAS_TAP_TABLE", 0)
      .address("COLUMNS", columns);
  gemm::define_a_loader(launch, tile);
  define_windows(launch, lowering, geometry, input);
  define_gather(launch, geometry, order);
  plan.launches.push_back(launch);
  return columns;
}

Place add_input(Plan& plan, const Lowering& lowering) {
  if (lowering.source == Source::im2col) {
    return add_im2col(plan, lowering, lowering.geometry, lowering.order);
  }
  if (lowering.source != Source::repacked) return lowering.input.place;
  const int pack = pack_of(lowering.conv.dtype());
  const auto tile_k =
      static_cast<int>(core::power_of_two_factor(lowering.repacked_line(), 8 * pack));
  return add_im2col(plan, lowering, Geometry::identity(lowering.conv), {tile_k, tile_k, pack});
}

void define_weight_strides(Launch& launch, const Lowering& lowering, const WeightStrides& strides) {
  LayerExtents(launch, lowering)
      .extent("WEIGHT_GROUP_STRIDE", strides.group)
      .extent("WEIGHT_OUTPUT_STRIDE", strides.output_channel)
      .extent("WEIGHT_INPUT_STRIDE", strides.input_channel)
      .extents("TAP_STRIDE", strides.taps);
}

Place add_packing(Plan& plan, const Lowering& lowering) {
  const Convolution& conv = lowering.conv;
  const Geometry& geometry = lowering.geometry;
  const int64_t elements =
      geometry.gemms() * conv.output_channels * lowering.order.padded_terms(geometry);
  const Place packed = plan.add_packed(elements * size_of(conv.dtype()));

  Launch launch = start("pack_weights.kernel", lowering);
  launch.grid(ceil_div(elements / pack_of(conv.dtype()), kHelperThreads), kHelperThreads)
      .constant("FOLDED_TAPS", folded_taps(lowering))
      .address("WEIGHT", lowering.weight)
      .address("PACKED", packed);
  LayerExtents(launch, lowering)
      .extents("TAP_STEP", geometry.along_axes(&AxisPhase::tap_step))
      .extents("PHASE_FIRST_TAP", geometry.table(&AxisPhase::first_tap));
  define_weight_strides(launch, lowering, conv.weight_strides());
  plan.packing.push_back(launch);
  return packed;
}

/// A block is the channels of one step.
void define_patch_weights(Launch& launch, Plan& plan, const Lowering& lowering) {
  const Geometry& geometry = lowering.geometry;
  const int64_t block = lowering.choice.tile.k;
  if (lowering.choice.packs_weights) {
    const Dims taps = geometry.along_axes(&AxisPhase::taps);
    const int64_t line = lowering.order.padded_terms(geometry);
    launch.address("WEIGHT", add_packing(plan, lowering));
    LayerExtents(launch, lowering)
        .extent("WEIGHT_START", 0)
        .extent("WEIGHT_BLOCK_STRIDE", taps.product() * block);
    define_weight_strides(launch, lowering,
                          {lowering.conv.output_channels * line,
                           line,
                           1,
                           {taps[1] * taps[2] * block, taps[2] * block, block}});
    return;
  }
  WeightStrides strides = lowering.conv.weight_strides();
  int64_t first = 0;
  for (int axis = 0; axis < 3; ++axis) {
    first += geometry.phases[axis][0].first_tap * strides.taps[axis];
    strides.taps[axis] *= geometry.phases[axis][0].tap_step;
  }
  launch.address("WEIGHT", lowering.weight);
  LayerExtents(launch, lowering)
      .extent("WEIGHT_START", first)
      .extent("WEIGHT_BLOCK_STRIDE", block * strides.input_channel);
  define_weight_strides(launch, lowering, strides);
}

void define_weights(Launch& launch, Plan& plan, const Lowering& lowering) {
  const Convolution& conv = lowering.conv;
  const bool packs = lowering.choice.packs_weights;
  const int64_t padded = lowering.order.padded_terms(lowering.geometry);
  launch.address("WEIGHT", packs ? add_packing(plan, lowering) : lowering.weight);
  LayerExtents layer(launch, lowering);
  layer.extent("WEIGHT_LINE_STRIDE", packs ? padded : conv.weight.strides[0]);
  if (lowering.source == Source::unstaged) return;
  layer.extent("WEIGHT_TERMS", packs ? padded : conv.input_channels * conv.taps());
}

Launch unstaged_launch(Plan& plan, const Lowering& lowering) {
  Launch launch = start("unstaged.kernel", lowering);
  launch.address("INPUT", lowering.input.place).extents("INPUT_STRIDE", lowering.input.strides);
  define_weights(launch, plan, lowering);
  return launch;
}

Launch patch_launch(Plan& plan, const Lowering& lowering, const gemm::Gemm& gemm) {
  const Geometry in_steps = lowering.patch.value().in_steps(lowering.geometry);
  Launch launch = start("patch.kernel", lowering, in_steps, lowering.order);
  launch.constant("SKIPPING_AXES", lowering.skipping_axes());
  define_windows(launch, lowering, lowering.geometry, lowering.input);
  define_patch(launch, lowering, gemm);
  define_patch_weights(launch, plan, lowering);
  return launch;
}

const char* gather_kernel(Engine engine) {
  if (engine == Engine::pipelined) return "pipelined.cu";
  return engine == Engine::matrix ? "matrix.kernel" : "registers.kernel";
}

Launch gather_launch(Plan& plan, const Lowering& lowering) {
  InputView input = lowering.input;
  input.place = add_input(plan, lowering);
  Launch launch = start(gather_kernel(lowering.engine), lowering);
  launch.constant("READS_COLUMNS", lowering.form == InputForm::columns)
      .constant("HAS_TAP_TABLE", lowering.has_tap_table())
      .constant("SKIPPING_AXES", lowering.skipping_axes());
  define_windows(launch, lowering, lowering.geometry, input);
  define_gather(launch, lowering.geometry, lowering.order);
  define_weights(launch, plan, lowering);
  return launch;
}

}  // namespace

Plan Lowering::plan(Plan result) const {
  const gemm::Gemm gemm = as_gemm();
  Launch main = source == Source::unstaged ? unstaged_launch(result, *this)
                : patch                    ? patch_launch(result, *this, gemm)
                                           : gather_launch(result, *this);
  Launch add_splits = start("add_splits.kernel", *this);
  define_output(main, *this);
  define_output(add_splits, *this);
  gemm.add_launches(result, std::move(main), std::move(add_splits));
  return result;
}

}  // namespace tilewright::kernels::implicit_gemm
