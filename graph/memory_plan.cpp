#include "graph/memory_plan.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>

#include "core/base/math.hpp"

namespace tilewright::graph {
namespace {

constexpr int64_t kAlignment = 256;

int64_t room_for(const Lifetime& lifetime) { return core::round_up(lifetime.bytes, kAlignment); }

// Each in turn goes to the lowest gap that the earlier ones leave during its lifetime.
ArenaLayout first_fit(std::span<const Lifetime> lifetimes, const std::vector<int>& order) {
  ArenaLayout layout{.offsets = std::vector<int64_t>(lifetimes.size())};
  std::vector<int> by_offset;
  for (const int index : order) {
    const Lifetime& next = lifetimes[index];
    int64_t& offset = layout.offsets[index];
    for (const int other : by_offset) {
      if (lifetimes[other].last < next.first || next.last < lifetimes[other].first) continue;
      if (offset + room_for(next) <= layout.offsets[other]) break;
      offset = std::max(offset, layout.offsets[other] + room_for(lifetimes[other]));
    }
    const auto offset_of = [&](int other) { return layout.offsets[other]; };
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, offset_of), index);
    layout.bytes = std::max(layout.bytes, offset + room_for(next));
  }
  return layout;
}

int64_t peak_of(std::span<const Lifetime> lifetimes) {
  std::map<int, int64_t> changes;
  for (const Lifetime& lifetime : lifetimes) {
    changes[lifetime.first] += room_for(lifetime);
    changes[lifetime.last + 1] -= room_for(lifetime);
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (const auto& [step, change] : changes) peak = std::max(peak, live += change);
  return peak;
}

// Those of the buffers, which take no room unless they are activations, then each step's scratch.
std::vector<Lifetime> lifetimes_of(const Program& program, std::span<const StepNeeds> needs) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    for (const Place& place : program.steps[step].operands) {
      const Buffer& buffer = program.buffers[place.buffer];
      if (buffer.kind != Buffer::Kind::activation) continue;
      Lifetime& lifetime = lifetimes[place.buffer];
      lifetime = {buffer.spec.span_bytes(), lifetime.bytes > 0 ? lifetime.first : step, step};
    }
    lifetimes.push_back({needs[step].scratch_bytes, step, step});
  }
  return lifetimes;
}

// Whether the step's last output is all of an activation, and may have the memory of `buffer`.
bool can_overwrite(const Program& program, const Step& step, int buffer) {
  const core::Problem& problem = *step.request.problem;
  const auto is_as_large = [&](const Buffer& whole) {
    return whole.kind == Buffer::Kind::activation &&
           whole.spec.span_bytes() == problem.operands().back().span_bytes();
  };
  return is_as_large(program.buffers[step.operands.back().buffer]) &&
         is_as_large(program.buffers[buffer]) &&
         std::ranges::all_of(problem.operands(), [&](const core::Operand& each) {
           return step.operands[each.slot].buffer != buffer || problem.can_overwrite(each);
         });
}

// For each lifetime, the one whose memory it has. A step that can run in place puts its result over
// an operand that nothing needs later, unless a plugin's kernel may serve it.
std::vector<int> owners_of(const Program& program, std::span<const StepNeeds> needs,
                           std::span<const Lifetime> lifetimes) {
  std::vector<int> owners(lifetimes.size());
  std::iota(owners.begin(), owners.end(), 0);
  for (int index = 0; index < std::ssize(program.steps); ++index) {
    const Step& step = program.steps[index];
    if (needs[index].inputs_intact || !step.request.added_variants.empty()) continue;
    const auto replaced = std::ranges::find_if(step.operands, [&](const Place& place) {
      return lifetimes[place.buffer].first < index && lifetimes[place.buffer].last == index &&
             can_overwrite(program, step, place.buffer);
    });
    if (replaced != step.operands.end()) {
      owners[step.operands.back().buffer] = owners[replaced->buffer];
    }
  }
  return owners;
}

ArenaLayout lay_out_in_place(std::vector<Lifetime> lifetimes, const std::vector<int>& owners) {
  for (int i = 0; i < std::ssize(owners); ++i) {
    if (owners[i] == i) continue;
    lifetimes[owners[i]].last = std::max(lifetimes[owners[i]].last, lifetimes[i].last);
    lifetimes[i].bytes = 0;
  }
  ArenaLayout layout = lay_out(lifetimes);
  for (size_t i = 0; i < owners.size(); ++i) layout.offsets[i] = layout.offsets[owners[i]];
  return layout;
}

