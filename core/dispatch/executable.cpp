#include "core/dispatch/executable.hpp"

#include <array>
#include <cstring>

namespace tilewright::core {
namespace {

using ModuleGetter = std::shared_ptr<const Module> (Jit::*)(Device&, const Launch&);

std::shared_ptr<const Executable> build_with(ModuleGetter get, Jit& jit, Device& device,
                                             Plan plan) {
  std::vector<std::shared_ptr<const Module>> modules;
  for (const auto* launches : {&plan.packing, &plan.launches}) {
    for (const Launch& launch : *launches) {
      if (!modules.emplace_back((jit.*get)(device, launch))) return nullptr;
    }
  }
  return std::make_shared<Executable>(device, std::move(plan), std::move(modules));
}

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

}  // namespace

std::shared_ptr<const Executable> Executable::build(Jit& jit, Device& device, Plan plan) {
  return build_with(&Jit::module, jit, device, std::move(plan));
}

std::shared_ptr<const Executable> Executable::build_if_compiled(Jit& jit, Device& device,
                                                                Plan plan) {
  return build_with(&Jit::compiled_module, jit, device, std::move(plan));
}

Executable::Executable(Device& device, Plan plan,
                       std::vector<std::shared_ptr<const Module>> modules)
    : device_(device), plan_(std::move(plan)), modules_(std::move(modules)) {}

void Executable::pack(StreamHandle stream, const CallMemory& memory) const {
  for (size_t i = 0; i < plan_.packing.size(); ++i) {
    submit(plan_.packing[i], *modules_[i], stream, memory);
  }
}

void Executable::launch(StreamHandle stream, const CallMemory& memory) const {
  for (size_t i = 0; i < plan_.launches.size(); ++i) {
    submit(plan_.launches[i], *modules_[plan_.packing.size() + i], stream, memory);
  }
}

void Executable::submit(const Launch& launch, const Module& module, StreamHandle stream,
                        const CallMemory& memory) const {
  if (launch.workgroups() == 0) return;
  alignas(8) std::array<std::byte, TW_MAX_ARGUMENT_BYTES> arguments;
  std::memset(&arguments[launch.argument_bytes() - 8], 0, 8);
  std::ranges::copy(launch.arguments(), arguments.begin());
  for (const auto& [offset, place] : launch.addresses()) {
    const Address address = resolve(place, memory);
    std::memcpy(&arguments[offset], &address, sizeof address);
  }

  constexpr size_t kMostMaps = TW_MAX_ARGUMENT_BYTES / TW_TENSOR_MAP_BYTES;
  std::array<TwTensorMap, kMostMaps> maps;
  std::array<const TwTensorMap*, kMostMaps> map_pointers;
  uint32_t map_count = 0;
  for (const auto& [map, place] : launch.tensor_maps()) {
    maps[map_count] = map;
    maps[map_count].address = resolve(place, memory);
    map_pointers[map_count] = &maps[map_count];
    ++map_count;
  }
  device_.launch(stream, {.struct_size = sizeof(TwLaunch),
                          .kernel = module.kernel.get(),
                          .arguments = arguments.data(),
                          .workgroups = static_cast<uint32_t>(launch.workgroups()),
                          .tensor_map_count = map_count,
                          .tensor_maps = map_pointers.data()});
}

}  // namespace tilewright::core
