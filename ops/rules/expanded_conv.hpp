#pragma once

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

std::vector<Definition> expanded_conv_operators();

}  // namespace tilewright::ops
