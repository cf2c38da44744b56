// Where a program's activations and scratch lie in one arena, and which steps wait for which.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/program.hpp"

namespace tilewright::graph {

/// Memory that is in use from one step to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  ///< one for each lifetime; multiples of 256
  int64_t bytes = 0;
  int64_t peak_live_bytes = 0;
};

/// Lifetimes that meet get memory apart.
ArenaLayout lay_out(std::span<const Lifetime> lifetimes);

/// What the kernels that were chosen for a step ask of memory.
struct StepNeeds {
  int64_t scratch_bytes = 0;
  bool inputs_intact = false;
};

struct MemoryPlan {
  MemoryPlan(const Program& program, std::span<const StepNeeds> needs);

  int64_t offset_of_buffer(int buffer) const { return arena.offsets[buffer]; }
  int64_t offset_of_scratch(int step) const { return arena.offsets[first_scratch + step]; }

  ArenaLayout arena;
  int first_scratch;
  /// For each step, the earlier ones that it has to wait for: those whose results it reads, and
  /// those whose memory it takes over. None follows from the others.
  std::vector<std::vector<int>> dependencies;
};

}  // namespace tilewright::graph
