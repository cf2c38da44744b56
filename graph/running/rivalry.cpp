#include "graph/running/rivalry.hpp"

#include <map>
#include <span>
#include <string_view>

namespace tilewright::graph {
namespace {

using Need = core::Selector::Need;

/// Less stays in L2, and then the launches decide, which the plain form can overlap.
constexpr int64_t kFewestBytesSaved = int64_t{16} << 20;

std::vector<Need> difference(const Program& program, const Program& other) {
  std::map<std::string_view, Need> by_line;
  for (const Step& step : program.steps) {
    ++by_line.try_emplace(step.request.line, Need{&step.request, 0}).first->second.steps;
  }
  for (const Step& step : other.steps) {
    if (const auto same = by_line.find(step.request.line); same != by_line.end()) {
      --same->second.steps;
    }
  }
  std::vector<Need> needs;
  for (const auto& [line, need] : by_line) {
    if (need.steps > 0) needs.push_back(need);
  }
  return needs;
}

int64_t bytes_of(std::span<const Need> needs) {
  int64_t bytes = 0;
  for (const Need& need : needs) bytes += need.steps * need.request->problem->bytes_moved();
  return bytes;
}

std::optional<double> seconds_of(std::span<const Need> needs, tuner::Tuner& tuner,
                                 const core::Device& device) {
  double seconds = 0;
  for (const Need& need : needs) {
    const auto winners = tuner.context().store.winners({*need.request, device});
    if (winners.empty() || winners.front().record.seconds <= 0) return {};
    seconds += need.steps * winners.front().record.seconds;
  }
  return seconds;
}

}  // namespace

Rivalry::Rivalry(const Forms& forms) {
  if (!forms.lean) return;
  plain_ = difference(forms.plain, *forms.lean);
  lean_ = difference(*forms.lean, forms.plain);
  if (bytes_of(plain_) - bytes_of(lean_) < kFewestBytesSaved) lean_.clear();
}

std::optional<bool> Rivalry::is_lean_faster(tuner::Tuner& tuner, const core::Device& device) const {
  if (!is_open()) return false;
  const std::optional<double> lean = seconds_of(lean_, tuner, device);
  if (!lean) return {};
  // A cache that was exported for what really ran has only the winning form.
  const std::optional<double> plain = seconds_of(plain_, tuner, device);
  return !plain || *lean < *plain;
}

void Rivalry::tune_lean(tuner::Tuner& tuner, core::Device& device) const {
  if (seconds_of(plain_, tuner, device)) tuner.select_all(lean_, device, /*capturing=*/false);
}

}  // namespace tilewright::graph
