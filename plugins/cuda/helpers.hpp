// NVRTC's front end takes a lock for the whole process, for 30 ms or more of each compile. So a
// thread that would have to wait for it compiles in a helper process instead.
#pragma once

#include <optional>
#include <string>

#include "plugins/cuda/nvrtc.hpp"

namespace tilewright::cuda {

/// With the same library as `nvrtc`. Nothing if that fails, for whatever reason.
std::optional<std::string> compile_in_helper(const Nvrtc& nvrtc, const std::string& target,
                                             const std::string& name, const std::string& text);

}  // namespace tilewright::cuda
