#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/tensor/element.hpp"
#include "kernel_sources/moments/moments.hpp"

namespace tilewright::kernels::moments {
namespace {

/// Plain sums: float64 has digits to spare for their cancellation.
struct Sums {
  double values = 0;
  double squares = 0;
};

/// Quicker than core::read_element, for tens of millions of elements.
class Decoder {
 public:
  explicit Decoder(DType dtype) : halves_(size_of(dtype) == 2 ? 1 << 16 : 0) {
    for (size_t bits = 0; bits < halves_.size(); ++bits) {
      const auto half = static_cast<uint16_t>(bits);
      halves_[bits] = static_cast<float>(core::read_element(dtype, &half));
    }
  }

  double operator()(const std::byte* element) const {
    return halves_.empty() ? load<float>(element) : halves_[load<uint16_t>(element)];
  }

 private:
  template <class T>
  static T load(const std::byte* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
  }

  std::vector<float> halves_;
};

/// Goes through the source in the order of its memory.
class CellSummer {
 public:
  CellSummer(const Moments& moments, const core::HasSummary::Read& read)
      : read_(read), decode_(moments.source.dtype), sums_(moments.cells()) {
    const TensorSpec& source = moments.source;
    size_ = size_of(source.dtype);
    for (int axis = 0; axis < source.rank(); ++axis) {
      if (source.shape[axis] == 1 && axis != 1) continue;
      const int64_t cells = axis == 0 && moments.per_image ? moments.channels() : axis == 1 ? 1 : 0;
      axes_.push_back({source.shape[axis], source.strides[axis] * size_, cells});
    }
    std::ranges::stable_sort(axes_, std::greater(), [](const Axis& axis) {
      return axis.extent == 1 ? std::numeric_limits<int64_t>::max() : axis.bytes;
    });
  }

  std::vector<Sums> run() && {
    add(0, 0, 0);
    return std::move(sums_);
  }

 private:
  struct Axis {
    int64_t extent, bytes, cells;  ///< the last two are strides
  };

  void add(size_t depth, int64_t offset, int64_t cell) {  // NOLINT(misc-no-recursion): by axes
    const auto [extent, bytes, cells] = axes_[depth];
    if (depth + 1 < axes_.size()) {
      for (int64_t i = 0; i < extent; ++i) add(depth + 1, offset + i * bytes, cell + i * cells);
      return;
    }
    constexpr int64_t kMostBytes = 1 << 16;
    const int64_t most = ceil_div(kMostBytes, std::max<int64_t>(bytes, 1));
    for (int64_t first = 0; first < extent; first += most) {
      const int64_t count = std::min(most, extent - first);
      const std::byte* run = read_(offset + first * bytes, (count - 1) * bytes + size_);
      for (int64_t i = 0; i < count; ++i) {
        const double value = decode_(run + i * bytes);
        Sums& sums = sums_[cell + (first + i) * cells];
        sums.values += value;
        sums.squares += value * value;
      }
    }
  }

  const core::HasSummary::Read& read_;
  Decoder decode_;
  std::vector<Sums> sums_;
  int64_t size_;
  std::vector<Axis> axes_;
};

}  // namespace

// The bounds follow the spread, and of the mean only its rounding: a kernel whose sums cancel
// fails.
std::vector<core::HasSummary::Expected> summarize(const Moments& moments,
                                                  const core::HasSummary::Read& read) {
  constexpr double kTolerance = 1e-4;
  constexpr double kMeanRounding = 0x1p-22;
  constexpr double kOwnCancellation = 1e-10;
  constexpr double kFlushed = std::numeric_limits<float>::min();
  const std::vector<Sums> cells = CellSummer(moments, read).run();
  const auto length = static_cast<double>(moments.length());
  std::vector<core::HasSummary::Expected> expected(2 * cells.size());
  for (auto line = cells.begin(); line != cells.end(); line += moments.width) {
    double mean = 0, mean_square = 0;
    for (const Sums& cell : std::span(line, moments.width)) {
      mean += cell.values / length;
      mean_square += cell.squares / length;
    }
    const double variance = std::max(mean_square - mean * mean, 0.0);
    const auto means = expected.begin() + (line - cells.begin());
    std::fill_n(means, moments.width,
                core::HasSummary::Expected{mean, kTolerance * std::sqrt(variance) +
                                                     kMeanRounding * std::abs(mean) + kFlushed});
    std::fill_n(means + moments.cells(), moments.width,
                core::HasSummary::Expected{
                    variance, kTolerance * variance + kOwnCancellation * mean_square + kFlushed});
  }
  return expected;
}

}  // namespace tilewright::kernels::moments
