#include "ops/syntax/refusal.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace tilewright::ops {
namespace {

constexpr size_t kLongestQuote = 60;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// An abbreviation counts as near, however much of the name it leaves out.
size_t distance_between(std::string_view given, std::string_view name) {
  const size_t distance = edit_distance(given, name);
  const bool abbreviates = given.size() >= 3 && name.starts_with(given);
  return abbreviates ? std::min<size_t>(distance, 2) : distance;
}

}  // namespace

std::string quote(std::string_view text) {
  std::string result = "'";
  for (const char letter : text.substr(0, kLongestQuote)) {
    const bool printable = letter >= ' ' && letter <= '~';
    result += printable ? std::string(1, letter)
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
  }
  return result + (text.size() > kLongestQuote ? "...'" : "'");
}

std::string one_of(std::span<const std::string_view> names) {
  std::string result;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) result += i + 1 < names.size() ? ", " : " or ";
    result += names[i];
  }
  return result;
}

std::string suggestion(std::string_view given, std::span<const std::string_view> known) {
  given = given.substr(0, kLongestQuote);
  const auto distance = [&](std::string_view name) { return distance_between(given, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && distance(*nearest) <= std::max<size_t>(2, given.size() / 3)) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return "use " + one_of(known);
}

}  // namespace tilewright::ops
