#pragma once

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

std::vector<Definition> normalization_operators();

}  // namespace tilewright::ops
