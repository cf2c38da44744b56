// Cuts a line into its parts, knowing nothing of operators.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilewright::ops {

struct Item {
  std::string name;
  std::string value;
};

/// All trimmed, and all but the label in lower case.
struct LineParts {
  std::string operator_name;
  std::vector<Item> items;
  std::string label;
};

/// Throws InvalidArgument.
LineParts split_line(std::string_view line);

std::string_view trim(std::string_view text);
/// The trimmed pieces between separators: always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace tilewright::ops
