#pragma once

#include <tilewright/cache.hpp>

#include "cache/sqlite.hpp"

namespace tilewright::cache {

int64_t file_bytes(Database& database);

/// Removes the oldest records and shrinks the file, and adds to `change` what it did.
void prune(Database& database, const PruneLimits& limits, CacheChange& change);

}  // namespace tilewright::cache