struct Access {
  int memory;  ///< the number of its lifetime
  bool writes;
  int64_t begin, end;  ///< in the arena; empty outside it
};

// Each element of a buffer is written once, so the writers of a concatenation's parts are
// independent, and a write cannot spoil an earlier read of the same buffer.
bool must_follow(std::span<const Access> later, std::span<const Access> earlier) {
  for (const Access& b : later) {
    for (const Access& a : earlier) {
      const bool overlap = std::max(a.begin, b.begin) < std::min(a.end, b.end);
      if (a.memory == b.memory ? a.writes && !b.writes : overlap) return true;
    }
  }
  return false;
}

// Going backwards, a step that an edge already leads to, however indirectly, needs none of its own.
std::vector<std::vector<int>> dependencies_of(const std::vector<std::vector<Access>>& accesses) {
  constexpr size_t kWordBits = 1024;
  using StepSet = std::vector<std::bitset<kWordBits>>;
  std::vector<StepSet> ancestors;
  std::vector<std::vector<int>> dependencies(accesses.size());
  for (size_t step = 0; step < accesses.size(); ++step) {
    StepSet reached(step / kWordBits + 1);
    for (size_t earlier = step; earlier-- > 0;) {
      if (reached[earlier / kWordBits][earlier % kWordBits]) continue;
      if (!must_follow(accesses[step], accesses[earlier])) continue;
      dependencies[step].push_back(static_cast<int>(earlier));
      for (size_t word = 0; word < ancestors[earlier].size(); ++word) {
        reached[word] |= ancestors[earlier][word];
      }
      reached[earlier / kWordBits].set(earlier % kWordBits);
    }
    ancestors.push_back(std::move(reached));
  }
  return dependencies;
}

}  // namespace

// The best layout is NP-hard to find. Largest first is nearly always close to it, and the other
// orders cover most of the cases where it is not.
ArenaLayout lay_out(std::span<const Lifetime> lifetimes) {
  using Priority = double (*)(const Lifetime&);
  constexpr Priority kPriorities[] = {
      [](const Lifetime& each) { return static_cast<double>(each.bytes); },
      [](const Lifetime& each) { return each.bytes * (each.last - each.first + 1.0); },
      [](const Lifetime& each) { return static_cast<double>(each.last - each.first); },
      [](const Lifetime& each) { return static_cast<double>(each.last); },
      [](const Lifetime& each) { return static_cast<double>(-each.first); },
  };
  std::vector<int> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int index) { return lifetimes[index].bytes == 0; });

  const int64_t peak = peak_of(lifetimes);
  std::optional<ArenaLayout> best;
  for (const Priority priority : kPriorities) {
    std::ranges::stable_sort(order, std::greater(),
                             [&](int index) { return priority(lifetimes[index]); });
    ArenaLayout layout = first_fit(lifetimes, order);
    if (!best || layout.bytes < best->bytes) best = std::move(layout);
    if (best->bytes == peak) break;
  }
  best->peak_live_bytes = peak;
  return *best;
}

MemoryPlan::MemoryPlan(const Program& program, std::span<const StepNeeds> needs)
    : first_scratch(static_cast<int>(program.buffers.size())) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(program, needs);
  arena = lay_out_in_place(lifetimes, owners_of(program, needs, lifetimes));
  const auto access = [&](int memory, bool writes) {
    const int64_t begin = arena.offsets[memory];
    return Access{memory, writes, begin, begin + lifetimes[memory].bytes};
  };
  std::vector<std::vector<Access>> accesses;
  for (const Step& step : program.steps) {
    std::vector<Access> own = {access(first_scratch + static_cast<int>(accesses.size()), true)};
    for (size_t slot = 0; slot < step.operands.size(); ++slot) {
      own.push_back(access(step.operands[slot].buffer, step.writes(slot)));
    }
    accesses.push_back(std::move(own));
  }
  dependencies = dependencies_of(accesses);
}

}  // namespace tilewright::graph
