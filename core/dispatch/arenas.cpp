#include "core/dispatch/arenas.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include "core/base/math.hpp"

namespace tilewright::core {

Arenas::~Arenas() {
  for (const auto& [key, entry] : entries_) std::get<Device*>(key)->collect_finished_captures();
}

std::shared_ptr<Arena> Arenas::find(Device& device, StreamHandle stream,
                                    const TwStreamState& state) {
  const Key key{&device, state.id, state.capture_id};
  std::shared_ptr<Arena> evicted;  // freed outside the lock
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    found->second.last_use = ++clock_;
    if (auto arena = found->second.arena.lock()) return arena;
  }
  evicted = make_room();
  auto arena = std::make_shared<Arena>();
  const bool capturing = state.capture_id != 0;
  if (capturing) device.keep_with_capture(stream, arena);
  entries_[key] = {arena, capturing ? nullptr : arena, ++clock_};
  return arena;
}

// Nobody reports that an application's stream is gone, so the arena used least lately goes.
std::shared_ptr<Arena> Arenas::make_room() {
  constexpr int kMostStreams = 64;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.arena.expired(); });
  int streams = 0;
  Entry* oldest = nullptr;
  for (auto& [key, entry] : entries_) {
    if (!entry.owner) continue;
    ++streams;
    if (oldest == nullptr || entry.last_use < oldest->last_use) oldest = &entry;
  }
  return streams >= kMostStreams ? std::move(oldest->owner) : nullptr;
}

void Arenas::reserve(Arena& arena, Device& device, StreamHandle stream, const TwStreamState& state,
                     int64_t scratch_bytes, int64_t counter_bytes) const {
  constexpr int64_t kGranule = 64 << 10;
  const auto replace = [&](Buffer& buffer, Buffer larger) {
    if (state.capture_id != 0) device.keep_with_capture(stream, larger.memory());
    buffer = std::move(larger);
  };
  if (scratch_bytes > arena.scratch.bytes()) {
    // An application's allocator may hand the old buffer to another stream at once.
    if (allocator_ && state.capture_id == 0 && arena.scratch.bytes() > 0)
      device.synchronize(stream);
    arena.scratch = {};
    replace(arena.scratch, allocate(device, round_up(scratch_bytes, kGranule)));
  }
  if (counter_bytes > arena.counters.bytes()) {
    replace(arena.counters, device.allocate(round_up(counter_bytes, kGranule), TW_MEMORY_ZEROED));
  }
}

Buffer Arenas::allocate(Device& device, int64_t bytes) const {
  if (!allocator_) return device.allocate(bytes);
  Buffer buffer(allocator_(tilewright::Device(device), bytes), bytes);
  if (buffer.address() == 0) {
    throw OutOfMemory(fmt::format("the application's allocator did not give {} bytes", bytes));
  }
  if (buffer.address() % 256 != 0) {
    throw InvalidArgument("the application's allocator has to align its memory to 256 bytes");
  }
  return buffer;
}

}  // namespace tilewright::core
