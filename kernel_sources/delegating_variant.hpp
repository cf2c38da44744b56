#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/plan/variant.hpp"

namespace tilewright::kernels {

/// A variant that states its problem as another one, `restated(problem)`, and takes the
/// configurations of a variant that solves that. What is left to write is `fit` and the plan.
template <class KindProblem, auto restated, class KindVariant = core::VariantOf<KindProblem>>
class DelegatingVariant : public KindVariant {
 public:
  DelegatingVariant(std::string name, const core::Variant& delegate)
      : name_(std::move(name)), delegate_(delegate) {}

  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return delegate_.has_generic_form(); }

  std::vector<core::Config> configs(const KindProblem& problem,
                                    const core::Target& target) const override {
    return delegate_.configs(restated(problem), target);
  }

  bool can_reuse(const KindProblem& problem, const core::Target& target,
                 const core::Config& config) const override {
    return delegate_.can_reuse(restated(problem), target, config);
  }

 protected:
  const core::Variant& delegate() const { return delegate_; }

 private:
  std::string name_;
  const core::Variant& delegate_;
};

}  // namespace tilewright::kernels
