#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright::ops {

/// Both ends belong to it.
struct Range {
  int64_t first;
  int64_t last;

  friend bool operator==(const Range&, const Range&) = default;
};

/// A line of text with a gap wherever it has `FIRST..LAST` before its comment.
class LinePattern {
 public:
  /// Throws InvalidArgument for a range that lacks an end or runs backwards.
  explicit LinePattern(std::string_view line);

  /// Each one once, however often the line has it.
  const std::vector<Range>& ranges() const { return ranges_; }
  /// The line for every combination of the values that `pick` takes from each range. Throws
  /// InvalidArgument if there are more than `limit`.
  std::vector<std::string> expand(const std::function<std::vector<int64_t>(Range)>& pick,
                                  size_t limit) const;
  /// The widest range. There has to be one.
  Range widest() const;
  /// The line in which the widest range has that value, and the others have come as far in
  /// proportion: rounded down, and then moved by `shift` as far as their ends allow.
  std::string in_step(int64_t value, int shift = 0) const;

 private:
  std::string with_values(const std::vector<int64_t>& values) const;

  struct Gap {
    std::string text_before;
    size_t range;
  };

  std::vector<Range> ranges_;
  std::vector<Gap> gaps_;
  std::string tail_;
};

}  // namespace tilewright::ops
