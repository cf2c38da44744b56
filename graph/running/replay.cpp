#include "graph/running/replay.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "tuner/search/task_pool.hpp"

namespace tilewright::graph {
namespace {

using core::address_of;

/// Nobody reports that a stream is gone, so beyond this many all are recorded anew.
constexpr size_t kMostRecordings = 64;

bool packs_once(const Step& step, const core::Plan& plan) {
  return step.request.constant_slot && plan.packed_bytes > 0;
}

// Whether a call needs that operand, which it does not if only a packing that is done once reads
// it.
bool is_needed(const Step& step, const core::Plan& plan, int slot) {
  if (!packs_once(step, plan) || slot != *step.request.constant_slot) return true;
  const auto is_operand = [&](const auto& argument) {
    return argument.place.memory == core::Place::Memory::operand && argument.place.slot == slot;
  };
  return std::ranges::any_of(plan.launches, [&](const core::Launch& launch) {
    return std::ranges::any_of(launch.addresses(), is_operand) ||
           std::ranges::any_of(launch.tensor_maps(), is_operand);
  });
}

std::vector<StepNeeds> needs_of(const Program& program, const Executables& executables) {
  std::vector<StepNeeds> needs;
  for (size_t i = 0; i < executables.size(); ++i) {
    const core::Plan& plan = executables[i]->plan();
    needs.push_back(
        {packs_once(program.steps[i], plan) ? plan.scratch_bytes : plan.workspace_bytes(),
         plan.needs_inputs_intact});
  }
  return needs;
}

}  // namespace

Replay::Replay(const Program& program, core::Device& device, Executables executables,
               ConstantPool& pool)
    : program_(program),
      device_(device),
      executables_(std::move(executables)),
      plan_(program, needs_of(program, executables_)),
      constants_(program.buffers.size()),
      packed_(program.steps.size()),
      counter_offsets_{0} {
  // Steps may run side by side, so each has counters of its own.
  for (const auto& executable : executables_) {
    counter_offsets_.push_back(counter_offsets_.back() + executable->plan().counter_bytes);
  }
  load_constants(pool);
}

// The first set of shapes has every weight folded on the host, which is worth all its cores.
void Replay::load_constants(ConstantPool& pool) {
  tuner::TaskPool workers(pool.is_empty() ? tuner::available_cores() - 1 : 0);
  std::vector<tuner::Task<void>> tasks;
  std::set<int> uploaded;
  for (size_t i = 0; i < program_.steps.size(); ++i) {
    const Step& step = program_.steps[i];
    const core::Plan& plan = executables_[i]->plan();
    std::vector<int> buffers;
    for (int slot = 0; slot < std::ssize(step.operands); ++slot) {
      const int buffer = step.operands[slot].buffer;
      if (program_.buffers[buffer].kind == Buffer::Kind::constant && is_needed(step, plan, slot) &&
          uploaded.insert(buffer).second) {
        buffers.push_back(buffer);
      }
    }
    // The packing comes last, and so finds a weight that stays on the device already there.
    tasks.push_back(workers.submit([this, &pool, &step, &plan, buffers, i] {
      for (const int each : buffers)
        constants_[each] = pool.upload(device_, program_.buffers[each]);
      if (!packs_once(step, plan)) return;
      const Place& weight = step.operands[*step.request.constant_slot];
      packed_[i] = pool.pack(device_, *executables_[i], *step.request.constant_slot,
                             program_.buffers[weight.buffer], weight.offset);
    }));
  }
  for (const tuner::Task<void>& task : tasks) task.get();
}

std::shared_ptr<Replay::Recording> Replay::recording_of(const TwStreamState& state) {
  const std::lock_guard lock(mutex_);
  if (const auto found = recordings_.find(state.id); found != recordings_.end()) {
    return found->second;
  }
  if (recordings_.size() == kMostRecordings) recordings_.clear();
  auto recording = std::make_shared<Recording>();
  for (const auto& constant : constants_) recording->buffers.push_back(address_of(constant.get()));
  for (const Step& step : program_.steps) recording->operands.emplace_back(step.operands.size());
  return recordings_[state.id] = std::move(recording);
}

bool Replay::locate_operands(Recording& recording, int step) const {
  bool has_moved = false;
  core::Address* address = recording.operands[step].data();
  for (const Place& place : program_.steps[step].operands) {
    const core::Address base = program_.buffers[place.buffer].kind == Buffer::Kind::activation
                                   ? recording.arena + plan_.offset_of_buffer(place.buffer)
                                   : recording.buffers[place.buffer];
    has_moved |= std::exchange(*address++, base + place.offset) != base + place.offset;
  }
  return has_moved;
}

core::CallMemory Replay::memory_of(const Recording& recording, int step) const {
  const core::Address scratch = recording.arena + plan_.offset_of_scratch(step);
  return {.operands = recording.operands[step],
          .scratch = scratch,
          .counters = recording.counters + counter_offsets_[step],
          .packed = packed_[step] ? address_of(packed_[step].get())
                                  : scratch + executables_[step]->plan().scratch_bytes};
}

void Replay::record(Recording& recording) const {
  std::vector<core::LaunchGraph::Step> steps;
  for (int step = 0; step < std::ssize(executables_); ++step) {
    locate_operands(recording, step);
    steps.push_back({executables_[step], /*packs=*/!packed_[step], memory_of(recording, step),
                     plan_.dependencies[step]});
  }
  recording.graph.emplace(device_, steps);
}

void Replay::launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                    core::Address borrowed, core::StreamHandle stream, const TwStreamState& state,
                    core::Arenas& arenas) {
  if (executables_.empty()) return;
  const std::shared_ptr<core::Arena> arena = arenas.find(device_, stream, state);
  const std::shared_ptr<Recording> recording = recording_of(state);
  const std::scoped_lock turn(arena->mutex, recording->mutex);
  arenas.reserve(*arena, device_, stream, state, borrowed != 0 ? 0 : arena_bytes(),
                 counter_offsets_.back());
  const core::Address base = borrowed != 0 ? borrowed : arena->scratch.address();

  core::Address* buffer = recording->buffers.data();
  for (const std::span<const Tensor> tensors : {inputs, outputs}) {
    for (const Tensor& tensor : tensors) *buffer++ = address_of(tensor.data());
  }
  const bool arena_has_moved =
      recording->arena != base || recording->counters != arena->counters.address();
  recording->arena = base;
  recording->counters = arena->counters.address();
  try {
    if (!recording->graph) {
      record(*recording);
    } else {
      for (int step = 0; step < std::ssize(executables_); ++step) {
        if (locate_operands(*recording, step) || arena_has_moved) {
          recording->graph->rebind(step, memory_of(*recording, step));
        }
      }
    }
  } catch (...) {
    recording->graph.reset();  // it has some old addresses
    throw;
  }
  recording->graph->launch(stream);
}

}  // namespace tilewright::graph
