#include "graph/plan.hpp"

#include <set>
#include <string_view>

#include "graph/memory_plan.hpp"

namespace tilewright::graph {
namespace {

// The steps that write what each step reads.
std::vector<NetworkPlan::Step> steps_of(const Program& program) {
  std::vector<NetworkPlan::Step> steps;
  std::vector<std::vector<int>> writers(program.buffers.size());
  for (const Step& step : program.steps) {
    std::set<int> sources;
    for (size_t slot = 0; slot < step.operands.size(); ++slot) {
      std::vector<int>& earlier = writers[step.operands[slot].buffer];
      if (step.writes(slot)) {
        earlier.push_back(static_cast<int>(steps.size()));
      } else {
        sources.insert(earlier.begin(), earlier.end());
      }
    }
    steps.push_back({step.line, step.nodes, {sources.begin(), sources.end()}});
  }
  return steps;
}

}  // namespace

NetworkPlan plan_of(const Program& program, std::span<const Step* const> rivals) {
  const MemoryPlan memory(program, std::vector<StepNeeds>(program.steps.size()));
  NetworkPlan plan{.steps = steps_of(program),
                   .outputs = program.outputs,
                   .arena_bytes = memory.arena.bytes,
                   .peak_live_bytes = memory.arena.peak_live_bytes};
  std::set<std::string_view> seen;
  for (const Step& step : program.steps) seen.insert(step.request.line);
  for (const Step* step : rivals) {
    if (seen.insert(step->request.line).second) plan.rivals.push_back({step->line, step->nodes});
  }
  return plan;
}

}  // namespace tilewright::graph
