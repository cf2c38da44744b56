// The convolution variants, in order of preference.
#include "kernel_sources/convolution/implicit_gemm/variants.hpp"
#include "kernel_sources/convolution/variant.hpp"

namespace tilewright::kernels {

const Variant* banded_depthwise_convolution();
const Variant* banded_depthwise_matrix_convolution();
const Variant* repacked_banded_depthwise_convolution();
const Variant* channels_last_mma_convolution();
const Variant* thin_layer_mma_convolution();
const Variant* few_channels_mma_convolution();
const Variant* row_window_convolution();
const Variant* register_tiled_1d_convolution();
const Variant* channel_reduction_convolution();
const Variant* channels_last_window_convolution();
const Variant* skinny_convolution();
const Variant* hopper_boxes_convolution();
const Variant* hopper_planes_convolution();
const Variant* direct_convolution();

namespace {

std::vector<const Variant*> all_variants() {
  std::vector<const Variant*> variants = {banded_depthwise_convolution(),
                                          banded_depthwise_matrix_convolution(),
                                          channels_last_mma_convolution(),
                                          repacked_banded_depthwise_convolution(),
                                          thin_layer_mma_convolution(),
                                          few_channels_mma_convolution(),
                                          row_window_convolution(),
                                          register_tiled_1d_convolution(),
                                          skinny_convolution(),
                                          channel_reduction_convolution(),
                                          channels_last_window_convolution(),
                                          hopper_planes_convolution(),
                                          hopper_boxes_convolution()};
  for (const Variant* variant : gemm_convolutions()) variants.push_back(variant);
  variants.push_back(direct_convolution());
  return variants;
}

}  // namespace

const core::Kind& Convolution::kind() const {
  static const auto& kind =
      *new core::Kind{"convolution", folder_fingerprint("convolution"), all_variants()};
  return kind;
}

}  // namespace tilewright::kernels
