#pragma once

#include <optional>
#include <string>

namespace tilewright::cli {

/// One process's share of a workload: every line whose number leaves `index` when divided by
/// `count`.
struct Shard {
  int index = 0;
  int count = 1;
  std::optional<int> local_rank;  ///< its place among the launcher's processes on this host

  /// "I/N", "auto", or nothing for the whole. Throws InvalidArgument.
  static Shard parse(const std::string& text);

  /// Puts the index in place of each `{shard}`, so that processes can write files of their own.
  std::string own_path(std::string path) const;
};

}  // namespace tilewright::cli
