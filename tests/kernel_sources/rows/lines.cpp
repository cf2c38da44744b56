#include "tests/kernel_sources/rows/lines.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/dispatch/executable.hpp"
#include "core/tensor/element.hpp"
#include "ops/call/request.hpp"

namespace tilewright::test {

core::Request request_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line));
}

core::Target hopper() {
  return {.backend = "cuda",
          .name = "sm_90a",
          .features = TW_FEATURE_FORWARD_PROGRESS | TW_FEATURE_CLUSTERS,
          .compute_units = 132,
          .subgroup_size = 32,
          .max_workgroup_size = 1024,
          .shared_bytes = 48 << 10,
          .dynamic_shared_bytes = 227 << 10,
          .cache_bytes = 50 << 20};
}

std::vector<double> reference_results(const core::Problem& problem, std::vector<double> memory) {
  for (double& value : memory) value = core::round_to(problem.operands()[0].dtype, value);
  const core::InputValues inputs[] = {core::InputValues(std::move(memory))};
  std::vector<double> results;
  for (const core::Operand& output : std::span(problem.operands()).subspan(1)) {
    std::vector<int64_t> elements(output.elements());
    std::iota(elements.begin(), elements.end(), 0);
    results.resize(results.size() + elements.size());
    problem.reference(inputs, output, elements, std::span(results).last(elements.size()));
  }
  return results;
}

std::vector<double> device_results(const core::Problem& problem, const std::vector<double>& memory,
                                   core::Plan plan, core::Device& device, bool in_place) {
  static auto& jit = *new core::Jit(nullptr);
  std::vector<core::Buffer> buffers;
  const auto allocate = [&](int64_t bytes) {
    return buffers.emplace_back(device.allocate(bytes + 16, TW_MEMORY_ZEROED)).address();
  };
  std::vector<core::Address> operands;
  for (const core::Operand& operand : problem.operands()) {
    operands.push_back(allocate(operand.span_bytes()) + operand.alignment % kFullAlignment);
  }
  if (in_place) operands.back() = operands.front();

  const core::Operand& input = problem.operands()[0];
  std::vector<std::byte> bytes(input.span_bytes());
  for (int64_t i = 0; i < input.span(); ++i) {
    core::write_element(input.dtype, &bytes[i * size_of(input.dtype)], memory[i % memory.size()]);
  }
  if (!bytes.empty()) device.upload(nullptr, operands[0], bytes.data(), std::ssize(bytes));

  const core::CallMemory call{.operands = operands,
                              .scratch = allocate(plan.scratch_bytes),
                              .counters = allocate(plan.counter_bytes)};
  std::vector<char> counters(plan.counter_bytes + 1);
  const auto executable = core::Executable::build(jit, device, std::move(plan));
  executable->launch(nullptr, call);
  device.download(nullptr, counters.data(), call.counters, std::ssize(counters));
  EXPECT_EQ(std::ranges::count(counters, 0), std::ssize(counters));

  std::vector<double> results;
  for (const core::Operand& output : std::span(problem.operands()).subspan(1)) {
    bytes.resize(output.span_bytes());
    device.download(nullptr, bytes.data(), operands[output.slot], std::ssize(bytes));
    for (int64_t i = 0; i < output.elements(); ++i) {
      results.push_back(
          core::read_element(output.dtype, &bytes[output.offset_of(i) * size_of(output.dtype)]));
    }
  }
  return results;
}

}  // namespace tilewright::test
