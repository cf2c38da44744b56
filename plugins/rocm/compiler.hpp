#pragma once

#include <tilewright/plugin.h>

#include <string>

namespace tilewright::rocm {

const char* prelude();

/// Both throw a Failure if HIPRTC is not installed.
const std::string& compiler_version();
/// Returns a code object. Threads compile in parallel, in helper processes.
std::string compile(const TwSource& source);

}  // namespace tilewright::rocm
