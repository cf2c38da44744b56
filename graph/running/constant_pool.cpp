#include "graph/running/constant_pool.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "core/base/hash.hpp"
#include "core/dispatch/dispatcher.hpp"
#include "graph/source.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

std::string key_of(const Buffer& buffer) {
  return core::digest({buffer.constant->key, buffer.spec.text()});
}

bool has_layout(const TensorSpec& spec, const TensorSpec& wanted) {
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (spec.shape[axis] > 1 && spec.strides[axis] != wanted.strides[axis]) return false;
  }
  return spec.alignment >= wanted.alignment;
}

}  // namespace

ConstantPool::ConstantPool(const Source& source, const std::map<std::string, Tensor>& resident) {
  for (const auto& [name, tensor] : resident) {
    const ValueInfo& value = source.flow.values[source.id_of(name)];
    if (!value.constant) ops::refuse("%{} is given as resident, but is no constant", name);
    if (!tensor.defined() || tensor.dtype() != value.spec.dtype ||
        tensor.shape() != value.spec.shape) {
      ops::refuse("the resident tensor of %{} has to be {}, with any strides", name,
                  value.spec.text());
    }
    resident_[value.constant->key] = std::make_shared<Tensor>(tensor);
  }
}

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
  if (const auto found = resident_.find(buffer.constant->key); found != resident_.end()) {
    const std::shared_ptr<Tensor>& tensor = found->second;
    if (tensor->device().internal() == &device && has_layout(tensor->spec(), buffer.spec)) {
      return {tensor, tensor->data()};
    }
  }
  const int64_t bytes = buffer.spec.span_bytes();
  return find_or_fill(device, key_of(buffer), bytes, [&](core::StreamHandle stream, auto address) {
    Tensor host = buffer.constant->compute();
    if (!buffer.spec.is_contiguous()) {
      const Tensor values = std::exchange(host, Tensor::empty(buffer.spec, Device()));
      host.copy_from(values);
    }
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
