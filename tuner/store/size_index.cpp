#include "tuner/store/size_index.hpp"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "tuner/store/family.hpp"

namespace tilewright::tuner {

bool Reach::spans(int64_t a, int64_t b) const {
  constexpr int64_t kMostMargin = 4;
  const auto [low, high] = std::minmax(a, b);
  const int64_t margin = has_margin ? std::min(low / 2, kMostMargin) : 0;
  return a == b || static_cast<double>(high - margin) <= ratio * static_cast<double>(low);
}

void SizeIndex::add(const std::string& line, core::SizedLine sized) {
  if (!lines_.insert(line).second) return;
  if (std::exchange(has_found_, false)) ++generation_;
  by_layer_[sized.layer].push_back({line, std::move(sized.sizes), generation_});
  std::string& plainest = by_unfused_[sized.unfused];
  if (plainest.empty() || line.size() < plainest.size()) plainest = line;
}

std::vector<std::string> SizeIndex::near(const core::SizedLine& sized, Reach reach) {
  const auto layer = by_layer_.find(sized.layer);
  if (layer == by_layer_.end()) return {};
  std::vector<std::tuple<int64_t, double, std::string_view>> found;
  for (const Entry& entry : layer->second) {
    if (!std::ranges::equal(entry.sizes, sized.sizes, std::bind_front(&Reach::spans, reach)))
      continue;
    found.emplace_back(entry.generation, distance(entry.sizes, sized.sizes), entry.line);
  }
  std::ranges::sort(found);
  has_found_ |= !found.empty();
  std::vector<std::string> lines;
  for (const auto& [generation, apart, line] : found) lines.emplace_back(line);
  return lines;
}

std::optional<std::string> SizeIndex::with_other_epilogue(const core::SizedLine& sized) const {
  const auto found = by_unfused_.find(sized.unfused);
  return found == by_unfused_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tilewright::tuner
