#pragma once

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

/// The operator `name`_backward. It reads the indices, if `forward` has them.
Definition pooling_gradient(std::string_view name, int axes, const Definition& forward);

}  // namespace tilewright::ops
