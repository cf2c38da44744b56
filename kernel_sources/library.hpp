// The kernel files, which the build embeds.
#pragma once

#include <string>
#include <string_view>

#include "core/base/math.hpp"
#include "core/plan/variant.hpp"

namespace tilewright::kernels {

using core::Binding;
using core::ceil_div;
using core::Config;
using core::Fit;
using core::Launch;
using core::Operand;
using core::Place;
using core::Plan;
using core::round_up;
using core::Target;
using core::Variant;

/// `path` is relative to kernel_sources/, as are the file's includes.
const core::KernelText& kernel_text(std::string_view path);

/// A digest of the folder's name and of the tokens of every kernel file.
std::string folder_fingerprint(std::string_view folder);

}  // namespace tilewright::kernels
