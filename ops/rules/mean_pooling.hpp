#pragma once

#include "ops/definition.hpp"

namespace tilewright::ops {

Definition mean_pooling();

}  // namespace tilewright::ops
