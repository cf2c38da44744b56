// Looks over whole buffers on the device, so that only a summary has to come to the host.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "tuner/check/guarded_buffers.hpp"

namespace tilewright::tuner {

/// What inspect.kernel writes.
struct ScanReport {
  static constexpr uint32_t kExamples = 4;

  struct Finding {
    uint32_t count;
    uint32_t reporters;
    int64_t offsets[kExamples];  ///< in bytes from the tensor's first element

    std::span<const int64_t> examples() const { return {offsets, std::min(reporters, kExamples)}; }
  };

  uint32_t checksum;
  uint32_t padding;
  Finding stray;  ///< in the guard bands or the gaps
  Finding unwritten;
  Finding not_a_number;
};

/// The launches of inspect.kernel and gather.kernel.
core::Launch scan_launch(const Region& region, const core::Operand* output);
core::Launch gather_launch(int64_t count, DType dtype);

class Inspector {
 public:
  Inspector(core::Device& device, core::StreamHandle stream) : device_(device), stream_(stream) {}

  /// Compiles the kernels ahead of their first use.
  static void warm_up(core::Device& device);

  /// Queues a scan of an output or, with none, of bytes whose values do not matter. Returns its
  /// place in what `collect` returns next.
  size_t scan(const Region& region, const core::Operand* output = nullptr);
  /// Waits for the queued scans.
  std::vector<ScanReport> collect();

  /// The values of the elements of `output` with the given row-major numbers.
  std::vector<double> gather(const Region& region, const core::Operand& output,
                             std::span<const int64_t> elements);

 private:
  core::Device& device_;
  core::StreamHandle stream_;
  core::Buffer reports_;
  size_t queued_ = 0;
  core::Buffer slots_;
};

/// The row-major number of the element that holds the byte at `offset`.
int64_t element_at(const core::Operand& output, int64_t offset);

}  // namespace tilewright::tuner
