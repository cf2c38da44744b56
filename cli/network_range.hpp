// A saved network over a range of input sizes, as in `--shape x=1,100..3000,80`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/networks.hpp"

namespace tilewright::cli {

struct NetworkRange {
  /// Nothing if none of the values of `--shape` has a range. Several extents may have it, but all
  /// the same one.
  static std::optional<NetworkRange> of(const std::string& path,
                                        std::span<const std::string> shapes);

  /// The sizes to tune: the ends, and the powers of two between them.
  std::vector<NetworkCase> buckets() const;
  /// What `cover_range` takes: the problems of runs of neighbouring sizes, all over the range.
  std::vector<ProblemLine> members() const;

  std::string path;
  std::vector<std::string> shapes;
  int64_t first = 0;
  int64_t last = 0;
};

}  // namespace tilewright::cli
