#include "tuner/check/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <set>
#include <utility>

#include "core/plan/device_reference.hpp"
#include "core/tensor/element.hpp"
#include "tuner/check/inspector.hpp"
#include "tuner/utility_kernels.hpp"

namespace tilewright::tuner {
namespace {

constexpr size_t kMostOutliers = 4;

/// Null if the problem has none.
std::shared_ptr<const core::Executable> build_reference(core::Device& device,
                                                        const core::Problem& problem) {
  const auto* source = dynamic_cast<const core::HasDeviceReference*>(&problem);
  if (source == nullptr) return nullptr;
  return build_utility(device, source->device_reference(device.target()));
}

std::vector<std::byte> download(const GuardedBuffers& buffers, const core::Operand& output) {
  const Region region = buffers.operand(output.slot);
  std::vector<std::byte> bytes(region.data_bytes);
  buffers.device().download(buffers.stream(), bytes.data(), region.data, region.data_bytes);
  return bytes;
}

// Gaps hold poison, which is NaN.
double rms_of(DType dtype, std::span<const std::byte> bytes) {
  double squares = 0;
  double count = 0;
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    const double value = core::read_element(dtype, &bytes[at]);
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return std::sqrt(squares / std::max(count, 1.0));
}

}  // namespace

Baseline::Baseline(GuardedBuffers& buffers, const Expectation& expectation) {
  const std::vector<core::Operand>& operands = buffers.problem().operands();
  const auto is_sampled = [&](const core::Operand& operand) {
    const int64_t compared = std::ssize(expectation.sample(operand).elements);
    return compared > 0 && compared < operand.elements();
  };
  if (std::ranges::none_of(operands, is_sampled)) return;
  const auto reference = build_reference(buffers.device(), buffers.problem());
  if (!reference) return;

  buffers.prepare(reference->plan());
  buffers.poison_outputs();
  reference->launch(buffers.stream(), buffers.memory(0));
  for (const core::Operand& operand : operands) {
    Output& output = outputs_.emplace_back();
    if (is_sampled(operand)) output.bytes = download(buffers, operand);
    output.rms = rms_of(operand.dtype, output.bytes);
  }
}

void Baseline::warm_up(core::Device& device, const core::Problem& problem) {
  build_reference(device, problem);
}

std::vector<int64_t> Baseline::outliers(const GuardedBuffers& buffers,
                                        const core::Operand& output) const {
  if (outputs_.empty() || outputs_[output.slot].bytes.empty()) return {};
  const auto& [expected, rms] = outputs_[output.slot];
  const std::vector<std::byte> found = download(buffers, output);
  const double least_distance = buffers.problem().tolerance(output) / 2;
  const size_t size = size_of(output.dtype);

  std::set<std::pair<double, int64_t>, std::greater<>> furthest;
  for (size_t at = 0; at < found.size(); at += size) {
    if (std::memcmp(&found[at], &expected[at], size) == 0) continue;
    const double value = core::read_element(output.dtype, &expected[at]);
    const double distance =
        std::abs(core::read_element(output.dtype, &found[at]) - value) / (std::abs(value) + rms);
    if (distance <= least_distance) continue;
    furthest.emplace(std::isnan(distance) ? HUGE_VAL : distance, at);
    if (furthest.size() > kMostOutliers) furthest.erase(std::prev(furthest.end()));
  }
  std::vector<int64_t> elements;
  for (const auto& [distance, offset] : furthest) elements.push_back(element_at(output, offset));
  return elements;
}

}  // namespace tilewright::tuner
