#include "cache/tables.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <ctime>
#include <set>

namespace tilewright::cache {
namespace {

constexpr std::string_view kWinnerColumns =
    "line, backend, target, fingerprint, device, family, variant, config, seconds, exhaustive, "
    "compiler, created";
constexpr std::string_view kRangeColumns =
    "family, backend, target, fingerprint, low, high, created";
constexpr std::string_view kFaultColumns =
    "line, backend, target, fingerprint, variant, config, reason, created";

// The key takes part, so that sound bytes under another key fail too.
int64_t checksum_of(const Binary& binary) {
  const XXH64_hash_t seed = XXH64(binary.key.data(), binary.key.size(), 0);
  return static_cast<int64_t>(XXH64(binary.bytes.data(), binary.bytes.size(), seed));
}

int64_t or_now(int64_t created) { return created != 0 ? created : seconds_since_1970(); }

Statement select_for_target(Database& database, std::string_view selection, const std::string& key,
                            const Scope& scope) {
  return database.query(
      fmt::format("SELECT {} = ? AND backend = ? AND target = ? ORDER BY created DESC", selection),
      key, scope.backend, scope.target);
}

template <class Read>
auto read_rows(Statement rows, Read read) {
  std::vector<decltype(read(rows))> records;
  while (rows.step()) records.push_back(read(rows));
  return records;
}

// These rely on braces being evaluated from left to right.
std::string text_of(Statement& row) { return row.text(); }
Scope scope_of(Statement& row) { return {row.text(), row.text(), row.text()}; }
Measurement measurement_of(Statement& row) {
  return {row.text(), row.text(), row.real(), row.text()};
}
Range range_of(Statement& row) {
  return {row.text(), scope_of(row), row.text(), row.text(), row.integer()};
}
Fault fault_of(Statement& row) {
  return {row.text(), scope_of(row), row.text(), row.text(), row.text(), row.integer()};
}

std::vector<Winner> winners_of(Database& database, Statement rows) {
  return read_rows(std::move(rows), [&](Statement& row) {
    const int64_t id = row.integer();
    Winner winner{row.text(), scope_of(row), row.text(),         row.text(), row.text(),
                  row.text(), row.real(),    row.integer() != 0, row.text(), row.integer()};
    winner.binary_keys =
        read_rows(database.query("SELECT key FROM winner_binaries WHERE winner = ?", id), text_of);
    winner.measurements =
        read_rows(database.query("SELECT variant, config, seconds, failure FROM measurements "
                                 "WHERE winner = ?",
                                 id),
                  measurement_of);
    return winner;
  });
}

void write(Database& database, const Winner& winner) {
  const Scope& scope = winner.scope;
  database.run(
      "DELETE FROM winners "
      "WHERE line = ? AND device = ? AND backend = ? AND target = ? AND fingerprint = ?",
      winner.line, winner.device, scope.backend, scope.target, scope.fingerprint);
  database.run(fmt::format("INSERT INTO winners ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                           kWinnerColumns),
               winner.line, scope.backend, scope.target, scope.fingerprint, winner.device,
               winner.family, winner.variant, winner.config, winner.seconds,
               int64_t{winner.exhaustive}, winner.compiler, or_now(winner.created));
  const int64_t id = database.integer("SELECT last_insert_rowid()");
  for (const std::string& key : winner.binary_keys) {
    database.run("REPLACE INTO winner_binaries (winner, key) VALUES (?, ?)", id, key);
  }
  for (const Measurement& each : winner.measurements) {
    database.run(
        "REPLACE INTO measurements (winner, variant, config, seconds, failure) "
        "VALUES (?, ?, ?, ?, ?)",
        id, each.variant, each.config, each.seconds, each.failure);
  }
}

void write(Database& database, const Binary& binary) {
  database.run(
      "REPLACE INTO binaries (key, compiler, created, checksum, bytes) VALUES (?, ?, ?, ?, ?)",
      binary.key, binary.compiler, or_now(binary.created), checksum_of(binary), Blob{binary.bytes});
}

void write(Database& database, const Range& range) {
  database.run(fmt::format("REPLACE INTO ranges ({}) VALUES (?, ?, ?, ?, ?, ?, ?)", kRangeColumns),
               range.family, range.scope.backend, range.scope.target, range.scope.fingerprint,
               range.low, range.high, or_now(range.created));
}

void write(Database& database, const Fault& fault) {
  database.run(
      fmt::format("REPLACE INTO faults ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", kFaultColumns),
      fault.line, fault.scope.backend, fault.scope.target, fault.scope.fingerprint, fault.variant,
      fault.config, fault.reason, or_now(fault.created));
}

// A tie goes to the later: it is the same winner, stored again with other binaries.
bool improves(Database& database, const Winner& winner) {
  for (const Winner& rival : read_winners(database, winner.line, winner.scope)) {
    if (rival.device != winner.device || rival.scope.fingerprint != winner.scope.fingerprint)
      continue;
    return winner.seconds < rival.seconds ||
           (winner.seconds == rival.seconds && winner.created > rival.created);
  }
  return true;
}

}  // namespace

int64_t seconds_since_1970() { return std::time(nullptr); }

std::vector<Winner> read_winners(Database& database, const std::string& line, const Scope& scope) {
  const std::string selection = fmt::format("id, {} FROM winners WHERE line", kWinnerColumns);
  return winners_of(database, select_for_target(database, selection, line, scope));
}

std::vector<Winner> read_all_winners(Database& database) {
  return winners_of(database, database.query(fmt::format("SELECT id, {} FROM winners ORDER BY id",
                                                         kWinnerColumns)));
}

std::vector<std::string> read_family(Database& database, const std::string& family,
                                     const Scope& scope) {
  return read_rows(
      select_for_target(database, "line FROM winners WHERE device <> '' AND family", family, scope),
      text_of);
}

// `!` follows the space in ASCII, so this is a range of the index on lines.
std::vector<std::string> read_operator(Database& database, const std::string& name,
                                       const Scope& scope) {
  return read_rows(database.query("SELECT line FROM winners WHERE line > ? AND line < ? "
                                  "AND device <> '' AND backend = ? AND target = ?",
                                  name + " ", name + "!", scope.backend, scope.target),
                   text_of);
}

std::vector<Range> read_ranges(Database& database, const std::string& family, const Scope& scope) {
  const std::string selection = fmt::format("{} FROM ranges WHERE family", kRangeColumns);
  return read_rows(select_for_target(database, selection, family, scope), range_of);
}

std::vector<Range> read_all_ranges(Database& database) {
  return read_rows(database.query(fmt::format("SELECT {} FROM ranges", kRangeColumns)), range_of);
}

std::vector<Fault> read_faults(Database& database, const std::string& line, const Scope& scope) {
  const std::string selection = fmt::format("{} FROM faults WHERE line", kFaultColumns);
  return read_rows(select_for_target(database, selection, line, scope), fault_of);
}

std::optional<CheckedBinary> read_binary(Database& database, const std::string& key) {
  Statement row =
      database.query("SELECT bytes, compiler, created, checksum FROM binaries WHERE key = ?", key);
  if (!row.step()) return std::nullopt;
  Binary binary{key, row.text(), row.text(), row.integer()};
  const bool intact = row.integer() == checksum_of(binary);
  return CheckedBinary{std::move(binary), intact};
}

std::vector<std::string> read_binary_keys(Database& database) {
  return read_rows(database.query("SELECT key FROM binaries"), text_of);
}

void write_records(Database& database, const Records& records) {
  for (const Binary& binary : records.binaries) write(database, binary);
  for (const Winner& winner : records.winners) write(database, winner);
  for (const Range& range : records.ranges) write(database, range);
  for (const Fault& fault : records.faults) write(database, fault);
}

Copied merge_records(Database& into, Database& from) {
  Copied copied;
  std::set<std::string> intact;
  for (const std::string& key : read_binary_keys(from)) {
    if (const auto present = read_binary(into, key); present && present->intact) {
      intact.insert(key);
    } else if (const auto offered = read_binary(from, key); offered && offered->intact) {
      write(into, offered->binary);
      intact.insert(key);
      ++copied.binaries;
    } else {
      copied.left_out.push_back(fmt::format("binary {} does not match its checksum", key));
    }
  }
  for (const Winner& winner : read_all_winners(from)) {
    if (!std::ranges::all_of(winner.binary_keys, [&](auto& key) { return intact.contains(key); })) {
      copied.left_out.push_back(fmt::format("'{}' lacks a sound binary", winner.line));
    } else if (improves(into, winner)) {
      write(into, winner);
      ++copied.winners;
    }
  }
  write_records(
      into, {.ranges = read_all_ranges(from),
             .faults = read_rows(from.query(fmt::format("SELECT {} FROM faults", kFaultColumns)),
                                 fault_of)});
  return copied;
}

}  // namespace tilewright::cache
