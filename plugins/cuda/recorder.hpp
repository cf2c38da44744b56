// Recordings, as graphs that are built node by node. A stream capture would be shorter to write,
// but while one is under way, cudaDeviceSynchronize fails on every thread of the application.
#pragma once

#include <tilewright/plugin.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "plugins/cuda/kernels.hpp"

namespace tilewright::cuda {

/// A chain of nodes. The device's context has to be current.
class Recorder {
 public:
  explicit Recorder(CUcontext context);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  void launch(EncodedLaunch& launch);
  void copy(CUdeviceptr to, CUdeviceptr from, size_t bytes);
  void fill(CUdeviceptr to, uint8_t value, size_t bytes);

  /// What the next node follows.
  std::span<const CUgraphNode> tail() const { return tail_; }
  /// For one who has added nodes to the graph after `tail`.
  void follow_kernels(std::span<const CUgraphNode> nodes);

  CUgraph graph() const { return graph_; }
  /// No capture of the driver's has the same.
  uint64_t id() const { return id_; }

 private:
  void append(CUgraphNode node, bool is_kernel, bool starts_early);

  CUcontext context_;
  uint64_t id_;
  CUgraph graph_ = nullptr;
  std::vector<CUgraphNode> tail_;
  bool tail_is_kernels_ = false;
};

/// The streams of a device that are being recorded.
class Recorders {
 public:
  void begin(TwStream* stream, CUcontext context);
  std::unique_ptr<Recorder> end(TwStream* stream);
  /// Null if the stream is not being recorded. It takes no lock if none is.
  Recorder* find(TwStream* stream);

 private:
  std::mutex mutex_;
  std::map<TwStream*, std::unique_ptr<Recorder>> by_stream_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace tilewright::cuda
