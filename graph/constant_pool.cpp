#include "graph/constant_pool.hpp"

#include <fmt/format.h>

#include <array>

#include "core/base/hash.hpp"
#include "core/dispatch/dispatcher.hpp"

namespace tilewright::graph {
namespace {

std::string key_of(const Buffer& buffer) {
  return core::digest({buffer.constant->key, buffer.spec.text()});
}

}  // namespace

ConstantPool::Memory ConstantPool::find_or_fill(core::Device& device, const std::string& key,
                                                int64_t bytes, const Fill& fill) {
  const std::lock_guard lock(mutex_);
  const auto found = memories_.find({&device, key});
  if (Memory memory = found != memories_.end() ? found->second.lock() : nullptr) return memory;
  Memory memory = device.allocate(bytes).memory();
  const core::OwnedStream stream = device.create_stream();
  fill(stream.get(), core::address_of(memory.get()));
  device.synchronize(stream.get());
  std::erase_if(memories_, [](const auto& entry) { return entry.second.expired(); });
  memories_[{&device, key}] = memory;
  return memory;
}

ConstantPool::Memory ConstantPool::upload(core::Device& device, const Buffer& buffer) {
  const int64_t bytes = buffer.spec.span_bytes();
  return find_or_fill(device, key_of(buffer), bytes, [&](core::StreamHandle stream, auto address) {
    const Tensor host = Tensor::empty(buffer.spec, Device());
    host.copy_from(buffer.constant->compute());
    device.upload(stream, address, host.data(), bytes);
  });
}

ConstantPool::Memory ConstantPool::pack(core::Device& device, const core::Executable& executable,
                                        int slot, const Buffer& weights, int64_t offset) {
  const std::string key =
      fmt::format("{} {} {}", key_of(weights), offset, executable.packing_digest());
  Memory unpacked;  // until the packing is over
  const auto fill = [&](core::StreamHandle stream, core::Address address) {
    unpacked = upload(device, weights);
    std::array<core::Address, core::kMaxOperands> operands{};
    operands[slot] = core::address_of(unpacked.get()) + offset;
    executable.pack(stream, {.operands = operands, .packed = address});
  };
  return find_or_fill(device, key, executable.plan().packed_bytes, fill);
}

}  // namespace tilewright::graph
