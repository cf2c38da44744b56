#include "core/dispatch/executable.hpp"

#include <fmt/format.h>

#include "core/base/hash.hpp"
#include "core/dispatch/bound_launch.hpp"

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
    : device_(device), plan_(std::move(plan)), modules_(std::move(modules)) {
  for (size_t i = 0; i < plan_.packing.size(); ++i) {
    const Launch& launch = plan_.packing[i];
    std::string sizes = fmt::format("{} {}", plan_.packed_bytes, launch.workgroups());
    for (const auto& each : launch.addresses()) sizes += fmt::format(" {}", each.place.offset);
    const std::string_view arguments(reinterpret_cast<const char*>(launch.arguments().data()),
                                     launch.arguments().size());
    packing_digest_ = digest({packing_digest_, modules_[i]->binary.key, sizes, arguments});
  }
}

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
  if (launch.workgroups() > 0) device_.launch(stream, BoundLaunch(launch, module, memory).get());
}

}  // namespace tilewright::core
