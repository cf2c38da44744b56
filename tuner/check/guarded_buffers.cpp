#include "tuner/check/guarded_buffers.hpp"

#include <algorithm>

#include "core/base/math.hpp"

namespace tilewright::tuner {
namespace {

constexpr int64_t kGuardBytes = 4096;

Region region_of(const core::Operand& operand) {
  return Region::around(operand.span_bytes(), std::max(operand.alignment, size_of(operand.dtype)));
}

// Repeats the first `filled` bytes, doubling them with each copy.
void tile(core::Device& device, core::StreamHandle stream, core::Address address, int64_t filled,
          int64_t total) {
  for (; filled < total; filled *= 2) {
    device.copy(stream, address + filled, address, std::min(filled, total - filled));
  }
}

}  // namespace

Region Region::around(int64_t bytes, int alignment) {
  const int64_t leading = kGuardBytes + (alignment < kFullAlignment ? alignment : 0);
  return {.data = static_cast<core::Address>(leading),
          .data_bytes = bytes,
          .total_bytes = core::round_up(leading + bytes + kGuardBytes, 256)};
}

Region Region::moved_by(core::Address distance) const {
  return {begin + distance, data + distance, data_bytes, total_bytes};
}

int64_t set_bytes(const core::Problem& problem) {
  int64_t bytes = 0;
  for (const core::Operand& operand : problem.operands()) bytes += region_of(operand).total_bytes;
  return bytes;
}

GuardedBuffers::GuardedBuffers(core::Device& device, core::StreamHandle stream,
                               const core::Problem& problem, int sets)
    : device_(device), stream_(stream), problem_(problem), addresses_(sets) {
  for (const core::Operand& each : problem.operands()) {
    const Region region = region_of(each);
    const core::Buffer buffer = device.allocate(region.total_bytes * sets);
    operands_.push_back({buffer, region.moved_by(buffer.address())});
    for (int set = 0; set < sets; ++set) addresses_[set].push_back(operand(each.slot, set).data);
  }
}

Region GuardedBuffers::operand(int slot, int set) const {
  const Region& first = operands_[slot].region;
  return first.moved_by(first.total_bytes * set);
}

core::CallMemory GuardedBuffers::memory(int set) const {
  return {.operands = addresses_[set],
          .scratch = scratch().data,
          .counters = counters().data,
          .packed = packed().data};
}

void GuardedBuffers::load(const Inputs& inputs, int set) {
  for (const core::Operand& input : problem_.operands()) {
    if (input.is_output) continue;
    const Region region = operand(input.slot, set);
    const std::vector<std::byte>& period = inputs.bytes[input.slot];
    poison(region);
    if (period.empty()) continue;
    device_.upload(stream_, region.data, period.data(), std::ssize(period));
    tile(device_, stream_, region.data, std::ssize(period), region.data_bytes);
  }
}

void GuardedBuffers::replicate_inputs() {
  for (const core::Operand& input : problem_.operands()) {
    if (input.is_output) continue;
    const Region first = operand(input.slot);
    tile(device_, stream_, first.begin, first.total_bytes, first.total_bytes * sets());
  }
}

void GuardedBuffers::prepare(const core::Plan& plan) {
  resize(scratch_, plan.scratch_bytes);
  resize(packed_, plan.packed_bytes);
  resize(counters_, plan.counter_bytes);
  if (plan.counter_bytes > 0) device_.fill(stream_, counters().data, 0, plan.counter_bytes);
}

void GuardedBuffers::poison_outputs() {
  for (const core::Operand& output : problem_.operands()) {
    if (output.is_output) poison(operand(output.slot));
  }
}

void GuardedBuffers::poison(const Region& region) {
  device_.fill(stream_, region.begin, kPoison, region.total_bytes);
}

void GuardedBuffers::resize(Storage& storage, int64_t bytes) {
  storage.region = {};
  if (bytes == 0) return;
  const Region region = Region::around(bytes);
  if (storage.buffer.bytes() < region.total_bytes) {
    storage.buffer = {};  // first, so that the two need not fit together
    storage.buffer = device_.allocate(region.total_bytes);
  }
  storage.region = region.moved_by(storage.buffer.address());
  poison(storage.region);
}

}  // namespace tilewright::tuner
