#include "ops/syntax/items.hpp"

#include <tilewright/problem_line.hpp>

#include <algorithm>

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";
constexpr size_t kNowhere = std::string_view::npos;

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

/// Takes the last word off the text that stands before an `=`.
std::string_view take_name(std::string_view& text) {
  const size_t start = text.find_last_of(kSpaces) + 1;
  const std::string_view name = text.substr(start);
  text = trim(text.substr(0, start));
  return name;
}

/// Python's habits: a comma after an item, and quotes around a keyword.
std::string_view bare_value(std::string_view value) {
  if (value.size() > 1 && value.back() == ',') value = trim(value.substr(0, value.size() - 1));
  const bool in_quotes = value.size() > 1 && value.front() == value.back() &&
                         (value.front() == '"' || value.front() == '\'');
  return in_quotes ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kSpaces);
  if (first == kNowhere) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != kNowhere; end = text.find(separator)) {
    pieces.push_back(trim(text.substr(0, end)));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(trim(text));
  return pieces;
}

// Values may hold spaces, so the line is cut at each `=`: the word before one is a name, and what
// comes before that word is the previous item's value.
LineParts split_line(std::string_view line) {
  if (line.size() > kMaxLineBytes) {
    refuse("the line has {} bytes, and the limit is {}", line.size(), kMaxLineBytes);
  }
  LineParts parts;
  const size_t comment = line.find('#');
  if (comment != kNowhere) parts.label = trim(line.substr(comment + 1));

  const std::string text = lower_case(line.substr(0, comment));
  std::vector<std::string_view> pieces = split(text, '=');
  for (size_t i = 0; i + 1 < pieces.size(); ++i) {
    parts.items.push_back({std::string(take_name(pieces[i])), {}});
    if (parts.items.back().name.empty()) refuse("an '=' has no name before it");
  }
  for (size_t i = 1; i < pieces.size(); ++i) parts.items[i - 1].value = bare_value(pieces[i]);

  const std::string_view head = pieces.front();
  if (head.empty()) refuse("a line starts with an operator's name, as in 'conv2d stride=2'");
  if (const size_t space = head.find_first_of(kSpaces); space != kNowhere) {
    refuse("{} after {} is not of the form name=value", quote(trim(head.substr(space))),
           quote(head.substr(0, space)));
  }
  parts.operator_name = head;
  return parts;
}

}  // namespace tilewright::ops
