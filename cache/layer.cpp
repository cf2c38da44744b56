#include "cache/layer.hpp"

#include <fmt/format.h>

#include "cache/schema.hpp"

namespace tilewright::cache {

void ReadonlyLayer::read(const Work& work) {
  const std::lock_guard lock(mutex_);
  try {
    if (!database_) database_ = open_readonly(path_, may_change_);
    database_->read_transaction([&] { work(*database_); });
  } catch (const FileError& error) {
    database_.reset();
    complain_(path_, fmt::format("cannot be read ({})", error.what()));
  }
}

WritableLayer::WritableLayer(Options options, Complain complain)
    : options_(std::move(options)),
      complain_(std::move(complain)),
      locking_(options_.on_network ? Locking::posix : Locking::wal) {}

std::string WritableLayer::file() const {
  return locking_ == Locking::wal ? options_.path : host_file(options_.path, options_.host);
}

bool WritableLayer::read(const Work& work) {
  const std::lock_guard lock(mutex_);
  return attempt(work, /*writing=*/false) && locking_ == Locking::wal;
}

bool WritableLayer::write(const Work& work) {
  const std::lock_guard lock(mutex_);
  return attempt(work, /*writing=*/true);
}

void WritableLayer::close() {
  const std::lock_guard lock(mutex_);
  database_.reset();
}

bool WritableLayer::attempt(const Work& work, bool writing) {
  constexpr int kAttempts = 4;  // each kind of locking, and one more after damage
  for (int i = 0; i < kAttempts; ++i) {
    try {
      run(work, writing);
      return true;
    } catch (const FileError& error) {
      if (!recover(error)) break;
    }
  }
  return false;
}

void WritableLayer::run(const Work& work, bool writing) {
  // Another process may have removed the file, replaced it or set it aside.
  const std::optional<FileIdentity> present = identity_of(file());
  if (present != identity_) database_.reset();
  identity_ = present;
  if (!present && !writing) return;

  const int patience = Clock::now() < impatient_until_ ? 0 : options_.patience_milliseconds;
  if (!database_) {
    database_ = open_writable(file(), locking_, patience);
    if (!identity_) identity_ = identity_of(file());
  }
  database_->set_patience(patience);
  const auto checked_work = [&] {
    schema_version(*database_);  // a newer version may have migrated it meanwhile
    work(*database_);
  };
  if (writing) {
    database_->write_transaction(checked_work);
    // So that the file alone can be copied or shipped, even while this process has it open.
    database_->checkpoint();
  } else {
    database_->read_transaction(checked_work);
  }
}

bool WritableLayer::recover(const FileError& error) {
  using enum FileError::Cause;
  database_.reset();
  if (error.cause() == unsupported && locking_ != Locking::lock_file) {
    locking_ = locking_ == Locking::wal ? Locking::posix : Locking::lock_file;
    return true;
  }
  if (error.cause() == damaged && identity_) {
    if (const auto name = set_aside(file(), *identity_)) {
      complain_(options_.path,
                fmt::format("is damaged ({}), and has been set aside as {}", error.what(), *name));
    }
    if (identity_of(file()) != identity_) return true;
  }
  if (error.cause() == busy) impatient_until_ = Clock::now() + std::chrono::seconds(30);
  complain_(options_.path, fmt::format("cannot be used ({}), so what is tuned now may not outlive "
                                       "this process",
                                       error.what()));
  return false;
}

}  // namespace tilewright::cache
