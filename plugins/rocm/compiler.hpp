#pragma once

#include <tilewright/plugin.h>

#include <string>

namespace tilewright::rocm {

const char* prelude();

/// Both throw a Failure if HIPRTC is not installed.
const std::string& compiler_version();
/// Returns a code object. Each call starts a process, so threads compile in parallel.
std::string compile(const TwSource& source);

}  // namespace tilewright::rocm
