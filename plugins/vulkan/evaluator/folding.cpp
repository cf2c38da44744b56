#include "plugins/vulkan/evaluator/folding.hpp"

#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>

namespace tilewright::vulkan {
namespace {

/// Only its low bits count. Empty for another operation, or where the result is undefined.
using Result = std::optional<uint64_t>;

Result unary(Op op, Integer a) {
  switch (op) {
    case spv::OpSConvert:
      return a.as_signed();
    case spv::OpUConvert:
    case spv::OpBitcast:
      return a.value;
    case spv::OpSNegate:
      return 0 - a.value;
    case spv::OpNot:
    case spv::OpLogicalNot:
      return ~a.value;
    default:
      return std::nullopt;
  }
}

Result comparison(Op op, Integer a, Integer b) {
  switch (op) {
    case spv::OpIEqual:
    case spv::OpLogicalEqual:
      return a.value == b.value;
    case spv::OpINotEqual:
    case spv::OpLogicalNotEqual:
      return a.value != b.value;
    case spv::OpULessThan:
      return a.value < b.value;
    case spv::OpULessThanEqual:
      return a.value <= b.value;
    case spv::OpUGreaterThan:
      return a.value > b.value;
    case spv::OpUGreaterThanEqual:
      return a.value >= b.value;
    case spv::OpSLessThan:
      return a.as_signed() < b.as_signed();
    case spv::OpSLessThanEqual:
      return a.as_signed() <= b.as_signed();
    case spv::OpSGreaterThan:
      return a.as_signed() > b.as_signed();
    case spv::OpSGreaterThanEqual:
      return a.as_signed() >= b.as_signed();
    default:
      return std::nullopt;
  }
}

Result shift(Op op, Integer a, Integer b) {
  if (b.value >= static_cast<uint64_t>(a.bits)) return std::nullopt;
  if (op == spv::OpShiftRightArithmetic) return a.as_signed() >> b.value;
  return op == spv::OpShiftLeftLogical ? a.value << b.value : a.value >> b.value;
}

Result binary(Op op, Integer a, Integer b) {
  const bool are_natural = a.as_signed() >= 0 && b.as_signed() > 0;
  switch (op) {
    case spv::OpIAdd:
      return a.value + b.value;
    case spv::OpISub:
      return a.value - b.value;
    case spv::OpIMul:
      return a.value * b.value;
    case spv::OpBitwiseAnd:
      return a.value & b.value;
    case spv::OpBitwiseOr:
      return a.value | b.value;
    case spv::OpBitwiseXor:
      return a.value ^ b.value;
    case spv::OpUDiv:
      return b.value != 0 ? Result(a.value / b.value) : std::nullopt;
    case spv::OpUMod:
      return b.value != 0 ? Result(a.value % b.value) : std::nullopt;
    case spv::OpSDiv:
      return b.as_signed() > 0 ? Result(a.as_signed() / b.as_signed()) : std::nullopt;
    case spv::OpSMod:
      return are_natural ? Result(a.value % b.value) : std::nullopt;
    case spv::OpShiftLeftLogical:
    case spv::OpShiftRightLogical:
    case spv::OpShiftRightArithmetic:
      return shift(op, a, b);
    default:
      return comparison(op, a, b);
  }
}

Result extremum(uint32_t function, Integer a, Integer b) {
  switch (function) {
    case GLSLstd450UMin:
      return std::min(a.value, b.value);
    case GLSLstd450UMax:
      return std::max(a.value, b.value);
    case GLSLstd450SMin:
      return std::min(a.as_signed(), b.as_signed());
    case GLSLstd450SMax:
      return std::max(a.as_signed(), b.as_signed());
    default:
      return std::nullopt;
  }
}

Result compute(const Declarations& declarations, Op op, std::span<const uint32_t> operands) {
  const bool is_function = op == spv::OpExtInst;  // its arguments follow a set and a number
  const std::span<const Id> arguments = operands.subspan(is_function ? 2 : 0);
  if (arguments.empty() || arguments.size() > 2) return std::nullopt;
  const auto a = declarations.integer(arguments.front());
  const auto b = declarations.integer(arguments.back());
  if (!a || !b) return std::nullopt;
  if (is_function) return extremum(operands[1], *a, *b);
  return arguments.size() == 1 ? unary(op, *a) : binary(op, *a, *b);
}

// One constant operand decides these.
Id choose(const Declarations& declarations, Op op, std::span<const Id> operands) {
  if (op == spv::OpSelect) {
    const auto condition = declarations.integer(operands[0]);
    return condition ? operands[condition->value != 0 ? 1 : 2] : 0;
  }
  for (size_t i = 0; i < 2; ++i) {
    if (const auto known = declarations.integer(operands[i])) {
      return operands[(known->value != 0) == (op == spv::OpLogicalOr) ? i : 1 - i];
    }
  }
  return 0;
}

}  // namespace

Id fold(Declarations& declarations, Op op, Id type, std::span<const uint32_t> operands) {
  if (op == spv::OpSelect || op == spv::OpLogicalAnd || op == spv::OpLogicalOr) {
    return choose(declarations, op, operands);
  }
  // A module that only stores 8 or 16 bits may not have such constants.
  const int bits = declarations.type(type).bits;
  const Result result =
      bits == 1 || bits >= 32 ? compute(declarations, op, operands) : std::nullopt;
  return result ? declarations.constant(type, *result) : 0;
}

}  // namespace tilewright::vulkan
