#include "cache/schema.hpp"

#include <fmt/format.h>

namespace tilewright::cache {
namespace {

constexpr const char* kMigrations[] = {R"sql(
CREATE TABLE winners (
  id INTEGER PRIMARY KEY,
  line TEXT NOT NULL,
  backend TEXT NOT NULL,
  target TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  device TEXT NOT NULL,
  family TEXT NOT NULL,
  variant TEXT NOT NULL,
  config TEXT NOT NULL,
  seconds REAL NOT NULL,
  exhaustive INTEGER NOT NULL,
  compiler TEXT NOT NULL,
  created INTEGER NOT NULL,
  UNIQUE (line, backend, target, fingerprint, device));
CREATE INDEX winners_by_family ON winners (family);

CREATE TABLE measurements (
  winner INTEGER NOT NULL REFERENCES winners ON DELETE CASCADE,
  variant TEXT NOT NULL,
  config TEXT NOT NULL,
  seconds REAL NOT NULL,
  failure TEXT NOT NULL,
  PRIMARY KEY (winner, variant, config)) WITHOUT ROWID;

CREATE TABLE binaries (
  key TEXT NOT NULL PRIMARY KEY,
  compiler TEXT NOT NULL,
  created INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  bytes BLOB NOT NULL);

CREATE TABLE winner_binaries (
  winner INTEGER NOT NULL REFERENCES winners ON DELETE CASCADE,
  key TEXT NOT NULL,
  PRIMARY KEY (winner, key)) WITHOUT ROWID;
CREATE INDEX winner_binaries_by_key ON winner_binaries (key);

CREATE TABLE ranges (
  family TEXT NOT NULL,
  backend TEXT NOT NULL,
  target TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  low TEXT NOT NULL,
  high TEXT NOT NULL,
  created INTEGER NOT NULL,
  PRIMARY KEY (family, backend, target, fingerprint, low, high)) WITHOUT ROWID;

CREATE TABLE faults (
  line TEXT NOT NULL,
  backend TEXT NOT NULL,
  target TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  variant TEXT NOT NULL,
  config TEXT NOT NULL,
  reason TEXT NOT NULL,
  created INTEGER NOT NULL,
  PRIMARY KEY (line, backend, target, fingerprint, variant, config)) WITHOUT ROWID;
)sql"};

bool is_up_to_date(Database& database, Migrations known) {
  bool result = false;
  database.read_transaction([&] { result = schema_version(database, known) == std::ssize(known); });
  return result;
}

}  // namespace

Migrations migrations() { return kMigrations; }

int schema_version(Database& database, Migrations known) {
  const int64_t application = database.integer("PRAGMA application_id");
  if (application == 0 && database.integer("SELECT count(*) FROM sqlite_master") == 0) return 0;
  if (application != kApplicationId) {
    throw FileError(FileError::Cause::foreign, "it is a database of another program");
  }
  const int64_t version = database.integer("PRAGMA user_version");
  if (version < 1) throw FileError(FileError::Cause::damaged, "it has no schema version");
  if (version > std::ssize(known)) {
    throw FileError(FileError::Cause::foreign,
                    fmt::format("its schema is {}, and this version of Tilewright knows up to {}",
                                version, known.size()));
  }
  return static_cast<int>(version);
}

void migrate(Database& database, Migrations known) {
  if (is_up_to_date(database, known)) return;
  database.write_transaction([&] {
    for (const char* script : known.subspan(schema_version(database, known))) {
      database.run_script(script);
    }
    database.run(fmt::format("PRAGMA application_id = {}", kApplicationId));
    database.run(fmt::format("PRAGMA user_version = {}", known.size()));
  });
}

Database up_to_date_view(Database database, Migrations known) {
  if (is_up_to_date(database, known)) return database;
  Database copy = database.copy_to_memory();
  migrate(copy, known);
  return copy;
}

}  // namespace tilewright::cache
