// A kind of problem whose candidates are as wrong or as slow as a test wants them.
#pragma once

#include <vector>

#include "core/plan/candidates.hpp"

namespace tilewright::test {

enum class Flaw {
  none,
  does_not_compile,
  last_is_off,
  one_unwritten,
  one_nan,
  writes_past_end,
  writes_before_start,
  writes_in_gap,
  changes_input,
  reads_past_end,
  leaves_counter,
  overruns_scratch,
  varies,
  loses_infinity,
  reads_after_writing,
};

/// One with no delay takes more scratch than one with.
core::Config config_with(Flaw flaw, int delay = 0);

/// A kind with one variant, which offers just these configurations.
class Doubling : public core::Variant {
 public:
  struct Shape {
    int64_t count = 4099;
    int64_t output_stride = 1;
    int alignment = kFullAlignment;
    /// By default so costly that a check compares few elements.
    int64_t reference_cost = 1 << 20;
  };

  explicit Doubling(std::vector<core::Config> configs, std::string fingerprint = "1");

  core::Request request(const Shape& shape) const;
  core::Request request() const { return request({}); }

  std::string_view name() const override { return "doubling"; }
  bool has_generic_form() const override { return true; }
  core::Fit fit(const core::Problem&, const core::Target&) const override {
    return core::Fit::good();
  }
  std::vector<core::Config> configs(const core::Problem&, const core::Target&) const override {
    return configs_;
  }
  core::Plan plan(const core::Problem& problem, const core::Target& target,
                  const core::Config& config, core::Binding binding) const override;

 private:
  std::vector<core::Config> configs_;
  core::Kind kind_;
};

}  // namespace tilewright::test
