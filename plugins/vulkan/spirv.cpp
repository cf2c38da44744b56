#include "plugins/vulkan/spirv.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <set>
#include <utility>

#include "plugins/vulkan/instructions.hpp"
#include "plugins/vulkan/unrolling.hpp"

namespace tilewright::vulkan {
namespace {

// Numbers from the SPIR-V specification.
constexpr uint32_t kGeneratorShaderc = 13;
constexpr uint32_t kNoContraction = 42;
constexpr uint32_t kModeDenormPreserve = 4459;
constexpr uint32_t kModeSignedZeroInfNanPreserve = 4461;
constexpr uint32_t kModeRoundingRte = 4462;
constexpr uint32_t kCapabilityFloat16 = 9;
constexpr uint32_t kCapabilityInt64Atomics = 12;
constexpr uint32_t kCapabilityDenormPreserve = 4464;
constexpr uint32_t kCapabilityBFloat16Type = 5116;
constexpr uint32_t kCapabilityCooperativeMatrix = 6022;

/// Null unless `capability` needs an optional feature that is off.
const char* lacking_feature(const Features& features, uint32_t capability) {
  switch (capability) {
    case kCapabilityFloat16:
      return features.v12.shaderFloat16 ? nullptr : "shaderFloat16";
    case kCapabilityInt64Atomics:
      return features.v12.shaderBufferInt64Atomics ? nullptr : "shaderBufferInt64Atomics";
    case kCapabilityBFloat16Type:
      return features.bf16.shaderBFloat16Type ? nullptr : "shaderBFloat16Type";
    case kCapabilityCooperativeMatrix:
      return features.matrix.cooperativeMatrix ? nullptr : "cooperativeMatrix";
    default:
      return nullptr;
  }
}

bool sets_mode(const Instruction& instruction, uint32_t mode) {
  return instruction.opcode() == Op::execution_mode && instruction.operand(1) == mode;
}

bool asks_for_denormal_mode(const Instruction& instruction) {
  return (instruction.opcode() == Op::capability &&
          instruction.operand(0) == kCapabilityDenormPreserve) ||
         sets_mode(instruction, kModeDenormPreserve);
}

void check_capabilities(const Adapter& adapter, Code module, const char* name) {
  for (const Instruction& instruction : module) {
    if (instruction.opcode() != Op::capability) continue;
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
    if (instruction.opcode() == Op::decorate && instruction.operand(1) == kNoContraction) {
      marked.insert(instruction.operand(0));
    }
    const bool is_exact =
        instruction.opcode() == Op::f_sub || instruction.opcode() == Op::f_convert;
    if (!is_exact || marked.contains(instruction.operand(1))) continue;
    append(words, Op::decorate, {instruction.operand(1), kNoContraction});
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
    if (instruction.opcode() == Op::decorate && std::exchange(needs_marks, false)) {
      mark_exact_operations(module, adapted);
    }
    append(adapted, instruction);
    if (sets_mode(instruction, kModeRoundingRte) && instruction.operand(2) == 16) {
      append(adapted, Op::execution_mode,
             {instruction.operand(0), kModeSignedZeroInfNanPreserve, 16});
    }
    if (!unrolls && instruction.asks_to_unroll()) adapted.back() = 0;
  }
  return unrolls && words[kGeneratorWord] >> 16 == kGeneratorShaderc ? unroll_loops(adapted)
                                                                     : adapted;
}

}  // namespace tilewright::vulkan
