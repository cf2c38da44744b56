#include "tuner/check/in_place.hpp"

#include <fmt/format.h>

#include <vector>

#include "tuner/check/inspector.hpp"

namespace tilewright::tuner {
namespace {

std::vector<uint32_t> output_checksums(const GuardedBuffers& buffers) {
  Inspector inspector(buffers.device(), buffers.stream());
  for (const core::Operand& operand : buffers.problem().operands()) {
    if (operand.is_output) inspector.scan(buffers.operand(operand.slot), &operand);
  }
  std::vector<uint32_t> checksums;
  for (const ScanReport& report : inspector.collect()) checksums.push_back(report.checksum);
  return checksums;
}

}  // namespace

std::optional<std::string> in_place_failure(GuardedBuffers& buffers,
                                            const core::Executable& executable) {
  if (executable.plan().needs_inputs_intact) return std::nullopt;
  const core::Problem& problem = buffers.problem();
  for (const core::Operand& input : problem.operands()) {
    if (!problem.can_overwrite(input)) continue;
    const std::vector<uint32_t> expected = output_checksums(buffers);

    core::CallMemory memory = buffers.memory(0);
    std::vector<core::Address> operands(memory.operands.begin(), memory.operands.end());
    buffers.device().copy(buffers.stream(), operands.back(), operands[input.slot],
                          input.span_bytes());
    operands[input.slot] = operands.back();
    memory.operands = operands;
    executable.launch(buffers.stream(), memory);
    if (output_checksums(buffers) != expected) {
      return fmt::format("gave other bits when it wrote over {}", input.name);
    }
  }
  return std::nullopt;
}

}  // namespace tilewright::tuner
