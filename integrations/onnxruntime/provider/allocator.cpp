#include "integrations/onnxruntime/provider/allocator.hpp"

#include <algorithm>
#include <bit>

namespace tilewright::onnx {
namespace {

constexpr size_t kSmallestBlock = 256;
constexpr size_t kLargestBlock = size_t{1} << 48;
constexpr size_t kSizesPerDoubling = 8;

int64_t block_bytes(size_t bytes) {
  if (bytes > kLargestBlock) throw OutOfMemory("no device has " + std::to_string(bytes) + " bytes");
  const size_t step = std::max(std::bit_floor(bytes) / kSizesPerDoubling, kSmallestBlock);
  return static_cast<int64_t>((bytes + step - 1) / step * step);
}

CachingAllocator& self(OrtAllocator* table) { return *static_cast<CachingAllocator*>(table); }

}  // namespace

// The table has no status. ONNX Runtime's own allocators throw through it, and it catches that.
CachingAllocator::CachingAllocator(const OfferedDevice& device)
    : OrtAllocator{.version = ORT_API_VERSION}, device_(device) {
  Alloc = [](OrtAllocator* table, size_t bytes) { return self(table).allocate(bytes, nullptr); };
  AllocOnStream = [](OrtAllocator* table, size_t bytes, OrtSyncStream* stream) {
    return self(table).allocate(bytes,
                                stream ? Ort::GetApi().SyncStream_GetHandle(stream) : nullptr);
  };
  Free = [](OrtAllocator* table, void* address) { self(table).keep(address); };
  Info = [](const OrtAllocator* table) -> const OrtMemoryInfo* {
    return static_cast<const CachingAllocator*>(table)->device_.memory;
  };
}

void* CachingAllocator::allocate(size_t bytes, const void* stream) {
  if (bytes == 0) return nullptr;
  const Kind kind = {stream, block_bytes(bytes)};
  const std::lock_guard lock(mutex_);
  const auto idle = idle_.extract(kind);
  const Tensor block = idle ? idle.mapped() : new_block(kind.second);
  if (idle) idle_bytes_ -= kind.second;
  used_bytes_ += kind.second;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  in_use_[block.data()] = {kind, block};
  return block.data();
}

// Free extents would otherwise leave blocks of every size behind.
Tensor CachingAllocator::new_block(int64_t bytes) {
  if (idle_bytes_ <= 2 * peak_bytes_) {
    try {
      return Tensor::empty(DType::boolean, {bytes}, device_.open());
    } catch (const OutOfMemory&) {
      if (idle_.empty()) throw;
    }
  }
  idle_.clear();
  idle_bytes_ = 0;
  return new_block(bytes);
}

void CachingAllocator::keep(void* address) {
  const std::lock_guard lock(mutex_);
  auto block = in_use_.extract(address);
  if (!block) return;
  const int64_t bytes = block.mapped().first.second;
  used_bytes_ -= bytes;
  idle_bytes_ += bytes;
  idle_.insert(std::move(block.mapped()));
}

}  // namespace tilewright::onnx
