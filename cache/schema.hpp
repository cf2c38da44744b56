#pragma once

#include <span>

#include "cache/sqlite.hpp"

namespace tilewright::cache {

inline constexpr int64_t kApplicationId = 0x54576b63;  // "TWkc"

/// Script N takes a file from schema N to N + 1, and an empty file is schema 0. A script that has
/// been released never changes: a new schema is one more script.
using Migrations = std::span<const char* const>;

Migrations migrations();

/// Throws FileError if the file is not a cache, or is of a schema past `known`.
int schema_version(Database& database, Migrations known = migrations());

/// Brings a file up to date, all at once or not at all.
void migrate(Database& database, Migrations known = migrations());

/// For a file that must not change: itself if it is up to date, else a migrated copy in memory.
Database up_to_date_view(Database database, Migrations known = migrations());

}  // namespace tilewright::cache
