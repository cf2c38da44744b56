// Records to rows and back. The caller holds a transaction.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/records.hpp"
#include "cache/sqlite.hpp"

namespace tilewright::cache {

// A lookup gives the records of the scope's backend and target with any fingerprint, newest first.

/// One for each device and fingerprint with which the line has been tuned.
std::vector<Winner> read_winners(Database& database, const std::string& line, const Scope& scope);
std::vector<Winner> read_all_winners(Database& database);
/// The lines of a family that have a timed winner.
std::vector<std::string> read_family(Database& database, const std::string& family,
                                     const Scope& scope);
/// The same for all lines of an operator.
std::vector<std::string> read_operator(Database& database, const std::string& name,
                                       const Scope& scope);
std::vector<Range> read_ranges(Database& database, const std::string& family, const Scope& scope);
std::vector<Range> read_all_ranges(Database& database);
std::vector<Fault> read_faults(Database& database, const std::string& line, const Scope& scope);

struct CheckedBinary {
  Binary binary;
  bool intact;
};

std::optional<CheckedBinary> read_binary(Database& database, const std::string& key);
std::vector<std::string> read_binary_keys(Database& database);

/// Each record replaces any that has its key.
void write_records(Database& database, const Records& records);

struct Copied {
  int64_t winners = 0;
  int64_t binaries = 0;
  std::vector<std::string> left_out;  ///< what was damaged
};

/// Copies what `into` lacks, and the winners that are faster than its own. It leaves out damaged
/// binaries, and the winners that need them.
Copied merge_records(Database& into, Database& from);

int64_t seconds_since_1970();

}  // namespace tilewright::cache
