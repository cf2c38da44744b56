#pragma once

#include <tilewright/plugin.h>

#include <optional>
#include <string>

#include "core/base/process.hpp"
#include "core/device/target.hpp"

namespace tilewright::core {

/// A backend's table, and the part of it that needs no device.
class Plugin {
 public:
  /// Throws Error if the table is of another major version or lacks a required entry.
  explicit Plugin(const TwPlugin* table);

  const std::string& name() const { return name_; }
  const TwPlugin& table() const { return table_; }
  const std::string& prelude_digest() const { return prelude_digest_; }

  /// Nothing if the target is not one of this backend's.
  std::optional<Target> find_target(const std::string& name) const;
  /// Nothing if the compiler is not installed. Opens the compiler, which takes time.
  std::optional<std::string> compiler_version() const;
  std::string compile(const TwSource& source) const;

  /// Calls an entry of the table. Throws the exception that its status stands for, with the
  /// plugin's message.
  template <class Entry, class... Arguments>
  void call(Entry TwPlugin::* entry, Arguments... arguments) const {
    const BackendCall scope;
    check((table_.*entry)(arguments...));
  }
  /// Calls an entry that frees something, unless that is the parent process's.
  template <class Entry, class... Arguments>
  void call_to_free(Entry TwPlugin::* entry, Arguments... arguments) const {
    if (is_forked_child()) return;
    const BackendCall scope;
    (table_.*entry)(arguments...);
  }
  void check(TwStatus status) const {
    if (status != TW_OK) fail(status);
  }

 private:
  [[noreturn]] void fail(TwStatus status) const;

  TwPlugin table_{};
  std::string name_;
  std::string prelude_digest_;
};

}  // namespace tilewright::core
