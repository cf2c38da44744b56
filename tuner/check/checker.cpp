#include "tuner/check/checker.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::tuner {
namespace {

struct NamedRegion {
  std::string_view name;
  Region region;
  const core::Operand* output = nullptr;
};

// The operands, by slot, then the plan's own memories.
std::vector<NamedRegion> regions_of(const GuardedBuffers& buffers) {
  std::vector<NamedRegion> regions;
  for (const core::Operand& operand : buffers.problem().operands()) {
    regions.push_back(
        {operand.name, buffers.operand(operand.slot), operand.is_output ? &operand : nullptr});
  }
  for (const NamedRegion& memory :
       {NamedRegion{"scratch", buffers.scratch()}, NamedRegion{"packed memory", buffers.packed()},
        NamedRegion{"counters", buffers.counters()}}) {
    if (memory.region.data_bytes > 0) regions.push_back(memory);
  }
  return regions;
}

// The baseline's outliers, and those that the scan found NaN or unwritten, unless the float64
// reference has been asked about them.
std::vector<int64_t> new_suspects(const core::Operand& output, std::vector<int64_t> elements,
                                  const ScanReport& report, const Sample& sample) {
  for (const ScanReport::Finding* finding : {&report.unwritten, &report.not_a_number}) {
    for (const int64_t offset : finding->examples()) elements.push_back(element_at(output, offset));
  }
  std::erase_if(elements, [&](int64_t element) {
    return std::ranges::binary_search(sample.elements, element);
  });
  std::ranges::sort(elements);
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  return elements;
}

}  // namespace

Checker::Checker(GuardedBuffers& buffers)
    : buffers_(buffers), inspector_(buffers.device(), buffers.stream()) {
  for (int i = 0; i < 4; ++i) events_.push_back(buffers.device().create_event());
}

void Checker::load(const std::shared_ptr<const Expectation>& expectation) {
  if (loaded_ == expectation) return;
  loaded_ = nullptr;
  buffers_.load(expectation->inputs(), 0);
  const std::vector<core::Operand>& operands = buffers_.problem().operands();
  for (const core::Operand& operand : operands) {
    if (!operand.is_output) inspector_.scan(buffers_.operand(operand.slot));
  }
  input_checksums_.clear();
  for (const ScanReport& report : inspector_.collect()) input_checksums_.push_back(report.checksum);
  baselines_.try_emplace(expectation, buffers_, *expectation);
  loaded_ = expectation;
}

Verdict Checker::check(const core::Executable& executable,
                       const std::shared_ptr<const Expectation>& expectation) {
  Verdict verdict;
  try {
    load(expectation);
    verdict = run_twice(executable);
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    verdict.failure = fmt::format("did not run: {}", error.what());
    inspector_.collect();
  }
  // It may have spoilt the inputs.
  if (!verdict.failure.empty()) loaded_ = nullptr;
  return verdict;
}

void Checker::run(const core::Executable& executable, const core::Event& start,
                  const core::Event& end) {
  buffers_.poison_outputs();
  buffers_.device().record_event(buffers_.stream(), start);
  executable.pack(buffers_.stream(), buffers_.memory(0));
  executable.launch(buffers_.stream(), buffers_.memory(0));
  buffers_.device().record_event(buffers_.stream(), end);
}

// The second run meets the scratch and the counters as the first has left them.
Verdict Checker::run_twice(const core::Executable& executable) {
  buffers_.prepare(executable.plan());
  const std::vector<NamedRegion> regions = regions_of(buffers_);
  std::vector<const core::Operand*> outputs;

  run(executable, events_[0], events_[1]);
  for (const NamedRegion& named : regions) {
    if (named.output == nullptr) continue;
    outputs.push_back(named.output);
    inspector_.scan(named.region, named.output);
  }
  run(executable, events_[2], events_[3]);
  for (const NamedRegion& named : regions) inspector_.scan(named.region, named.output);
  const std::vector<ScanReport> first = inspector_.collect();
  const auto second = std::span(first).subspan(outputs.size());

  Failure failure = memory_failure(second);
  if (!failure) failure = counter_failure();
  for (size_t i = 0; i < outputs.size() && !failure; ++i) {
    const ScanReport& report = second[outputs[i]->slot];
    failure = value_failure(*outputs[i], second);
    if (!failure && report.checksum != first[i].checksum) {
      failure = fmt::format("a second run gave other bits in {}", outputs[i]->name);
    }
  }
  core::Device& device = buffers_.device();
  return {.failure = failure.value_or(""),
          .seconds = std::min(device.elapsed_seconds(events_[0], events_[1]),
                              device.elapsed_seconds(events_[2], events_[3]))};
}

Checker::Failure Checker::memory_failure(std::span<const ScanReport> reports) {
  const std::vector<NamedRegion> regions = regions_of(buffers_);
  for (size_t i = 0; i < regions.size(); ++i) {
    const ScanReport::Finding& stray = reports[i].stray;
    if (!stray.examples().empty()) {
      return fmt::format("wrote outside {} in {} places, such as at byte {} (it spans {} bytes)",
                         regions[i].name, stray.count, std::ranges::min(stray.examples()),
                         regions[i].region.data_bytes);
    }
    if (i < input_checksums_.size() && reports[i].checksum != input_checksums_[i]) {
      return fmt::format("changed {}, which is an input", regions[i].name);
    }
  }
  return std::nullopt;
}

Checker::Failure Checker::counter_failure() {
  const Region& region = buffers_.counters();
  if (region.data_bytes == 0) return std::nullopt;
  std::vector<uint32_t> counters(region.data_bytes / sizeof(uint32_t));
  buffers_.device().download(buffers_.stream(), counters.data(), region.data, region.data_bytes);
  const auto left = std::ranges::find_if(counters, [](uint32_t value) { return value != 0; });
  if (left == counters.end()) return std::nullopt;
  return fmt::format("left counter {} at {}, not 0", left - counters.begin(), *left);
}

Checker::Failure Checker::sample_failure(const core::Operand& output, const ScanReport& report) {
  const auto mismatch_in = [&](const Sample& sample) {
    const Region region = buffers_.operand(output.slot);
    return loaded_->mismatch(output, sample, inspector_.gather(region, output, sample.elements));
  };
  const Sample& sample = loaded_->sample(output);
  Failure failure = mismatch_in(sample);
  if (!failure) {
    const std::vector<int64_t> outliers = baselines_.at(loaded_).outliers(buffers_, output);
    failure =
        mismatch_in(loaded_->sample_of(output, new_suspects(output, outliers, report, sample)));
  }
  return failure;
}

Checker::Failure Checker::value_failure(const core::Operand& output,
                                        std::span<const ScanReport> reports) {
  const ScanReport& report = reports[output.slot];
  Failure failure = core::is_summary(buffers_.problem(), output)
                        ? summary_check_.mismatch(buffers_, reports[output.slot - 1].checksum)
                        : sample_failure(output, report);

  // No arithmetic gives the poison's NaN, even where the right result is NaN too.
  if (is_floating(output.dtype) && !report.unwritten.examples().empty()) {
    return fmt::format("{} elements of {} are unwritten or come from poisoned memory{}",
                       report.unwritten.count, output.name, failure ? ": " + *failure : "");
  }
  return failure;
}

}  // namespace tilewright::tuner
