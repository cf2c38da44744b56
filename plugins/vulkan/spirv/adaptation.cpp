#include "plugins/vulkan/spirv/adaptation.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <set>
#include <utility>

#include "plugins/vulkan/evaluator/evaluator.hpp"
#include "plugins/vulkan/spirv/instructions.hpp"
#include "plugins/vulkan/spirv/reconvergence.hpp"

namespace tilewright::vulkan {
namespace {

// Its number in Khronos's registry of generators, which no header has.
constexpr uint32_t kGeneratorShaderc = 13;

/// Null unless `capability` needs an optional feature that is off.
const char* lacking_feature(const Features& features, uint32_t capability) {
  switch (capability) {
    case spv::CapabilityFloat16:
      return features.v12.shaderFloat16 ? nullptr : "shaderFloat16";
    case spv::CapabilityInt64Atomics:
      return features.v12.shaderBufferInt64Atomics ? nullptr : "shaderBufferInt64Atomics";
    case spv::CapabilityBFloat16TypeKHR:
      return features.bf16.shaderBFloat16Type ? nullptr : "shaderBFloat16Type";
    case spv::CapabilityCooperativeMatrixKHR:
      return features.matrix.cooperativeMatrix ? nullptr : "cooperativeMatrix";
    default:
      return nullptr;
  }
}

bool sets_mode(const Instruction& instruction, uint32_t mode) {
  return instruction.opcode() == spv::OpExecutionMode && instruction.operand(1) == mode;
}

bool asks_for_denormal_mode(const Instruction& instruction) {
  return (instruction.opcode() == spv::OpCapability &&
          instruction.operand(0) == spv::CapabilityDenormPreserve) ||
         sets_mode(instruction, spv::ExecutionModeDenormPreserve);
}

void check_capabilities(const Adapter& adapter, Code module, const char* name) {
  for (const Instruction& instruction : module) {
    if (instruction.opcode() != spv::OpCapability) continue;
    if (const char* feature = lacking_feature(adapter.features, instruction.operand(0))) {
      throw Failure(TW_INVALID, fmt::format("kernel {} needs {}, which {} lacks", name, feature,
                                            adapter.info.model));
    }
  }
}

/// Loops are unrolled for a GPU's registers. A CPU driver only takes longer to compile them.
bool unrolls_loops(const Adapter& adapter) {
  return adapter.info.kind != TW_DEVICE_CPU || std::getenv("TILEWRIGHT_VULKAN_UNROLL") != nullptr;
}

/// Unless they are marked, Mesa turns x - x into 0 although it was asked to keep NaN and infinity,
/// and drops a conversion to f16 that one back to f32 follows.
void mark_exact_operations(Code module, std::vector<uint32_t>& words) {
  std::set<uint32_t> marked;
  for (const Instruction& instruction : module) {
    if (instruction.opcode() == spv::OpDecorate &&
        instruction.operand(1) == spv::DecorationNoContraction) {
      marked.insert(instruction.operand(0));
    }
    const bool is_exact =
        instruction.opcode() == spv::OpFSub || instruction.opcode() == spv::OpFConvert;
    if (!is_exact || marked.contains(instruction.operand(1))) continue;
    append(words, spv::OpDecorate, {instruction.operand(1), spv::DecorationNoContraction});
  }
}

}  // namespace

std::vector<uint32_t> adapt_module(const Adapter& adapter, const TwBinary& binary) {
  std::vector<uint32_t> words(binary.size / sizeof(uint32_t));
  if (!words.empty()) std::memcpy(words.data(), binary.bytes, words.size() * sizeof(uint32_t));
  const std::vector<Instruction> module = instructions_of(words);
  if (module.empty() || binary.size % sizeof(uint32_t) != 0) {
    throw Failure(TW_INVALID, fmt::format("the binary of kernel {} is not SPIR-V", binary.name));
  }
  check_capabilities(adapter, module, binary.name);

  std::vector<uint32_t> adapted(words.begin(), words.begin() + kHeaderWords);
  const bool unrolls = unrolls_loops(adapter);
  bool needs_marks = adapter.is_mesa;
  for (const Instruction& instruction : module) {
    if (asks_for_denormal_mode(instruction) && !adapter.sets_f16_denormal_mode) continue;
    if (instruction.opcode() == spv::OpDecorate && std::exchange(needs_marks, false)) {
      mark_exact_operations(module, adapted);
    }
    append(adapted, instruction);
    if (sets_mode(instruction, spv::ExecutionModeRoundingModeRTE) && instruction.operand(2) == 16) {
      append(adapted, spv::OpExecutionMode,
             {instruction.operand(0), spv::ExecutionModeSignedZeroInfNanPreserve, 16});
    }
    if (!unrolls && instruction.asks_to_unroll()) adapted.back() = spv::LoopControlMaskNone;
  }
  // These two know only the control flow that glslang writes.
  if (words[kGeneratorWord] >> 16 != kGeneratorShaderc) return adapted;
  // The prelude's KERNEL, which no optimiser would have left as a function.
  if (functions_by_name(module).contains("tw_kernel")) adapted = evaluate_constants(adapted);
  if (!adapter.features.reconvergence.shaderMaximalReconvergence) return adapted;
  return ask_for_reconvergence(std::move(adapted));
}

}  // namespace tilewright::vulkan
