#pragma once

#include <tilewright/cache.hpp>

#include <functional>
#include <string>

#include "cache/records.hpp"

namespace tilewright::cache {

/// The winners, the ranges and the binaries' keys of a file and its hosts' files. It throws as the
/// functions of <tilewright/cache.hpp> do.
Records read_contents(const std::string& path);

/// What an export keeps.
struct Selection {
  std::function<bool(const std::string& line)> keeps_line;
  std::function<bool(const Range&)> keeps_range;
};

/// `export_cache`, of everything if there is no selection.
CacheChange export_selection(const std::string& path, const std::string& to,
                             const Selection* selection);

}  // namespace tilewright::cache
