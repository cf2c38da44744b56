#pragma once

#include <tilewright/plugin.h>

#include <optional>
#include <string>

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

  /// Throws the exception that `status` stands for, with the plugin's message.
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
