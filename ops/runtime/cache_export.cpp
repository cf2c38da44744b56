// An export that keeps to one workload.
#include <tilewright/cache.hpp>

#include <algorithm>
#include <set>

#include "cache/maintenance.hpp"
#include "tuner/store/winner_store.hpp"

namespace tilewright {

CacheChange export_cache(const std::string& path, const std::string& to,
                         std::span<const std::string> lines) {
  const std::set<std::string> wanted(lines.begin(), lines.end());
  std::vector<tuner::FamilyMember> members;
  for (const std::string& line : wanted) members.push_back(tuner::FamilyMember::of(line));
  const auto keeps_range = [&](const cache::Range& range) {
    return std::ranges::any_of(members,
                               [&](const auto& each) { return tuner::contains(range, each); });
  };

  // A range's binaries are named by the winners within it.
  std::vector<cache::Range> ranges = cache::read_contents(path).ranges;
  std::erase_if(ranges, [&](const auto& each) { return each.low.empty() || !keeps_range(each); });
  const auto keeps_line = [&](const std::string& line) {
    const auto member = tuner::FamilyMember::of(line);
    return wanted.contains(line) || std::ranges::any_of(ranges, [&](const auto& each) {
             return tuner::contains(each, member);
           });
  };
  const cache::Selection selection{keeps_line, keeps_range};
  return cache::export_selection(path, to, &selection);
}

}  // namespace tilewright
