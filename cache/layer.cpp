#include "cache/layer.hpp"

#include <fmt/format.h>

#include "cache/schema.hpp"

namespace tilewright::cache {

using enum FileError::Cause;

void ReadonlyLayer::read(const Work& work) {
  const std::lock_guard lock(mutex_);
  try {
    // One that has been removed goes on serving.
    if (const auto stamp = stamp_of(path_); !database_ || (stamp && stamp != stamp_)) {
      stamp_ = stamp;
      database_ = open_to_read(path_, Locking::none);
    }
    database_->read_transaction([&] { work(*database_); });
  } catch (const FileError& error) {
    database_.reset();
    complain_(path_, fmt::format("cannot be read ({})", error.what()));
  }
}

std::string WritableLayer::file() const {
  const bool is_shared = !options_.on_network && locking_ == Locking::posix;
  return is_shared ? options_.path : host_file(options_.path, options_.host);
}

bool WritableLayer::read(const Work& work) {
  const std::lock_guard lock(read_mutex_);
  for (;;) {
    try {
      read_file(work);
      return file() == options_.path;
    } catch (const FileError& error) {
      reader_.reset();
      if (error.cause() == unsupported && locking_.exchange(Locking::lock_file) == Locking::posix) {
        continue;
      }
      if (error.cause() == busy) call_wait_.give_up();
      if (error.cause() != damaged) {
        complain_of(error);
      } else if (stamp_ && stamp_ == stamp_of(file())) {
        damage_ = {*stamp_, error};
        complain_(
            options_.path,
            fmt::format("is damaged ({}), and with the next write is set aside as {}.damaged-*",
                        error.what(), file()));
      }
      return false;
    }
  }
}

// Another process may have removed the file, replaced it or written over it.
void WritableLayer::read_file(const Work& work) {
  const std::optional<FileStamp> stamp = stamp_of(file());
  if (stamp != stamp_) reader_.reset();
  stamp_ = stamp;
  if (!stamp) return;
  const int timeout = call_wait_.milliseconds(options_.busy_timeout_ms);
  if (!reader_) reader_ = open_to_read(file(), locking_, timeout);
  reader_->set_busy_timeout(timeout);
  reader_->read_transaction([&] { work(*reader_); });
}

std::optional<std::string> WritableLayer::write(const Work& work, Caller caller) {
  constexpr int kAttempts = 4;  // each kind of locking, damage, and a file that is replaced
  const bool is_call = caller == Caller::call;
  Wait& wait = is_call ? call_wait_ : command_wait_;
  const int milliseconds = wait.milliseconds(options_.busy_timeout_ms * (is_call ? 1 : 10));
  for (int attempt = 1;; ++attempt) {
    const Locking locking = locking_;
    const std::string path = file();
    const std::optional<FileStamp> stamp = stamp_of(path);
    try {
      throw_if_seen_damaged(stamp);
      with_writer(path, locking, milliseconds, [&](Database& database) {
        database.write_transaction([&] {
          schema_version(database);  // a newer version may have migrated it meanwhile
          work(database);
        });
      });
      return std::nullopt;
    } catch (const FileError& error) {
      if (error.cause() == busy) wait.give_up();
      if (error.cause() == unsupported) locking_ = Locking::lock_file;
      if (error.cause() == damaged && stamp) {
        if (const auto name = set_aside(path, *stamp)) {
          complain_(options_.path, fmt::format("is damaged ({}), and has been set aside as {}",
                                               error.what(), *name));
        }
      }
      const bool has_changed = locking != locking_ || stamp != stamp_of(path);
      if (has_changed && error.cause() != busy && attempt < kAttempts) continue;
      complain_of(error);
      return error.what();
    }
  }
}

void WritableLayer::throw_if_seen_damaged(const std::optional<FileStamp>& stamp) {
  const std::lock_guard lock(read_mutex_);
  if (damage_ && damage_->stamp == stamp) throw FileError(damage_->error);
}

void WritableLayer::complain_of(const FileError& error) const {
  complain_(options_.path,
            fmt::format("cannot be used ({}), so what is tuned now may not outlive this process",
                        error.what()));
}

}  // namespace tilewright::cache
