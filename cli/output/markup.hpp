#pragma once

#include <string>
#include <string_view>

namespace tilewright::cli {

/// Text that stays text in HTML and SVG, attributes included.
inline std::string escaped(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"'";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string markup;
  for (const char& c : text) {
    const size_t special = kSpecial.find(c);
    markup += special == std::string_view::npos ? std::string_view(&c, 1) : kEntities[special];
  }
  return markup;
}

}  // namespace tilewright::cli
