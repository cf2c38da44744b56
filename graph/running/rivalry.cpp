#include "graph/running/rivalry.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace tilewright::graph {
namespace {

using Steps = std::vector<const Step*>;

/// Less stays in L2. Then the launches decide, and only a shorter chain of them can gain.
constexpr int64_t kFewestBytesSaved = int64_t{16} << 20;

/// Where a tensor's elements lie, whatever the order of its axes.
std::set<std::pair<int64_t, int64_t>> footprint_of(const TensorSpec& spec) {
  std::set<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (spec.shape[axis] > 1) axes.emplace(spec.strides[axis], spec.shape[axis]);
  }
  return axes;
}

/// One form's steps, as they are shared out among the contests.
class Side {
 public:
  explicit Side(const Program& program) : program_(program), uses_(program.buffers.size()) {
    for (const Step& step : program.steps) {
      rest.push_back(&step);
      for (const std::string& node : step.nodes) by_node_.emplace(node, &step);
      for (const Place& place : step.operands) ++uses_[place.buffer];
    }
  }

  Steps steps_of(const Rewrite& rewrite) const {
    std::set<const Step*> steps;
    for (const std::string& node : rewrite) {
      const auto [first, last] = by_node_.equal_range(node);
      for (auto each = first; each != last; ++each) steps.insert(each->second);
    }
    return {steps.begin(), steps.end()};
  }

  /// The tensors that `steps` share with other steps or with the caller.
  auto border_of(const Steps& steps) const {
    std::map<int, int> own_uses;
    for (const Step* step : steps) {
      for (const Place& place : step->operands) ++own_uses[place.buffer];
    }
    std::set<decltype(footprint_of({}))> border;
    for (const Step* step : steps) {
      for (size_t slot = 0; slot < step->operands.size(); ++slot) {
        const int buffer = step->operands[slot].buffer;
        const Buffer::Kind kind = program_.buffers[buffer].kind;
        const bool is_inner = kind == Buffer::Kind::activation && own_uses[buffer] == uses_[buffer];
        if (is_inner || kind == Buffer::Kind::constant) continue;
        border.insert(footprint_of(step->request.problem->operands()[slot]));
      }
    }
    return border;
  }

  Steps rest;  ///< in no contest yet

 private:
  const Program& program_;
  std::multimap<std::string_view, const Step*> by_node_;
  std::vector<int> uses_;  ///< by buffer
};

/// Of `steps`, those that no step of `others` cancels by having the same line.
Steps difference(Steps steps, const Steps& others) {
  std::map<std::string_view, int> counts;
  for (const Step* step : others) ++counts[step->request.line];
  std::erase_if(steps, [&](const Step* step) { return counts[step->request.line]-- > 0; });
  return steps;
}

int64_t bytes_of(const Steps& steps) {
  int64_t bytes = 0;
  for (const Step* step : steps) {
    const core::Problem& problem = *step->request.problem;
    bytes += problem.bytes_moved() + problem.bytes_reread();
  }
  return bytes;
}

std::optional<double> seconds_of(const Steps& steps, tuner::Tuner& tuner,
                                 const core::Device& device) {
  double seconds = 0;
  for (const Step* step : steps) {
    const auto winners = tuner.context().store.winners({step->request, device});
    if (winners.empty() || winners.front().record.seconds <= 0) return {};
    seconds += winners.front().record.seconds;
  }
  return seconds;
}

}  // namespace

// A rewrite that no other step can notice has a contest to itself, and the rest share one. So any
// set of winners needs only problems of the two forms.
Rivalry::Rivalry(const Forms& forms) {
  if (!forms.lean) return;
  Side plain(forms.plain), lean(*forms.lean);
  int64_t bytes_saved = bytes_of(plain.rest) - bytes_of(lean.rest);

  std::map<std::string_view, int> claims;
  for (const Rewrite& rewrite : forms.rewrites) {
    for (const std::string& node : rewrite) ++claims[node];
  }
  Rewrites entangled;
  std::vector<Contest> for_traffic;
  for (const Rewrite& rewrite : forms.rewrites) {
    const Steps before = plain.steps_of(rewrite), after = lean.steps_of(rewrite);
    if (std::ranges::any_of(rewrite, [&](const std::string& node) { return claims[node] > 1; }) ||
        plain.border_of(before) != lean.border_of(after)) {
      entangled.insert(rewrite);
      continue;
    }
    const bool shortens = after.size() < before.size();
    if (shortens) bytes_saved -= bytes_of(before) - bytes_of(after);
    (shortens ? contests_ : for_traffic).push_back({before, after, {rewrite}});
    for (const Step* step : before) std::erase(plain.rest, step);
    for (const Step* step : after) std::erase(lean.rest, step);
  }
  if (bytes_saved < kFewestBytesSaved) return;
  contests_.insert(contests_.end(), for_traffic.begin(), for_traffic.end());
  if (entangled.empty()) return;
  contests_.push_back(
      {difference(plain.rest, lean.rest), difference(lean.rest, plain.rest), std::move(entangled)});
}

std::vector<const Step*> Rivalry::steps() const {
  Steps all;
  for (const Contest& contest : contests_) {
    all.insert(all.end(), contest.plain.begin(), contest.plain.end());
    all.insert(all.end(), contest.lean.begin(), contest.lean.end());
  }
  return all;
}

Rewrites Rivalry::winners(tuner::Tuner& tuner, const core::Device& device) const {
  Rewrites all;
  for (const Contest& contest : contests_) {
    const std::optional<double> lean = seconds_of(contest.lean, tuner, device);
    if (!lean) continue;
    // A cache that was exported for what really ran has only the winning form.
    const std::optional<double> plain = seconds_of(contest.plain, tuner, device);
    if (plain && *plain <= *lean) continue;
    all.insert(contest.rewrites.begin(), contest.rewrites.end());
  }
  return all;
}

bool Rivalry::is_settled(tuner::Tuner& tuner, const core::Device& device) const {
  return std::ranges::all_of(contests_, [&](const Contest& contest) {
    return seconds_of(contest.lean, tuner, device).has_value();
  });
}

void Rivalry::tune_lean(tuner::Tuner& tuner, core::Device& device) const {
  std::map<std::string_view, core::Selector::Need> by_line;
  for (const Contest& contest : contests_) {
    if (!seconds_of(contest.plain, tuner, device)) continue;
    for (const Step* step : contest.lean) {
      ++by_line.try_emplace(step->request.line, &step->request, 0).first->second.steps;
    }
  }
  std::vector<core::Selector::Need> needs;
  for (const auto& [line, need] : by_line) needs.push_back(need);
  if (!needs.empty()) tuner.select_all(needs, device, /*capturing=*/false);
}

}  // namespace tilewright::graph
