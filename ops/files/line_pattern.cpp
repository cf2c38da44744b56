#include "ops/files/line_pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

constexpr std::string_view kDots = "..";

bool is_space(char c) { return c == ' ' || c == '\t'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view take_front(std::string_view& text, bool (*belongs)(char)) {
  const auto taken = text.substr(0, std::ranges::find_if_not(text, belongs) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view take_back(std::string_view& text, bool (*belongs)(char)) {
  const auto taken =
      text.substr(text.rend() - std::find_if_not(text.rbegin(), text.rend(), belongs));
  text.remove_suffix(taken.size());
  return taken;
}

int64_t parse_end(std::string_view digits) {
  int64_t value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
    refuse("a range needs a whole number of at most 18 digits at each end, as in 100..3000");
  }
  return value;
}

}  // namespace

LinePattern::LinePattern(std::string_view line) {
  const size_t comment_bytes = line.size() - std::min(line.find('#'), line.size());
  for (size_t dots = line.find(kDots); dots < line.size() - comment_bytes;
       dots = line.find(kDots)) {
    std::string_view before = line.substr(0, dots);
    line.remove_prefix(dots + kDots.size());
    take_back(before, is_space);
    take_front(line, is_space);
    const Range range{parse_end(take_back(before, is_digit)),
                      parse_end(take_front(line, is_digit))};
    if (before.ends_with('-')) refuse("a range cannot have a negative end");
    if (range.first > range.last) {
      refuse("the range {0}..{1} runs backwards; write {1}..{0}", range.first, range.last);
    }
    const size_t index = std::ranges::find(ranges_, range) - ranges_.begin();
    if (index == ranges_.size()) ranges_.push_back(range);
    gaps_.push_back({std::string(before), index});
  }
  tail_ = line;
}

std::vector<std::string> LinePattern::expand(const std::function<std::vector<int64_t>(Range)>& pick,
                                             size_t limit) const {
  std::vector<std::vector<int64_t>> picked;
  size_t combinations = 1;
  for (const Range& range : ranges_) {
    combinations *= picked.emplace_back(pick(range)).size();
    if (combinations > limit) {
      refuse("its ranges make more than {} problems; narrow them, or use fewer on one line", limit);
    }
  }

  std::vector<std::string> lines(combinations);
  std::vector<int64_t> values(ranges_.size());
  for (size_t number = 0; number < combinations; ++number) {
    for (size_t rest = number, i = picked.size(); i-- > 0; rest /= picked[i].size()) {
      values[i] = picked[i][rest % picked[i].size()];
    }
    lines[number] = with_values(values);
  }
  return lines;
}

Range LinePattern::widest() const {
  return std::ranges::max(ranges_, {}, [](Range range) { return range.last - range.first; });
}

std::string LinePattern::in_step(int64_t value, int shift) const {
  const Range lead = widest();
  std::vector<int64_t> values;
  for (const Range& range : ranges_) {
    const long double steps = static_cast<long double>(value - lead.first) *
                              (range.last - range.first) /
                              std::max<int64_t>(lead.last - lead.first, 1);
    const int64_t follower = range.first + static_cast<int64_t>(steps);
    values.push_back(range == lead ? value
                                   : follower + std::clamp<int64_t>(shift, range.first - follower,
                                                                    range.last - follower));
  }
  return with_values(values);
}

std::string LinePattern::with_values(const std::vector<int64_t>& values) const {
  std::string line;
  for (const Gap& gap : gaps_) line += gap.text_before + std::to_string(values[gap.range]);
  return line + tail_;
}

}  // namespace tilewright::ops
