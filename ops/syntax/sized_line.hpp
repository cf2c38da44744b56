#pragma once

#include <string_view>

#include "core/plan/candidates.hpp"

namespace tilewright::ops {

/// Whether that input keeps its shape while the batch and the length vary.
bool is_weight(std::string_view operator_name, std::string_view name, const TensorSpec& spec);

/// Takes an operator's canonical line, or an own kernel's. One that it cannot read, as from a later
/// version's cache, is a layer to itself.
core::SizedLine split_sizes(std::string_view line);

}  // namespace tilewright::ops
