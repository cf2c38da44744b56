// Arithmetic on integers and bools at compile time. Floats are left to the driver, whose rounding
// they have to follow.
#pragma once

#include "plugins/vulkan/evaluator/declarations.hpp"

namespace tilewright::vulkan {

/// The constant, or the operand, that an instruction comes to; 0 if only the device can tell.
/// `operands` are the words after the result's id.
Id fold(Declarations& declarations, Op op, Id type, std::span<const uint32_t> operands);

}  // namespace tilewright::vulkan
