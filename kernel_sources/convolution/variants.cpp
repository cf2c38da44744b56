// The convolution variants, in order of preference.
#include "kernel_sources/convolution/variant.hpp"

namespace tilewright::kernels {

const Variant* direct_convolution();

const core::Kind& Convolution::kind() const {
  static const auto& kind = *new core::Kind{"convolution",
                                            folder_fingerprint("convolution"),
                                            {
                                                direct_convolution(),
                                            }};
  return kind;
}

}  // namespace tilewright::kernels
