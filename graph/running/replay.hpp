// A program with its kernels, constants and memory plan on one device. It runs below the
// dispatcher, on plain addresses, since its buffers interleave and are reused.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/dispatch/arenas.hpp"
#include "core/dispatch/launch_graph.hpp"
#include "graph/memory_plan.hpp"
#include "graph/running/constant_pool.hpp"

namespace tilewright::graph {

using Executables = std::vector<std::shared_ptr<const core::Executable>>;

/// Safe from any thread.
class Replay {
 public:
  /// `executables` has one for each step. The program has to outlive every `launch`.
  Replay(const Program& program, core::Device& device, Executables executables, ConstantPool& pool);

  const Executables& executables() const { return executables_; }
  int64_t arena_bytes() const { return plan_.arena.bytes; }

  /// Once it has run on that stream, this allocates nothing. A `borrowed` arena, unless 0, takes
  /// the place of the stream's own.
  void launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
              core::Address borrowed, core::StreamHandle stream, const TwStreamState& state,
              core::Arenas& arenas);

 private:
  /// The recording of one stream, and the addresses that it has now.
  struct Recording {
    std::mutex mutex;
    std::optional<core::LaunchGraph> graph;
    std::vector<core::Address> buffers;
    std::vector<std::vector<core::Address>> operands;  ///< by step
    core::Address arena = 0;
    core::Address counters = 0;
  };

  void load_constants(ConstantPool& pool);
  std::shared_ptr<Recording> recording_of(const TwStreamState& state);
  /// Returns whether an operand has moved.
  bool locate_operands(Recording& recording, int step) const;
  core::CallMemory memory_of(const Recording& recording, int step) const;
  void record(Recording& recording) const;

  const Program& program_;
  core::Device& device_;
  Executables executables_;
  MemoryPlan plan_;
  std::vector<ConstantPool::Memory> constants_;  ///< by buffer
  std::vector<ConstantPool::Memory> packed_;     ///< by step; null if it packs on each call
  std::vector<int64_t> counter_offsets_;         ///< by step, and then their end

  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Recording>> recordings_;  ///< by stream
};

}  // namespace tilewright::graph
