// The memory of ONNX Runtime's tensors on a device.
#pragma once

#include <tilewright/tensor.hpp>

#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "integrations/onnxruntime/provider/devices.hpp"

namespace tilewright::onnx {

/// Giving memory back to a driver waits for the device, so freed blocks are kept. One serves only
/// the stream that it was taken for, whose order protects the work that may still use it.
class CachingAllocator : public OrtAllocator {
 public:
  explicit CachingAllocator(const OfferedDevice& device);

 private:
  using Kind = std::pair<const void*, int64_t>;  ///< a stream's handle, and a size

  void* allocate(size_t bytes, const void* stream);
  Tensor new_block(int64_t bytes);
  void keep(void* address);

  const OfferedDevice& device_;
  std::mutex mutex_;
  std::multimap<Kind, Tensor> idle_;
  std::unordered_map<void*, std::pair<Kind, Tensor>> in_use_;
  int64_t idle_bytes_ = 0, used_bytes_ = 0, peak_bytes_ = 0;
};

}  // namespace tilewright::onnx
