#include "kernel_sources/convolution/implicit_gemm/lowering.hpp"

#include <algorithm>

#include "kernel_sources/gemm/portable/cost.hpp"

namespace tilewright::kernels::implicit_gemm {
namespace {

constexpr int kMostUnrolledTerms = 192;
constexpr int kMostGenericRuns = 32;
/// A pixel has a bit for each of them and for a pack more, in 64 bits.
constexpr int kMostTabulatedTaps = 56;
/// Of matrix tiles, by one subgroup in a patch's step. They are all unrolled.
constexpr int64_t kMostStepMultiplies = 160;
constexpr AxisRange kChannelAxis{1, 1};
constexpr AxisRange kPixelAxes{2, 4};

int64_t line_of(const Convolution& conv) {
  return round_up(conv.input_channels, pack_of(conv.dtype()));
}

InputView view_of(const Convolution& conv, Source source) {
  if (source != Source::repacked) return InputView::of(conv);
  return InputView::repacked(conv, conv.input, line_of(conv));
}

TermOrder order_of(const Convolution& conv, Source source, const Choice& choice) {
  if (source == Source::patch) return {choice.tile.k, choice.tile.k, pack_of(conv.dtype())};
  if (!choice.packs_weights) return TermOrder::of_weight(conv, choice.tile.k).value();
  return TermOrder::of_input(Geometry::of(conv), view_of(conv, source), conv.dtype(),
                             choice.tile.k);
}

// A kernel that divides by arguments to find each tap is given few to find in a step.
Choice as_bound(const Convolution& conv, Source source, Choice choice, bool knows_layer) {
  if (knows_layer) return choice;
  choice.tile.k = std::min(choice.tile.k, kMostGenericRuns * order_of(conv, source, choice).run);
  return choice;
}

Geometry geometry_of(const Convolution& conv, const Choice& choice, Source source) {
  Geometry geometry = Geometry::of(conv);
  if (source != Source::patch) return geometry;
  AxisPhase& height = geometry.phases[1][0];
  AxisPhase& width = geometry.phases[2][0];
  height.outputs = round_up(height.outputs, choice.box_rows);
  width.outputs = round_up(width.outputs, choice.tile.m / choice.box_rows);
  return choice.folds_row ? geometry.folded() : geometry;
}

std::optional<Patch> patch_of(const Geometry& geometry, const Choice& choice, Source source) {
  if (source != Source::patch) return std::nullopt;
  return Patch(geometry, choice.box_rows, choice.tile.m / choice.box_rows, choice.tap_rows);
}

// A generic kernel serves every length, so it cannot count on pixels coming in whole vectors. But
// cp.async has no other way to load them.
InputForm form_of(const Lowering& lowering) {
  if (lowering.source == Source::im2col) return InputForm::columns;
  if (lowering.source == Source::unstaged) {
    return lowering.input.has_channels_innermost() ? InputForm::gathered : InputForm::planes;
  }
  const bool has_wide_planes =
      lowering.source == Source::pointwise && lowering.engine != Engine::registers &&
      (lowering.binding == Binding::specialized || lowering.engine == Engine::pipelined) &&
      pixel_vector(lowering.conv.input) > 1;
  return has_wide_planes ? InputForm::planes : InputForm::gathered;
}

gemm::OperandTile patch_tile(const Lowering& lowering, const Patch& patch) {
  const Tile& tile = lowering.choice.tile;
  const DType dtype = lowering.conv.dtype();
  const int vector = lowering.choice.folds_row ? 1 : lowering.input.channel_vector;
  gemm::OperandTile result(dtype, patch.lines(), tile.k, true, vector);
  // A subgroup reads each row of the patch once, for all the rows of the filter.
  const int64_t segment = lowering.target.matrix_shape(dtype).value().m;
  const int64_t own_rows = std::min(tile.m / tile.parts_m / segment, patch.box[1]);
  const int64_t read_rows = std::min(patch.rows(own_rows), own_rows * patch.step_taps[1]);
  result.matrix_reads = tile.m / own_rows * read_rows * patch.step_taps[2] * tile.k;
  return result;
}

gemm::OperandTile input_tile(const Lowering& lowering) {
  if (lowering.patch) return patch_tile(lowering, *lowering.patch);
  const Tile& tile = lowering.choice.tile;
  const DType dtype = lowering.conv.dtype();
  const gemm::OperandTile columns(dtype, tile.m, tile.k, true, pack_of(dtype));
  if (lowering.form == InputForm::columns) return columns;

  const gemm::OperandTile planes(dtype, tile.m, tile.k, false, pixel_vector(lowering.conv.input));
  gemm::OperandTile result = planes;
  if (lowering.form == InputForm::gathered) {
    const bool is_unrolled = lowering.unrolls_steps();
    result = gathered_tile(lowering, lowering.input, lowering.order, tile.m, lowering.threads(),
                           is_unrolled);
    if (!is_unrolled) result.address_run = lowering.has_tap_table() ? 4 : lowering.order.run;
  }
  // Room for either form, so that a configuration fits under either binding.
  if (lowering.source == Source::pointwise) result.packs = std::max(columns.packs, planes.packs);
  return result;
}

int weight_vector(const Lowering& lowering) {
  const Convolution& conv = lowering.conv;
  if (lowering.choice.packs_weights) return pack_of(conv.dtype());
  if (!lowering.patch) return term_vector(conv);
  return conv.backward ? 1 : channel_vector(conv.weight, conv.input_channels);
}

int64_t step_taps(const Lowering& lowering) { return lowering.patch ? lowering.patch->taps() : 1; }

gemm::OperandTile weight_tile(const Lowering& lowering) {
  const Tile& tile = lowering.choice.tile;
  gemm::OperandTile result(lowering.conv.dtype(), tile.n, step_taps(lowering) * tile.k, true,
                           weight_vector(lowering));
  if (lowering.patch && result.vector == 1) result.address_run = 1;
  return result;
}

bool has_channels_innermost(const Convolution& conv) { return conv.output.strides[1] == 1; }

// A run may not leave its group, or its row of a box.
int output_run(const Lowering& lowering) {
  const Convolution& conv = lowering.conv;
  if (lowering.engine == Engine::registers) return 1;
  if (has_channels_innermost(conv)) {
    return static_cast<int>(
        core::power_of_two_factor(conv.output_channels, conv.epilogue.longest_run(kChannelAxis)));
  }
  if (!conv.has_one_phase() || lowering.binding == Binding::generic) return 1;
  const int run = conv.epilogue.longest_run(kPixelAxes);
  if (!lowering.patch) return run;
  return static_cast<int>(core::power_of_two_factor(conv.axes[2].output, run));
}

/// The elements of a matrix of all terms, with that many rows in each GEMM.
double term_matrix(const Lowering& lowering, int64_t rows) {
  return static_cast<double>(lowering.order.padded_terms(lowering.geometry)) *
         static_cast<double>(lowering.geometry.gemms()) * static_cast<double>(rows);
}

double packed_elements(const Lowering& lowering) {
  return lowering.choice.packs_weights ? term_matrix(lowering, lowering.conv.output_channels) : 0;
}

double copied_input_elements(const Lowering& lowering) {
  if (lowering.source == Source::repacked) {
    return static_cast<double>(lowering.conv.groups) *
           static_cast<double>(lowering.input.group_stride);
  }
  if (lowering.source != Source::im2col) return 0;
  return term_matrix(lowering, lowering.geometry.all_pixels());
}

bool can_take_its_patch(const Lowering& lowering) {
  const Tile& tile = lowering.choice.tile;
  const core::MatrixShape shape = lowering.target.matrix_shape(lowering.conv.dtype()).value();
  const int64_t multiplies = step_taps(lowering) * (tile.m / tile.parts_m / shape.m) *
                             (tile.n / tile.parts_n / shape.n) * (tile.k / shape.k);
  return multiplies <= kMostStepMultiplies &&
         !padding_overflows(lowering.conv, lowering.geometry, lowering.input);
}

}  // namespace

Choice Choice::from(const Config& config, Source source) {
  Choice choice{Tile::from(config), config["splits"], config["pack"] != 0};
  if (source == Source::patch) {
    choice.box_rows = config["rows"];
    choice.tap_rows = config["tap_rows"];
    choice.folds_row = config["fold"] != 0;
  }
  return choice;
}

Config Choice::config(Source source) const {
  Config config = tile.config();
  config.set("splits", splits);
  config.set("pack", packs_weights);
  if (source == Source::patch) {
    config.set("rows", box_rows);
    config.set("tap_rows", tap_rows);
    config.set("fold", folds_row);
  }
  return config;
}

Lowering::Lowering(const Convolution& conv, const Target& target, Source source, Engine engine,
                   const Choice& choice, Binding binding)
    : conv(conv),
      target(target),
      source(source),
      engine(engine),
      binding(binding),
      choice(as_bound(conv, source, choice, knows_layer())),
      geometry(geometry_of(conv, choice, source)),
      patch(patch_of(geometry, choice, source)),
      input(view_of(conv, source)),
      weight(conv.weight),
      order(order_of(conv, source, this->choice)),
      form(form_of(*this)) {}

bool Lowering::knows_layer() const {
  return binding == Binding::specialized ||
         (!is_universal(source, engine) && !has_wide_indices(conv));
}

bool Lowering::has_tap_table() const {
  return knows_layer() && form == InputForm::gathered && order.channel_block == 1 &&
         conv.has_one_phase() && conv.taps() <= kMostTabulatedTaps && !unrolls_steps() &&
         !has_wide_indices(conv);
}

bool Lowering::unrolls_steps() const {
  return binding == Binding::specialized && form == InputForm::gathered && order.run == 1 &&
         choice.splits == 1 && conv.has_one_phase() && choice.tile.m >= threads() &&
         order.padded_terms(geometry) <= kMostUnrolledTerms && skipping_axes() == 0;
}

// A patch tests no tap of the depth. Otherwise it has to be enough taps to pay for the search.
int Lowering::skipping_axes() const {
  constexpr double kLeastShare = 0.05;
  if (patch) {
    if (binding == Binding::specialized && choice.tap_rows == 1 &&
        geometry.padding_share(1) > kLeastShare)
      return 2;
    return geometry.is_padded(0) ? 1 : 0;
  }
  if (binding == Binding::generic || form != InputForm::gathered ||
      order.channel_block != order.tile_k) {
    return 0;
  }
  const bool tile_has_few_rows = choice.tile.m < geometry.pixels(1) * geometry.pixels(2);
  const double share =
      geometry.padding_share(0) + (tile_has_few_rows ? geometry.padding_share(1) : 0);
  return share > kLeastShare ? 2 : 0;
}

int64_t Lowering::repacked_line() const { return line_of(conv); }

gemm::Gemm Lowering::as_gemm() const {
  const int64_t taps = step_taps(*this);
  const int64_t all_steps = order.steps(geometry, geometry.all_taps()) / taps;
  const int64_t phases = geometry.gemms() / geometry.groups;
  const gemm::Loaders staged = patch ? gemm::Loaders::custom : gemm::Loaders::standard;
  return {.target = target,
          .dtype = conv.dtype(),
          .engine = engine,
          .tile = choice.tile,
          .splits = choice.splits,
          .batch = geometry.gemms(),
          .m = geometry.all_pixels(),
          .n = conv.output_channels,
          .steps = order.padded_terms(geometry) / choice.tile.k / taps,
          .mean_steps = static_cast<double>(all_steps) / static_cast<double>(phases),
          .unrolls_steps = unrolls_steps(),
          .loaders = source == Source::unstaged ? gemm::Loaders::none : staged,
          .a = input_tile(*this),
          .b = weight_tile(*this),
          .own_shared_bytes = has_tap_table() ? conv.taps() * pack_of(conv.dtype()) * 4 : 0,
          .packing_bytes = 2 * packed_elements(*this) * static_cast<double>(size_of(conv.dtype())),
          .epilogue = conv.epilogue,
          .output_is_n_major = has_channels_innermost(conv),
          .run = output_run(*this),
          .run_axes = has_channels_innermost(conv) ? kChannelAxis : kPixelAxes};
}

bool Lowering::fits() const {
  if (source == Source::unstaged && conv.input_channels % choice.tile.k != 0) return false;
  // A tap for each term is too much work for each cp.async.
  if (engine == Engine::pipelined && form != InputForm::planes && order.run == 1) return false;
  if (patch && !can_take_its_patch(*this)) return false;
  const double scratch = std::max(packed_elements(*this), copied_input_elements(*this));
  return scratch <= gemm::kMostScratchElements && gemm::fits(as_gemm());
}

gemm::OperandTile gathered_tile(const Lowering& lowering, const InputView& input,
                                const TermOrder& order, int pixels, int threads, bool whole_lines) {
  gemm::OperandTile tile(lowering.conv.dtype(), pixels, order.tile_k, true,
                         std::min(input.channel_vector, order.run));
  if (input.has_channels_innermost() && order.run > 1) return tile;
  // Where each term has a tap of its own, a thread finds it once for as many pixels as it can.
  const int lines =
      order.run == 1 && !whole_lines
          ? std::max(lowering.target.subgroup_size, threads / static_cast<int>(tile.line_packs))
          : pixels;
  tile.lanes_down = std::min({lines, pixels, threads});
  return tile;
}

}  // namespace tilewright::kernels::implicit_gemm
