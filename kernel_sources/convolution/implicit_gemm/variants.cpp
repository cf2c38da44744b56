#include "kernel_sources/convolution/implicit_gemm/variants.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernel_sources/convolution/implicit_gemm/bf16x3.hpp"

namespace tilewright::kernels {
namespace implicit_gemm {
namespace {

/// Their tables have to fit a generic kernel's arguments.
constexpr int64_t kMostPhases = 33;
constexpr int64_t kLeastGroupChannels = 4;
/// For a patch, on each axis. No larger one would fit, and the sizes that follow cannot overflow.
constexpr int64_t kMostPatchReach = 256;

bool has_matrix_units(const Convolution& conv, const Target& target) {
  return conv.may_use_matrix_units() && target.matrix_shape(conv.dtype()).has_value();
}

std::optional<std::string> why_no_gemm(const Convolution& conv) {
  if (conv.spatial_rank() > 3) return "it takes at most three spatial axes";
  if (conv.input.elements() == 0) return "the input is empty";
  if (conv.groups > 1 && conv.output_channels < kLeastGroupChannels) {
    return fmt::format("a group has fewer than {} output channels", kLeastGroupChannels);
  }
  int64_t phases = 0;
  for (const ConvolutionAxis& axis : conv.axes) {
    phases += conv.backward ? std::min(axis.stride, axis.output) : 1;
  }
  if (phases > kMostPhases) return fmt::format("the strides add up to over {}", kMostPhases);
  if (padding_overflows(conv, Geometry::of(conv), InputView::of(conv))) {
    return "the padding reaches too far";
  }
  return std::nullopt;
}

/// Matrix tiles are read with one stride, in lines that start on 16 bytes.
std::optional<std::string> why_not_unstaged(const Convolution& conv, const Target& target) {
  if (!target.has(TW_FEATURE_MATRIX_FETCH)) return "the matrix tile loads only from shared memory";
  const int pack = pack_of(conv.dtype());
  if (!TermOrder::of_weight(conv, pack) || term_vector(conv) != pack) {
    return "the weight is not a matrix of aligned rows";
  }
  const bool has_whole_planes = conv.input.is_contiguous() && pixel_vector(conv.input) == pack &&
                                conv.input_pixels() % target.matrix_shape(conv.dtype())->m == 0;
  const bool has_whole_pixels =
      conv.input.is_channels_last() && channel_vector(conv.input, conv.input_channels) == pack;
  if (has_whole_planes || has_whole_pixels) return std::nullopt;
  return "the input is not dense, aligned and made of whole matrix tiles";
}

std::optional<std::string> why_no_patch(const Convolution& conv) {
  if (!conv.has_one_phase()) return "it takes backward-input only with a stride of 1";
  if (conv.axes[1].filter * conv.axes[2].filter == 1) return "no two taps lie in one plane";
  for (const ConvolutionAxis& axis : conv.axes) {
    if (std::max({axis.filter, axis.stride, axis.dilation}) > kMostPatchReach) {
      return fmt::format("a filter, stride or dilation is over {}", kMostPatchReach);
    }
  }
  return std::nullopt;
}

/// Whether the channels fill a step, and a row of the output half a matrix tile.
bool fills_patches(const Convolution& conv, const Target& target) {
  const core::MatrixShape shape = target.matrix_shape(conv.dtype()).value();
  return conv.input_channels >= shape.k && 2 * conv.axes[2].output >= shape.m;
}

/// Whether enough windows cover each input pixel that a patch beats a gather. Under a 3x3 filter
/// with a stride of 2, they do not.
bool reuses_patches(const Convolution& conv) {
  const ConvolutionAxis &rows = conv.axes[1], &columns = conv.axes[2];
  return rows.filter * columns.filter >= 3 * rows.stride * columns.stride;
}

class GemmVariant final : public ConvolutionVariant {
 public:
  GemmVariant(std::string_view name, Source source, Engine engine)
      : name_(name), source_(source), engine_(engine) {}

