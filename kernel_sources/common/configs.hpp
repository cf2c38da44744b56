// Building a variant's list of configurations.
#pragma once

#include <algorithm>
#include <vector>

#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

inline void add_unless_present(std::vector<Config>& configs, Config config) {
  if (std::ranges::find(configs, config) == configs.end()) configs.push_back(std::move(config));
}

/// The nearest workgroup size to `wanted`, a power of two, that the target runs.
inline int workgroup_size_near(int wanted, const Target& target) {
  return std::clamp(wanted, target.subgroup_size, target.max_workgroup_size);
}

}  // namespace tilewright::kernels
