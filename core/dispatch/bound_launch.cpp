#include "core/dispatch/bound_launch.hpp"

#include <algorithm>
#include <cstring>

namespace tilewright::core {

Address resolve(const Place& place, const CallMemory& memory) {
  switch (place.memory) {
    case Place::Memory::operand:
      return memory.operands[place.slot] + place.offset;
    case Place::Memory::scratch:
      return memory.scratch + place.offset;
    case Place::Memory::counters:
      return memory.counters + place.offset;
    case Place::Memory::packed:
      break;
  }
  return memory.packed + place.offset;
}

BoundLaunch::BoundLaunch(const Launch& launch, const Module& module, const CallMemory& memory)
    : launch_{.struct_size = sizeof(TwLaunch),
              .kernel = module.kernel.get(),
              .arguments = arguments_.data(),
              .workgroups = static_cast<uint32_t>(launch.workgroups()),
              .tensor_maps = map_pointers_.data()} {
  std::memset(&arguments_[launch.argument_bytes() - 8], 0, 8);
  std::ranges::copy(launch.arguments(), arguments_.begin());
  for (const auto& [offset, place] : launch.addresses()) {
    const Address address = resolve(place, memory);
    std::memcpy(&arguments_[offset], &address, sizeof address);
  }
  for (const auto& [map, place] : launch.tensor_maps()) {
    const uint32_t i = launch_.tensor_map_count++;
    maps_[i] = map;
    maps_[i].address = resolve(place, memory);
    map_pointers_[i] = &maps_[i];
  }
}

}  // namespace tilewright::core
