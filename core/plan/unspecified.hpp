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

/// While one lives, references on this thread mark such elements. Otherwise they give the float64
/// value, which is what folding a constant needs.
class MarkUnspecified {
 public:
  MarkUnspecified() { marks_here = true; }
  ~MarkUnspecified() { marks_here = false; }
  MarkUnspecified(const MarkUnspecified&) = delete;
  MarkUnspecified& operator=(const MarkUnspecified&) = delete;

  static bool is_on() { return marks_here; }

 private:
  static inline thread_local bool marks_here = false;
};

}  // namespace tilewright::core
