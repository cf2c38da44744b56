#include "plugins/cuda/recorder.hpp"

namespace tilewright::cuda {
namespace {

constexpr std::string_view kAction = "recording";

/// The driver counts its captures from 1.
std::atomic<uint64_t> next_id = uint64_t{1} << 63;

}  // namespace

Recorder::Recorder(CUcontext context) : context_(context), id_(next_id++) {
  check(driver().cuGraphCreate(&graph_, 0), kAction);
}

Recorder::~Recorder() { driver().cuGraphDestroy(graph_); }

void Recorder::launch(EncodedLaunch& launch) {
  append(launch.add_to(graph_), /*is_kernel=*/true, launch.starts_early());
}

void Recorder::copy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = to,
                           .WidthInBytes = bytes,
                           .Height = 1,
                           .Depth = 1};
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddMemcpyNode(&node, graph_, nullptr, 0, &copy, context_), kAction);
  append(node, /*is_kernel=*/false, /*starts_early=*/false);
}

void Recorder::fill(CUdeviceptr to, uint8_t value, size_t bytes) {
  const CUDA_MEMSET_NODE_PARAMS fill{
      .dst = to, .value = value, .elementSize = 1, .width = bytes, .height = 1};
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddMemsetNode(&node, graph_, nullptr, 0, &fill, context_), kAction);
  append(node, /*is_kernel=*/false, /*starts_early=*/false);
}

void Recorder::append(CUgraphNode node, bool is_kernel, bool starts_early) {
  for (CUgraphNode last : tail_) add_edge(graph_, last, node, starts_early && tail_is_kernels_);
  tail_ = {node};
  tail_is_kernels_ = is_kernel;
}

void Recorder::follow_kernels(std::span<const CUgraphNode> nodes) {
  tail_.assign(nodes.begin(), nodes.end());
  tail_is_kernels_ = true;
}

void Recorders::begin(TwStream* stream, CUcontext context) {
  if (stream == nullptr) throw plugin::Failure(TW_INVALID, "the default stream cannot be recorded");
  auto recorder = std::make_unique<Recorder>(context);
  const std::lock_guard lock(mutex_);
  if (!by_stream_.try_emplace(stream, std::move(recorder)).second) {
    throw plugin::Failure(TW_INVALID, "the stream is being recorded already");
  }
  count_ = by_stream_.size();
}

std::unique_ptr<Recorder> Recorders::end(TwStream* stream) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_stream_.extract(stream);
  if (entry.empty()) throw plugin::Failure(TW_INVALID, "the stream is not being recorded");
  count_ = by_stream_.size();
  return std::move(entry.mapped());
}

Recorder* Recorders::find(TwStream* stream) {
  if (count_ == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto found = by_stream_.find(stream);
  return found != by_stream_.end() ? found->second.get() : nullptr;
}

}  // namespace tilewright::cuda
