#pragma once

#include "core/plan/plan.hpp"

namespace tilewright::core {

/// Has the plan's first launches fetch what they read into the cache while earlier work drains.
void add_prefetches(Plan& plan, const Problem& problem, const Target& target);

}  // namespace tilewright::core
