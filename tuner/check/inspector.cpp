#include "tuner/check/inspector.hpp"

#include <array>
#include <utility>

#include "core/base/math.hpp"
#include "core/dispatch/dispatcher.hpp"
#include "core/tensor/element.hpp"
#include "tuner/utility_kernels.hpp"

namespace tilewright::tuner {
namespace {

constexpr int kThreads = 128;
constexpr int kPacksPerThread = 16;
/// Each operand twice, and a plan's three memories.
constexpr int64_t kReportBytes = (2 * core::kMaxOperands + 3) * sizeof(ScanReport);
constexpr int64_t kSlotBytes = 8;

/// Adding `headroom` to the magnitudes in a word sets `top_bits` where an element is NaN or poison.
struct SuspectTest {
  uint32_t top_bits = 0;
  uint32_t headroom = 0;
};

SuspectTest suspect_test(DType dtype) {
  const int bits = 8 * std::min(size_of(dtype), 4);
  const uint32_t top_bit = 1U << (bits - 1);
  // Past infinity, past `true`, or all ones.
  const uint32_t headroom = is_floating(dtype)        ? (1U << info_of(dtype).mantissa_bits) - 1
                            : dtype == DType::boolean ? top_bit - 2
                                                      : 1;
  const uint32_t in_each_element = 0xffffffffU / (0xffffffffU >> (32 - bits));
  return {top_bit * in_each_element, headroom * in_each_element};
}

std::vector<int> axes_by_falling_stride(const core::Operand& output) {
  std::vector<int> axes;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output.shape[axis] > 1) axes.push_back(axis);
  }
  std::ranges::sort(axes, std::greater(), [&](int axis) { return output.strides[axis]; });
  return axes;
}

}  // namespace

core::Launch scan_launch(const Region& region, const core::Operand* output) {
  std::array<int64_t, kMaxRank> extents{};
  std::array<int64_t, kMaxRank> strides{};
  int rank = 0;
  if (output != nullptr && output->span() != output->elements()) {
    for (const int axis : axes_by_falling_stride(*output)) {
      extents[rank] = output->shape[axis];
      strides[rank++] = output->strides[axis] * size_of(output->dtype);
    }
  }
  const SuspectTest test = output != nullptr ? suspect_test(output->dtype) : SuspectTest{};
  const int64_t packs = region.total_bytes / 16;
  return utility_launch("check/inspect")
      .grid(core::ceil_div(packs, kThreads * kPacksPerThread), kThreads)
      .constant("PACKS_PER_THREAD", kPacksPerThread)
      .constant("EXAMPLES", ScanReport::kExamples)
      .address("BASE", argument(0))
      .address("REPORT", argument(1))
      .extent("PACKS", packs)
      .extent("LEADING_BYTES", static_cast<int64_t>(region.data - region.begin))
      .extent("SPAN_BYTES", region.data_bytes)
      .extent("ELEMENT_BYTES", output != nullptr ? size_of(output->dtype) : 1)
      .extent("TOP_BITS", test.top_bits)
      .extent("HEADROOM", test.headroom)
      .extent("RANK", rank)
      .extents("EXTENTS", extents)
      .extents("STRIDES", strides);
}

core::Launch gather_launch(int64_t count, DType dtype) {
  return utility_launch("check/gather")
      .grid(core::ceil_div(count, kThreads), kThreads)
      .address("SOURCE", argument(0))
      .address("SLOTS", argument(1))
      .extent("COUNT", count)
      .extent("ELEMENT_BYTES", size_of(dtype));
}

void Inspector::warm_up(core::Device& device) {
  build_utility(device, scan_launch(Region::around(0), nullptr));
  build_utility(device, gather_launch(1, DType::f32));
}

size_t Inspector::scan(const Region& region, const core::Operand* output) {
  if (reports_.bytes() == 0) reports_ = device_.allocate(kReportBytes);
  if (queued_ == 0) device_.fill(stream_, reports_.address(), 0, kReportBytes);
  const core::Address addresses[] = {region.begin,
                                     reports_.address() + queued_ * sizeof(ScanReport)};
  build_utility(device_, scan_launch(region, output))->launch(stream_, {.operands = addresses});
  return queued_++;
}

std::vector<ScanReport> Inspector::collect() {
  std::vector<ScanReport> reports(std::exchange(queued_, 0));
  if (reports.empty()) return reports;
  device_.download(stream_, reports.data(), reports_.address(),
                   reports.size() * sizeof(ScanReport));
  return reports;
}

std::vector<double> Inspector::gather(const Region& region, const core::Operand& output,
                                      std::span<const int64_t> elements) {
  if (elements.empty()) return {};
  const int64_t bytes = std::ssize(elements) * kSlotBytes;
  if (slots_.bytes() < bytes) slots_ = device_.allocate(bytes);

  // Each slot goes to the device with an offset, and comes back with the element.
  std::vector<int64_t> slots;
  for (const int64_t element : elements) slots.push_back(output.offset_of(element));
  device_.upload(stream_, slots_.address(), slots.data(), bytes);
  const core::Address addresses[] = {region.data, slots_.address()};
  build_utility(device_, gather_launch(std::ssize(elements), output.dtype))
      ->launch(stream_, {.operands = addresses});
  device_.download(stream_, slots.data(), slots_.address(), bytes);

  std::vector<double> values;
  for (const int64_t& slot : slots) values.push_back(core::read_element(output.dtype, &slot));
  return values;
}

int64_t element_at(const core::Operand& output, int64_t offset) {
  const Dims row_major = TensorSpec::contiguous(output.dtype, output.shape).strides;
  int64_t rest = offset / size_of(output.dtype);
  int64_t element = 0;
  for (const int axis : axes_by_falling_stride(output)) {
    element += rest / output.strides[axis] * row_major[axis];
    rest %= output.strides[axis];
  }
  return element;
}

}  // namespace tilewright::tuner
