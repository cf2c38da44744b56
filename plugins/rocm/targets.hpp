#pragma once

#include <tilewright/plugin.h>

#include <string_view>

#include "plugins/rocm/hip.hpp"

namespace tilewright::rocm {

/// A typical device of an architecture such as "gfx942". Throws a Failure for an unknown one.
TwTarget typical_target(std::string_view name);

/// A device of an architecture that we do not know still runs the kernels without matrix tiles.
TwTarget target_of(const DeviceProperties& properties);

}  // namespace tilewright::rocm
