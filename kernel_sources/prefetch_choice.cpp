#include "kernel_sources/prefetch_choice.hpp"

#include <algorithm>

namespace tilewright::kernels {
namespace {

constexpr std::string_view kName = "prefetch_percent";  // of the cache

class PrefetchChoice : public Variant {
 public:
  explicit PrefetchChoice(const Variant& variant) : variant_(variant) {}

  std::string_view name() const override { return variant_.name(); }
  bool has_generic_form() const override { return variant_.has_generic_form(); }
  Fit fit(const core::Problem& problem, const Target& target) const override {
    return variant_.fit(problem, target);
  }

  std::vector<Config> configs(const core::Problem& problem, const Target& target) const override {
    std::vector<Config> configs = variant_.configs(problem, target);
    const int64_t bytes = problem.operands()[0].span_bytes();
    const bool matters = bytes > target.cache_bytes / 8 && bytes < 2 * target.cache_bytes;
    if (!target.has(TW_FEATURE_EARLY_START) || !matters) return configs;
    for (size_t i = 0, count = std::min<size_t>(configs.size(), 3); i < count; ++i) {
      for (const int percent : {8, 24, 34})
        configs.emplace_back(Config(configs[i])).set(kName, percent);
    }
    return configs;
  }

  bool can_reuse(const core::Problem& problem, const Target& target,
                 const Config& config) const override {
    Config plain;
    for (const auto& [name, value] : config.items()) {
      if (name != kName) plain.set(name, value);
    }
    return variant_.can_reuse(problem, target, plain);
  }

  Plan plan(const core::Problem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Plan plan = variant_.plan(problem, target, config, binding);
    for (const auto& [name, percent] : config.items()) {
      if (name == kName) plan.prefetch_bytes = target.cache_bytes * percent / 100;
    }
    return plan;
  }

 private:
  const Variant& variant_;
};

}  // namespace

const Variant* with_prefetch_choice(const Variant* variant) { return new PrefetchChoice(*variant); }

}  // namespace tilewright::kernels
