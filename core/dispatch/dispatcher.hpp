// The warm path: a lookup and a launch.
#pragma once

#include <tilewright/runtime.hpp>
#include <tilewright/tensor.hpp>

#include <memory>
#include <span>

#include "core/dispatch/selector.hpp"

namespace tilewright::core {

class PackedWeights;

inline constexpr int kMaxOperands = 16;

/// An operator with its parameters, as the dispatcher sees it.
class Lowering {
 public:
  virtual ~Lowering() = default;
  /// A digest of all that `lower` depends on beside its argument.
  virtual const std::string& identity() const = 0;
  /// Checks the tensors against the operator's rules. Throws InvalidArgument.
  virtual Request lower(std::span<const Tensor* const> tensors) const = 0;
};

struct Call {
  const Lowering& lowering;
  Device& device;
  /// Inputs, then outputs, all on `device`. An optional one that is not given is null.
  std::span<const Tensor* const> tensors;
  StreamHandle stream = nullptr;
  /// The caller's scratch, if any.
  Address workspace = 0;
  int64_t workspace_bytes = 0;
  /// The operator object's own, if its request has a constant operand.
  PackedWeights* packed_weights = nullptr;
};

/// Safe from any thread.
class Dispatcher {
 public:
  /// Of `settings` it takes the allocator, and the limits on what stays loaded.
  Dispatcher(Selector& selector, const Settings& settings);
  ~Dispatcher();

  /// Throws InvalidArgument if an output overlaps another tensor, or the workspace is too small.
  void dispatch(const Call& call);
  /// Does all that `dispatch` would but launch, and returns the workspace that the call needs. The
  /// tensors' memory is not touched.
  int64_t prepare(const Call& call);
  /// The same for calls on one device and stream, which are tuned together as a network's are.
  void prepare_all(std::span<const Call> calls);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tilewright::core
