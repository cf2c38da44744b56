#pragma once

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

Definition mean_pooling();

}  // namespace tilewright::ops
