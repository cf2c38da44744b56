#pragma once

#include <cstdint>

namespace tilewright::test {

/// How often this thread has called `operator new`, in this program and in its plugins.
int64_t heap_allocations();

}  // namespace tilewright::test
