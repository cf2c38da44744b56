// Scratch memory, with one owner for each stream and each capture.
#pragma once

#include <tilewright/runtime.hpp>

#include <map>
#include <mutex>
#include <tuple>

#include "core/device/device.hpp"

namespace tilewright::core {

/// Its user holds `mutex` from before reserving until the last launch, since threads may share a
/// stream.
struct Arena {
  std::mutex mutex;
  Buffer scratch;
  Buffer counters;
};

class Arenas {
 public:
  explicit Arenas(Allocator allocator) : allocator_(std::move(allocator)) {}
  /// Also frees what captures that are gone have held on its devices. Otherwise that would wait for
  /// an allocation, which may never come.
  ~Arenas();

  std::shared_ptr<Arena> find(Device& device, StreamHandle stream, const TwStreamState& state);
  /// Grows the arena if it has to. A capture keeps every buffer that its arena has ever had.
  void reserve(Arena& arena, Device& device, StreamHandle stream, const TwStreamState& state,
               int64_t scratch_bytes, int64_t counter_bytes) const;
  /// From the application's allocator, if there is one.
  Buffer allocate(Device& device, int64_t bytes) const;

 private:
  using Key = std::tuple<Device*, uint64_t, uint64_t>;
  struct Entry {
    std::weak_ptr<Arena> arena;
    std::shared_ptr<Arena> owner;  ///< null where a capture is the owner
    uint64_t last_use = 0;
  };

  std::shared_ptr<Arena> make_room();

  Allocator allocator_;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  uint64_t clock_ = 0;
};

}  // namespace tilewright::core
