#pragma once

#include <array>

#include "core/dispatch/executable.hpp"

namespace tilewright::core {

Address resolve(const Place& place, const CallMemory& memory);

/// A plan's launch with the addresses of one call, as a plugin takes it. It allocates nothing.
class BoundLaunch {
 public:
  BoundLaunch(const Launch& launch, const Module& module, const CallMemory& memory);
  BoundLaunch(const BoundLaunch&) = delete;
  BoundLaunch& operator=(const BoundLaunch&) = delete;

  const TwLaunch& get() const { return launch_; }

 private:
  static constexpr size_t kMostMaps = TW_MAX_ARGUMENT_BYTES / TW_TENSOR_MAP_BYTES;

  alignas(8) std::array<std::byte, TW_MAX_ARGUMENT_BYTES> arguments_;
  std::array<TwTensorMap, kMostMaps> maps_;
  std::array<const TwTensorMap*, kMostMaps> map_pointers_;
  TwLaunch launch_;
};

}  // namespace tilewright::core
