// Which NVRTC to use, and what to ask of it. None of this needs a device.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugins/common/runtime_compiler.hpp"

namespace tilewright::cuda {

/// Opens it on first use: one whose cubins the installed driver loads, if there is such a one.
const plugin::RuntimeCompiler& nvrtc();

/// The CUDA version of the driver, such as 12020, without starting it; nothing if there is none.
std::optional<int> driver_version();

/// TILEWRIGHT_CUDA_PTX_ARCH, such as 75: devices pass for that older architecture, and get its PTX.
std::optional<int> forced_ptx_architecture();

/// The architecture whose PTX has to stand in for a cubin of `target`, since NVRTC is too old to
/// know it. The driver compiles that when it is loaded.
std::optional<int> ptx_architecture_for(std::string_view target);

}  // namespace tilewright::cuda
