#pragma once

#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

/// `variant`, with more configurations that differ in how much of the input is prefetched while the
/// launch before is still running. They need no binaries of their own.
const Variant* with_prefetch_choice(const Variant* variant);

}  // namespace tilewright::kernels
