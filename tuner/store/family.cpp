#include "tuner/store/family.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <limits>

#include "core/base/text.hpp"

namespace tilewright::tuner {
namespace {

// The digits of "conv2d", "f16" and "0.5" are no numbers of their own.
bool continues_word(char previous) { return core::is_word(previous) || previous == '.'; }

// The length of an item with an expression, if `text` starts with one. Its integers are no extents.
size_t expression_length(std::string_view text) {
  if (!text.starts_with(' ')) return 0;
  const std::string_view item = text.substr(0, text.find(' ', 1));
  return item.find('(') == std::string_view::npos ? 0 : item.size();
}

double norm_of(const std::vector<int64_t>& numbers) {
  return distance(numbers, std::vector<int64_t>(numbers.size()));
}

}  // namespace

FamilyMember FamilyMember::of(std::string_view line) {
  FamilyMember member;
  const char* const end = line.data() + line.size();
  for (const char* at = line.data(); at != end;) {
    if (const size_t length = expression_length({at, end}); length > 0) {
      member.family.append(at, length);
      at += length;
      continue;
    }
    int64_t number = 0;
    const auto parsed = std::from_chars(at, end, number);
    if (parsed.ec == std::errc() && *at != '-' && (at == line.data() || !continues_word(at[-1]))) {
      member.family += '#';
      member.numbers.push_back(number);
      at = parsed.ptr;
    } else {
      member.family += *at++;
    }
  }
  return member;
}

bool FamilyMember::is_resized(const FamilyMember& other) const {
  if (family != other.family || numbers.size() != other.numbers.size()) return false;
  const auto differences_in = [&](size_t item) {
    if (item == std::string::npos) return 0;
    const auto numbers_before = [&](size_t place) {
      return std::ranges::count(std::string_view(family).substr(0, place), '#');
    };
    int differences = 0;
    for (auto i = numbers_before(item); i < numbers_before(family.find(']', item)); ++i) {
      differences += numbers[i] != other.numbers[i] ? 1 : 0;
    }
    return differences;
  };
  const size_t second_item = family.find(' ', family.find(']'));
  return differences_in(0) == 1 && differences_in(second_item) == 0;
}

double distance(const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
  if (a.size() != b.size()) return std::numeric_limits<double>::infinity();
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) sum += std::abs(std::log((a[i] + 1.0) / (b[i] + 1.0)));
  }
  return sum;
}

void FamilyIndex::add(const std::string& line) {
  const std::vector<int64_t> numbers = FamilyMember::of(line).numbers;
  lines_[{norm_of(numbers), line}] = numbers;
}

std::optional<std::string> FamilyIndex::nearest(const std::vector<int64_t>& numbers) const {
  constexpr double kRounding = 1e-9;
  const double norm = norm_of(numbers);
  std::pair<double, std::string_view> best(std::numeric_limits<double>::infinity(), "");
  const auto walk = [&](auto at, const auto& end) {
    for (; at != end && std::abs(at->first.first - norm) <= best.first + kRounding; ++at) {
      best = std::min(best, {distance(at->second, numbers), at->first.second});
    }
  };
  const auto middle = lines_.lower_bound({norm, ""});
  walk(middle, lines_.end());
  walk(std::make_reverse_iterator(middle), lines_.rend());
  return best.second.empty() ? std::nullopt : std::optional(std::string(best.second));
}

}  // namespace tilewright::tuner
