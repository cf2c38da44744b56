// What a reference gives for an element that has no one right value in a kernel's arithmetic, such
// as the floor of a product that is whole but for its rounding. Checks accept any result there.
#pragma once

#include <bit>
#include <cstdint>

namespace tilewright::core {

/// A NaN that no arithmetic on a check's inputs yields.
inline constexpr uint64_t kUnspecifiedBits = 0x7ff8'0000'0000'0001;

inline double unspecified() { return std::bit_cast<double>(kUnspecifiedBits); }
inline bool is_unspecified(double value) {
  return std::bit_cast<uint64_t>(value) == kUnspecifiedBits;
}

}  // namespace tilewright::core
