#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "plugins/rocm/hip.hpp"

namespace tilewright::rocm {

/// What a recording holds on to.
struct Keepsake {
  TwReleaseCallback release;
  void* context;
};

}  // namespace tilewright::rocm

struct TwKernel {
  std::string image;  ///< HIP may go on reading it after the module has loaded
  tilewright::rocm::Module* module = nullptr;
  tilewright::rocm::Function* function = nullptr;
  uint32_t workgroup_size = 0;
  uint32_t argument_bytes = 0;
};

struct TwRecording {
  tilewright::rocm::Graph* graph = nullptr;
  tilewright::rocm::GraphExec* executable = nullptr;
  std::vector<tilewright::rocm::Keepsake> keepsakes;
};

struct TwDevice {
  struct OwnStream {
    uint64_t id;
    std::unique_ptr<TwRecording> recording;  ///< under way
  };

  int index = 0;
  bool has_memory_pools = false;
  TwStream* clearing_stream = nullptr;  ///< zeroes new memory without touching a capture

  std::mutex mutex;
  std::unordered_map<TwStream*, OwnStream> own_streams;
};

namespace tilewright::rocm {

/// While it lives, this thread's HIP calls go to `device`.
class CurrentDevice {
 public:
  explicit CurrentDevice(const TwDevice* device) : index_(device->index) {
    TILEWRIGHT_HIP(hipGetDevice, &previous_);
    if (previous_ != index_) TILEWRIGHT_HIP(hipSetDevice, index_);
  }
  ~CurrentDevice() {
    if (previous_ != index_) hip_.hipSetDevice(previous_);
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;

 private:
  const Hip& hip_ = hip();
  int index_;
  int previous_ = 0;
};

/// The same, for calls that HIP would otherwise take as the end of any capture under way.
class BesideCaptures {
 public:
  explicit BesideCaptures(const TwDevice* device) : current_(device) {
    TILEWRIGHT_HIP(hipThreadExchangeStreamCaptureMode, &mode_);
  }
  ~BesideCaptures() { hip_.hipThreadExchangeStreamCaptureMode(&mode_); }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;

 private:
  const Hip& hip_ = hip();
  CurrentDevice current_;
  CaptureMode mode_ = CaptureMode::relaxed;
};

/// Waits for the current device's work, within a BesideCaptures. hipDeviceSynchronize would
/// invalidate every capture in the process, in any mode; hipFree waits as well, and leaves them
/// alone.
inline void wait_for_device() {
  void* memory = nullptr;
  TILEWRIGHT_HIP(hipMalloc, &memory, 1);
  TILEWRIGHT_HIP(hipFree, memory);
}

/// Each fills in one part of the table.
void add_devices(TwPlugin& table);
void add_memory(TwPlugin& table);
void add_streams(TwPlugin& table);
void add_kernels(TwPlugin& table);

}  // namespace tilewright::rocm
