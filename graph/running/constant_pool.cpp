#include "graph/running/constant_pool.hpp"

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

bool ConstantPool::is_empty() {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

std::shared_ptr<ConstantPool::Entry> ConstantPool::entry_of(const core::Device& device,
                                                            const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find({&device, key}); found != entries_.end()) {
    return found->second;
  }
  std::erase_if(entries_, [](const auto& each) {
    if (each.second.use_count() > 1) return false;
    const std::lock_guard idle(each.second->mutex);
    return each.second->memory.expired();
  });
  return entries_[{&device, key}] = std::make_shared<Entry>();
}

ConstantPool::Memory ConstantPool::find_or_fill(core::Device& device, const std::string& key,
                                                int64_t bytes, const Fill& fill) {
  const std::shared_ptr<Entry> entry = entry_of(device, key);
  const std::lock_guard lock(entry->mutex);
  if (Memory memory = entry->memory.lock()) return memory;
  Memory memory = device.allocate(bytes).memory();
  const core::OwnedStream stream = device.create_stream();
  fill(stream.get(), core::address_of(memory.get()));
  device.synchronize(stream.get());
  entry->memory = memory;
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
