#pragma once

#include <tilewright/cache.hpp>

#include <string>

#include "cache/records.hpp"

namespace tilewright::cache {

/// The winners, the ranges and the binaries' keys of a file and its hosts' files. It throws as the
/// functions of <tilewright/cache.hpp> do.
Records read_contents(const std::string& path);

}  // namespace tilewright::cache