 private:
  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return source_ != Source::unstaged; }
  bool has_slow_generic_form() const override { return is_universal(source_, engine_); }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (const auto reason = why_no_gemm(conv)) return Fit::refused(*reason);
    if (engine_ == Engine::pipelined && target.cuda_architecture() < 80) {
      return Fit::refused("it needs CUDA's cp.async");
    }
    if (uses_matrix_units() && !conv.may_use_matrix_units()) {
      return Fit::refused("allow_tf32 is false");
    }
    if (uses_matrix_units() && !has_matrix_units(conv, target)) {
      return Fit::refused("the device has no matrix units for this dtype");
    }
    if (conv.is_pointwise() != (source_ == Source::pointwise || source_ == Source::unstaged)) {
      return Fit::refused(conv.is_pointwise() ? "a 1x1 filter needs no gather"
                                              : "it takes a 1x1 filter with no stride or padding");
    }
    if (source_ == Source::unstaged) {
      if (const auto reason = why_not_unstaged(conv, target)) return Fit::refused(*reason);
    }
    if (source_ == Source::patch) {
      if (const auto reason = why_no_patch(conv)) return Fit::refused(*reason);
    }
    if (source_ == Source::repacked) {
      if (InputView::of(conv).channel_vector == pack_of(conv.dtype())) {
        return Fit::refused("the input has its channels innermost already");
      }
      const int64_t line = round_up(conv.input_channels, pack_of(conv.dtype()));
      if (padding_overflows(conv, Geometry::of(conv),
                            InputView::repacked(conv, conv.input, line))) {
        return Fit::refused("the padding reaches too far");
      }
    }
    if (!has_choice(conv, target, source_, engine_)) {
      if (source_ == Source::unstaged) return Fit::refused("no tile divides the problem");
      return Fit::refused(engine_ == Engine::pipelined
                              ? "the input has no aligned runs to copy, or no tile fits"
                              : "no tile fits the device, or the scratch would pass 2^30 elements");
    }
    return Fit::good_if(is_mainstay(conv, target) && conv.output_channels >= 8 &&
                        conv.input_channels * conv.taps() >= 8);
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    const bool is_best_engine = uses_matrix_units() == has_matrix_units(conv, target);
    size_t count = is_mainstay(conv, target) ? 10 : is_best_engine ? 4 : 1;
    if (target.is_hopper() && uses_matrix_units()) count /= 2;  // native variants compete
    return promising_configs(conv, target, source_, engine_, count);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    return can_reuse_choice(conv, target, source_, engine_, Choice::from(config, source_));
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    return Lowering(conv, target, source_, engine_, Choice::from(config, source_), binding).plan();
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Lowering lowering(conv, target, source_, engine_, Choice::from(config, source_),
                            Binding::specialized);
    const Geometry& geometry = lowering.geometry;
    const Tile& tile = lowering.choice.tile;
    core::MatrixShape base{.m = static_cast<uint32_t>(tile.m / tile.parts_m),
                           .n = static_cast<uint32_t>(tile.n / tile.parts_n),
                           .k = static_cast<uint32_t>(pack_of(conv.dtype()))};
    if (uses_matrix_units()) base = target.matrix_shape(conv.dtype()).value();
    const int buffers = source_ == Source::unstaged ? 1 : tile.buffers;
    const int64_t rows =
        lowering.patch ? lowering.choice.box_rows : ceil_div(tile.m, geometry.pixels(2));
    const int64_t planes = ceil_div(rows, geometry.pixels(1));
    return {.channel_step = lowering.order.channel_block == tile.k ? tile.k : lowering.order.run,
            .pixels = tile.m,
            .input_channels = ceil_div(conv.input_channels, lowering.choice.splits),
            .output_channels = tile.n,
            .rows = std::min(rows, lowering.patch ? conv.axes[1].output : geometry.pixels(1)),
            .depth = std::min(planes, geometry.pixels(0)),
            .batch = std::min(ceil_div(planes, geometry.pixels(0)), conv.batch),
            .base_m = base.m,
            .base_n = base.n,
            .base_k = base.k,
            .steps_m = tile.m / base.m,
            .steps_n = tile.n / base.n,
            .input_steps_k = tile.k / base.k,
            .weight_steps_k = tile.k / base.k,
            .input_shared_buffers = buffers,
            .weight_shared_buffers = buffers};
  }

  /// Whether this is one that usually wins among these variants.
  bool is_mainstay(const Convolution& conv, const Target& target) const {
    if (source_ == Source::patch) return fills_patches(conv, target) && reuses_patches(conv);
    return (source_ == Source::pointwise || source_ == Source::implicit) &&
           uses_matrix_units() == has_matrix_units(conv, target);
  }

  bool uses_matrix_units() const { return engine_ != Engine::registers; }

  std::string_view name_;
  Source source_;
  Engine engine_;
};

}  // namespace
}  // namespace implicit_gemm

std::vector<const Variant*> gemm_convolutions() {
  using gemm::Engine, implicit_gemm::GemmVariant, implicit_gemm::Source;
  const auto bf16x3 = [](std::string_view name, Source source) {
    return bf16x3_variant(name, *new GemmVariant(name, source, Engine::matrix), source);
  };
  static const auto& variants = *new std::vector<const Variant*>{
      new GemmVariant("pointwise_gemm_matrix", Source::pointwise, Engine::matrix),
      new GemmVariant("unstaged_gemm_matrix", Source::unstaged, Engine::matrix),
      new GemmVariant("patch_gemm_matrix", Source::patch, Engine::matrix),
      new GemmVariant("implicit_gemm_matrix", Source::implicit, Engine::matrix),
      new GemmVariant("repacked_gemm_matrix", Source::repacked, Engine::matrix),
      new GemmVariant("im2col_gemm_matrix", Source::im2col, Engine::matrix),
      new GemmVariant("pointwise_gemm_pipelined", Source::pointwise, Engine::pipelined),
      new GemmVariant("implicit_gemm_pipelined", Source::implicit, Engine::pipelined),
      new GemmVariant("repacked_gemm_pipelined", Source::repacked, Engine::pipelined),
      bf16x3("pointwise_gemm_bf16x3", Source::pointwise),
      bf16x3("patch_gemm_bf16x3", Source::patch),
      bf16x3("implicit_gemm_bf16x3", Source::implicit),
      new GemmVariant("pointwise_gemm_registers", Source::pointwise, Engine::registers),
      new GemmVariant("implicit_gemm_registers", Source::implicit, Engine::registers),
      new GemmVariant("im2col_gemm_registers", Source::im2col, Engine::registers)};
  return variants;
}

}  // namespace tilewright::kernels
