#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/dispatch/jit.hpp"

namespace tilewright::core {

/// The memories of one call, sized as the plan asks.
struct CallMemory {
  std::span<const Address> operands;  ///< by slot
  Address scratch = 0;
  Address counters = 0;
  Address packed = 0;
};

/// A plan with its kernels loaded. Launching allocates nothing.
class Executable {
 public:
  /// Compiles what it has to. Throws CompileError.
  static std::shared_ptr<const Executable> build(Jit& jit, Device& device, Plan plan);
  /// Null if a kernel would have to be compiled.
  static std::shared_ptr<const Executable> build_if_compiled(Jit& jit, Device& device, Plan plan);

  /// `modules` are those of the packing, then those of the launches.
  Executable(Device& device, Plan plan, std::vector<std::shared_ptr<const Module>> modules);

  void pack(StreamHandle stream, const CallMemory& memory) const;
  /// What `pack` wrote has to be there.
  void launch(StreamHandle stream, const CallMemory& memory) const;

  /// Equal for executables that pack the same weights to the same bytes, as a layer's sizes do.
  const std::string& packing_digest() const { return packing_digest_; }
  const Plan& plan() const { return plan_; }
  const std::vector<std::shared_ptr<const Module>>& modules() const { return modules_; }

 private:
  void submit(const Launch& launch, const Module& module, StreamHandle stream,
              const CallMemory& memory) const;

  Device& device_;
  Plan plan_;
  std::vector<std::shared_ptr<const Module>> modules_;
  std::string packing_digest_;
};

}  // namespace tilewright::core
