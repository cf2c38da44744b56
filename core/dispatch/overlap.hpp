#pragma once

#include <algorithm>
#include <cstdint>

#include "core/device/device.hpp"

namespace tilewright::core {

/// Whether two stretches of one device's memory share a byte.
inline bool overlap(Address a, int64_t a_bytes, Address b, int64_t b_bytes) {
  return std::max(a, b) < std::min(a + a_bytes, b + b_bytes);
}

}  // namespace tilewright::core
