#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/plan/candidates.hpp"

namespace tilewright::tuner {

/// How far a tuned problem serves.
struct Reach {
  double ratio = 1;
  /// A few elements more. A filter trims the edges, so a layer's output changes by a little more
  /// than its input does.
  bool has_margin = true;

  bool spans(int64_t a, int64_t b) const;
};

/// The tuned lines of one operator, by what they have in common.
class SizeIndex {
 public:
  bool contains(const std::string& line) const { return lines_.contains(line); }
  void add(const std::string& line, core::SizedLine sized);

  /// The lines of the same layer whose every size is within reach, the nearest first. But a line
  /// that was added after a lookup had found others follows those, so that a size keeps its kernel.
  std::vector<std::string> near(const core::SizedLine& sized, Reach reach);
  /// A line that differs in its epilogue alone.
  std::optional<std::string> with_other_epilogue(const core::SizedLine& sized) const;

 private:
  struct Entry {
    std::string line;
    std::vector<int64_t> sizes;
    int64_t generation;
  };

  std::unordered_set<std::string> lines_;
  std::unordered_map<std::string, std::vector<Entry>> by_layer_;
  std::unordered_map<std::string, std::string> by_unfused_;  ///< the shortest line of each
  int64_t generation_ = 0;
  bool has_found_ = false;
};

}  // namespace tilewright::tuner
