#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilewright::core {

/// A variant's tunable numbers, by name.
class Config {
 public:
  using Item = std::pair<std::string, int64_t>;

  Config() = default;
  Config(std::initializer_list<Item> items) : items_(items) {}
  /// The inverse of `text`; nothing if it is malformed.
  static std::optional<Config> parse(std::string_view text);

  /// Throws Error if there is no such name.
  int operator[](std::string_view name) const;
  void set(std::string_view name, int64_t value);
  const std::vector<Item>& items() const { return items_; }
  /// "threads=256 vector=8"
  std::string text() const;

  friend bool operator==(const Config&, const Config&) = default;

 private:
  std::vector<Item> items_;
};

}  // namespace tilewright::core
