#include "tuner/check/summary_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/tensor/coordinates.hpp"
#include "core/tensor/element.hpp"

namespace tilewright::tuner {
namespace {

/// A part of an operand's memory on the host, so that a gigabyte need not be there at once.
class Window {
 public:
  Window(const GuardedBuffers& buffers, int slot)
      : buffers_(buffers), region_(buffers.operand(slot)) {}

  const std::byte* read(int64_t offset, int64_t count) {
    constexpr int64_t kUsualBytes = int64_t{4} << 20;
    if (offset < start_ || offset + count > start_ + std::ssize(bytes_)) {
      start_ = offset;
      bytes_.resize(std::max(count, std::min(kUsualBytes, region_.data_bytes - offset)));
      buffers_.device().download(buffers_.stream(), bytes_.data(), region_.data + offset,
                                 std::ssize(bytes_));
    }
    return &bytes_[offset - start_];
  }

 private:
  const GuardedBuffers& buffers_;
  Region region_;
  int64_t start_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace

std::optional<std::string> SummaryCheck::mismatch(const GuardedBuffers& buffers,
                                                  uint32_t checksum) {
  const core::Operand& summary = buffers.problem().operands().back();
  std::vector<core::HasSummary::Expected>& expected = by_checksum_[checksum];
  if (expected.empty()) {
    Window source(buffers, summary.slot - 1);
    expected = dynamic_cast<const core::HasSummary&>(buffers.problem())
                   .summarize([&](int64_t at, int64_t count) { return source.read(at, count); });
  }
  Window results(buffers, summary.slot);
  const std::byte* const bytes = results.read(0, summary.span_bytes());
  for (int64_t element = 0; element < summary.elements(); ++element) {
    const auto [exact, bound] = expected[element];
    const double result = core::read_element(
        summary.dtype, bytes + summary.offset_of(element) * size_of(summary.dtype));
    const bool is_right = std::isfinite(core::round_to(summary.dtype, exact))
                              ? std::abs(result - exact) <= bound
                              : !std::isfinite(result);
    if (is_right) continue;
    return fmt::format("{}[{}] of [{}] is {:.8g}, but what is stored gives {:.8g}", summary.name,
                       core::coordinates_of(element, summary.shape).text(), summary.shape.text(),
                       result, exact);
  }
  return std::nullopt;
}

}  // namespace tilewright::tuner
