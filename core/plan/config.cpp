#include "core/plan/config.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace tilewright::core {

std::optional<Config> Config::parse(std::string_view text) {
  Config config;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const size_t equals = item.find('=');
    if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
    int64_t value = 0;
    const char* end = item.data() + item.size();
    const auto [stop, error] = std::from_chars(item.data() + equals + 1, end, value);
    if (error != std::errc() || stop != end) return std::nullopt;
    config.set(item.substr(0, equals), value);
  }
  return config;
}

int Config::operator[](std::string_view name) const {
  const auto item = std::ranges::find(items_, name, &Item::first);
  if (item == items_.end()) throw Error(fmt::format("configuration '{}' has no {}", text(), name));
  return static_cast<int>(item->second);
}

void Config::set(std::string_view name, int64_t value) {
  const auto item = std::ranges::find(items_, name, &Item::first);
  if (item == items_.end()) {
    items_.emplace_back(name, value);
  } else {
    item->second = value;
  }
}

std::string Config::text() const {
  std::string result;
  for (const auto& [name, value] : items_) {
    result += fmt::format("{}{}={}", result.empty() ? "" : " ", name, value);
  }
  return result;
}

}  // namespace tilewright::core
