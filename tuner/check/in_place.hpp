// A network lets some steps write their result over an input. This checks that a kernel allows it.
#pragma once

#include <optional>
#include <string>

#include "tuner/check/guarded_buffers.hpp"

namespace tilewright::tuner {

/// Runs a candidate with each input in turn in the memory of the last output, if that can replace
/// it, and expects the bits that the outputs have now.
std::optional<std::string> in_place_failure(GuardedBuffers& buffers,
                                            const core::Executable& executable);

}  // namespace tilewright::tuner
