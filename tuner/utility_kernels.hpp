// The kernels with which the tuner inspects and calibrates.
#pragma once

#include <span>
#include <string_view>

#include "core/dispatch/executable.hpp"

namespace tilewright::tuner {

/// A launch of the file tuner/`name`.kernel, with its extents as 64-bit arguments.
core::Launch utility_launch(std::string_view name);

/// Compiles each kernel once for the life of the process, and keeps it out of every cache.
std::shared_ptr<const core::Executable> build_utility(core::Device& device, core::Plan plan);
std::shared_ptr<const core::Executable> build_utility(core::Device& device, core::Launch launch);

/// The place of a launch's address number `slot`.
inline core::Place argument(int slot) { return {core::Place::Memory::operand, slot, 0}; }

}  // namespace tilewright::tuner
