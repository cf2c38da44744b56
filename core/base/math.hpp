// Integer arithmetic for tiles.
#pragma once

#include <bit>
#include <cstdint>

namespace tilewright::core {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
/// Rounds toward minus infinity; `b` is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

constexpr int64_t next_power_of_two(int64_t a) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(a)));
}

/// The largest power of two, up to the power of two `limit`, that divides `a`.
constexpr int64_t power_of_two_factor(int64_t a, int64_t limit) {
  return (a | limit) & -(a | limit);
}

}  // namespace tilewright::core
