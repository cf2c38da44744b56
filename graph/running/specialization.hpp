#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/dispatch/problem_table.hpp"
#include "graph/running/replay.hpp"

namespace tilewright::graph {

/// A network on one device for one set of tensor specs. Its problems are chosen as an operator's
/// are, and it follows when the tuner swaps a kernel. Safe from any thread.
class Specialization {
 public:
  /// Throws InvalidArgument if a step's tensors do not fit the device.
  Specialization(Program program, core::Device& device, bool has_default_outputs);

  const Program& program() const { return program_; }
  /// No `outputs` stands for those that a call allocates.
  bool serves(const core::Device& device, std::span<const Tensor> inputs,
              std::span<const Tensor> outputs) const;

  /// Tunes, compiles and loads what it has to.
  Executables select(core::Selector& selector, bool capturing);
  /// The same, and then uploads the constants.
  std::shared_ptr<Replay> replay(core::Selector& selector, bool capturing, ConstantPool& pool);
  /// After a failed launch: drops a kernel that is to blame, and returns whether there was one.
  bool give_way(core::Selector& selector);

 private:
  std::shared_ptr<Replay> current(bool capturing);

  const Program program_;
  core::Device& device_;
  bool has_default_outputs_;
  std::vector<std::shared_ptr<core::Choice>> choices_;  ///< by step; equal problems share one
  std::mutex mutex_;
  std::shared_ptr<Replay> replay_;
};

}  // namespace tilewright::graph
