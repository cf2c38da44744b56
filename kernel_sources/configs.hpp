// Building a variant's list of configurations.
#pragma once

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

inline void add_unless_present(std::vector<Config>& configs, Config config) {
  if (std::ranges::find(configs, config) == configs.end()) configs.push_back(std::move(config));
}

inline std::vector<Config> first_of(std::vector<Config> configs, size_t count) {
  if (configs.size() > count) configs.resize(count);
  return configs;
}

/// For a configuration that was stored elsewhere, and so may hold anything.
inline bool has_setting(const Config& config, std::string_view name, int64_t least, int64_t most) {
  return std::ranges::any_of(config.items(), [&](const Config::Item& item) {
    return item.first == name && item.second >= least && item.second <= most;
  });
}

inline bool has_power_of_two(const Config& config, std::string_view name, int64_t most) {
  return has_setting(config, name, 1, most) && std::has_single_bit<unsigned>(config[name]);
}

/// Configurations in the order of an estimate of their cost.
class RankedConfigs {
 public:
  void add(double cost, Config config) { by_cost_.emplace(cost, std::move(config)); }

  std::vector<Config> best(size_t count) const {
    std::vector<Config> configs;
    for (const auto& [cost, config] : by_cost_) configs.push_back(config);
    return first_of(std::move(configs), count);
  }

 private:
  std::multimap<double, Config> by_cost_;
};

/// Gives each thread of a launch whose grid is set `registers`, or more if the grid is too small to
/// use them otherwise. Left to itself, a compiler saves registers by issuing loads late.
inline void allow_registers(Launch& launch, const Target& target, int64_t registers) {
  constexpr int64_t kRegisterFile = 1 << 16;
  constexpr int64_t kLeastRegisters = 32;
  const int64_t fitting =
      kRegisterFile / (launch.workgroup_size() * round_up(std::max(registers, kLeastRegisters), 8));
  const int64_t present = ceil_div(launch.workgroups(), target.compute_units);
  launch.resident_workgroups(
      static_cast<int>(std::clamp<int64_t>(std::min(fitting, present), 1, 16)));
}

/// The nearest workgroup size to `wanted`, a power of two, that the target runs.
inline int workgroup_size_near(int wanted, const Target& target) {
  return std::clamp(wanted, target.subgroup_size, target.max_workgroup_size);
}

}  // namespace tilewright::kernels
