#pragma once

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

std::vector<Definition> squeeze_excite_operators();

}  // namespace tilewright::ops
