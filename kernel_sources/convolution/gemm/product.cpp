#include "kernel_sources/convolution/gemm/product.hpp"

#include <algorithm>

namespace tilewright::kernels::gemm {
namespace {

constexpr int kMostUnrolledTerms = 192;
constexpr int kMostGenericRuns = 32;
/// A pixel has a bit for each of them and for a pack more, in 64 bits.
constexpr int kMostTabulatedTaps = 56;
/// What one workgroup reads in less time than another launch takes.
constexpr int kMostJoinedBytes = 96 * 1024;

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

// A generic kernel divides by arguments to find each tap, so it is given few to find in a step.
Choice as_bound(const Convolution& conv, Source source, Choice choice, Binding binding) {
  if (binding == Binding::specialized) return choice;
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

// A generic kernel serves every length, so it cannot count on pixels coming in whole vectors.
InputForm form_of(const Product& product) {
  if (product.source == Source::im2col) return InputForm::columns;
  if (product.source == Source::unstaged) {
    return product.input.has_channels_innermost() ? InputForm::gathered : InputForm::planes;
  }
  const bool has_wide_planes = product.source == Source::pointwise && product.uses_matrix_units() &&
                               product.binding == Binding::specialized &&
                               pixel_vector(product.conv.input) > 1;
  return has_wide_planes ? InputForm::planes : InputForm::gathered;
}

int input_vector_of(const Product& product) {
  if (product.form == InputForm::columns) return pack_of(product.conv.dtype());
  if (product.form == InputForm::planes) return pixel_vector(product.conv.input);
  if (product.choice.folds_row) return 1;
  return std::min(product.input.channel_vector, product.order.run);
}

int weight_vector_of(const Product& product) {
  const Convolution& conv = product.conv;
  if (product.choice.packs_weights) return pack_of(conv.dtype());
  if (!product.patch) return term_vector(conv);
  return conv.backward ? 1 : channel_vector(conv.weight, conv.input_channels);
}

int output_vector_of(const Product& product) {
  const Convolution& conv = product.conv;
  if (product.engine == Engine::registers) return 1;
  if (!product.channels_innermost) {
    if (!conv.has_one_phase() || product.binding == Binding::generic) return 1;
    const int vector =
        std::min(pixel_vector(conv.output), pixel_vector(conv.residual.value_or(conv.output)));
    if (!product.patch) return vector;
    return static_cast<int>(core::power_of_two_factor(conv.axes[2].output, vector));
  }
  return std::min(channel_vector(conv.output, conv.output_channels),
                  channel_vector(conv.residual.value_or(conv.output), conv.output_channels));
}

}  // namespace

Choice Choice::from(const Config& config, Source source) {
  Choice choice{{config["m"], config["n"], config["k"], config["parts_m"], config["parts_n"],
                 config["buffers"]},
                config["splits"],
                config["pack"] != 0};
  if (source == Source::patch) {
    choice.box_rows = config["rows"];
    choice.tap_rows = config["tap_rows"];
    choice.folds_row = config["fold"] != 0;
  }
  return choice;
}

Config Choice::config(Source source) const {
  Config config = {{"m", tile.m},
                   {"n", tile.n},
                   {"k", tile.k},
                   {"parts_m", tile.parts_m},
                   {"parts_n", tile.parts_n},
                   {"buffers", tile.buffers},
                   {"splits", splits},
                   {"pack", packs_weights}};
  if (source == Source::patch) {
    config.set("rows", box_rows);
    config.set("tap_rows", tap_rows);
    config.set("fold", folds_row);
  }
  return config;
}

Product::Product(const Convolution& conv, const Target& target, Source source, Engine engine,
                 const Choice& choice, Binding binding)
    : conv(conv),
      target(target),
      source(source),
      engine(engine),
      choice(as_bound(conv, source, choice, binding)),
      binding(binding),
      geometry(geometry_of(conv, choice, source)),
      patch(patch_of(geometry, choice, source)),
      input(view_of(conv, source)),
      order(order_of(conv, source, this->choice)),
      form(form_of(*this)),
      input_vector(input_vector_of(*this)),
      weight_vector(weight_vector_of(*this)),
      channels_innermost(conv.output.strides[1] == 1),
      output_vector(output_vector_of(*this)) {}

int Product::threads() const {
  const int parts = choice.tile.parts_m * choice.tile.parts_n;
  return uses_matrix_units() ? parts * target.subgroup_size : parts;
}

int64_t Product::tiles() const {
  return geometry.slices() * ceil_div(geometry.all_pixels(), choice.tile.m) *
         ceil_div(conv.output_channels, choice.tile.n);
}

int64_t Product::steps() const {
  return order.padded_terms(geometry) / choice.tile.k / step_taps();
}

int Product::strip_tiles() const {
  constexpr int kMostTiles = 4;
  constexpr int kMostOfWorkgroup = 32;
  const Tile& tile = choice.tile;
  const core::MatrixShape shape = target.matrix_shape(conv.dtype()).value();
  const auto along = static_cast<int>(core::next_power_of_two(
      channels_innermost ? tile.n / tile.parts_n / shape.n : tile.m / tile.parts_m / shape.m));
  return std::min({along, kMostTiles, kMostOfWorkgroup / (tile.parts_m * tile.parts_n)});
}

int64_t Product::shared_packs() const {
  const Tile& tile = choice.tile;
  const int pack = pack_of(conv.dtype());
  const int k_pitch = tile.k / pack | 1;
  // The larger of the input's two forms, so that a configuration fits under either binding.
  const int64_t planes = source == Source::pointwise ? tile.k * (tile.m / pack | 1) : 0;
  const int64_t weights = tile.n * (step_taps() * tile.k / pack | 1);
  const int64_t buffer = std::max(input_lines() * k_pitch, planes) + weights;
  const int64_t operands = source == Source::unstaged ? 0 : tile.buffers * buffer;
  const int biases = conv.bias ? tile.n / 4 : 0;
  if (engine == Engine::registers) return operands + biases;

  const core::MatrixShape shape = target.matrix_shape(conv.dtype()).value();
  const auto strip_lines = static_cast<int>(channels_innermost ? shape.m : shape.n);
  const int strip_length = strip_tiles() * static_cast<int>(channels_innermost ? shape.n : shape.m);
  const int strips = tile.parts_m * tile.parts_n * strip_lines * (strip_length / 4 + 1);
  return std::max<int64_t>(operands, strips) + biases;
}

int64_t Product::shared_bytes() const {
  const int64_t table = has_tap_table() ? conv.taps() * pack_of(conv.dtype()) * 4 : 0;
  return shared_packs() * kFullAlignment + table;
}

bool Product::has_tap_table() const {
  return binding == Binding::specialized && form == InputForm::gathered &&
         order.channel_block == 1 && conv.has_one_phase() && conv.taps() <= kMostTabulatedTaps &&
         !unrolls_steps() && !has_wide_indices(conv);
}

bool Product::joins_splits() const {
  const int64_t sums = int64_t{choice.tile.m} * choice.tile.n;
  return choice.splits > 1 && choice.splits * sums * size_of(DType::f32) <= kMostJoinedBytes;
}

bool Product::unrolls_steps() const {
  return binding == Binding::specialized && form == InputForm::gathered && order.run == 1 &&
         choice.splits == 1 && conv.has_one_phase() && choice.tile.m >= threads() &&
         order.padded_terms(geometry) <= kMostUnrolledTerms && skipping_axes() == 0;
}

// A patch tests no tap of the depth. Otherwise it has to be enough taps to pay for the search.
int Product::skipping_axes() const {
  constexpr double kLeastShare = 0.05;
  if (patch) {
    if (choice.tap_rows == 1 && geometry.padding_share(1) > kLeastShare) return 2;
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

int64_t Product::repacked_line() const { return line_of(conv); }

double Product::largest_scratch() const {
  const auto slices = static_cast<double>(geometry.slices());
  const auto pixels = static_cast<double>(geometry.all_pixels());
  const auto channels = static_cast<double>(conv.output_channels);
  const auto terms = static_cast<double>(order.padded_terms(geometry));
  const auto repacked = static_cast<double>(conv.groups) * static_cast<double>(input.group_stride);
  return std::max({choice.packs_weights ? slices * channels * terms : 0,
                   source == Source::im2col ? slices * pixels * terms : 0,
                   source == Source::repacked ? repacked : 0,
                   choice.splits > 1 ? choice.splits * slices * pixels * channels : 0});
}

}  // namespace tilewright::kernels::gemm
