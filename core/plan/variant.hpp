#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/config.hpp"
#include "core/plan/plan.hpp"

namespace tilewright::core {

/// How well a variant suits a problem. The best guess is the first good variant in its kind's list,
/// else the first that is possible.
struct Fit {
  enum class Level { refused, possible, good };

  static Fit refused(std::string reason) { return {Level::refused, std::move(reason)}; }
  static Fit possible() { return {Level::possible, {}}; }
  static Fit good() { return {Level::good, {}}; }
  static Fit good_if(bool condition) { return condition ? good() : possible(); }

  Level level;
  std::string reason;
};

/// One way to solve a kind of problem. It is never asked about a problem with empty outputs.
class Variant {
 public:
  virtual ~Variant() = default;

  virtual std::string_view name() const = 0;
  /// Whether `plan` takes Binding::generic.
  virtual bool has_generic_form() const { return false; }
  /// Whether that form takes several times as long, and so is worth a compile to avoid.
  virtual bool has_slow_generic_form() const { return false; }

  virtual Fit fit(const Problem& problem, const Target& target) const = 0;
  /// Those worth trying, best guess first. Each must compile, fit the target and be right.
  virtual std::vector<Config> configs(const Problem& problem, const Target& target) const = 0;
  /// Whether the generic form of a configuration that was tuned on other sizes fits the target and
  /// is right for a problem that `fit` takes. Every new size asks, so it should be quick.
  virtual bool can_reuse(const Problem& problem, const Target& target, const Config& config) const {
    return std::ranges::count(configs(problem, target), config) > 0;
  }
  virtual Plan plan(const Problem& problem, const Target& target, const Config& config,
                    Binding binding) const = 0;
};

/// Spares the variants of a kind the downcast.
template <class KindProblem>
class VariantOf : public Variant {
 public:
  virtual Fit fit(const KindProblem& problem, const Target& target) const = 0;
  virtual std::vector<Config> configs(const KindProblem& problem, const Target& target) const = 0;
  virtual bool can_reuse(const KindProblem& problem, const Target& target,
                         const Config& config) const {
    return Variant::can_reuse(problem, target, config);
  }
  virtual Plan plan(const KindProblem& problem, const Target& target, const Config& config,
                    Binding binding) const = 0;

 private:
  Fit fit(const Problem& problem, const Target& target) const final {
    return fit(static_cast<const KindProblem&>(problem), target);
  }
  std::vector<Config> configs(const Problem& problem, const Target& target) const final {
    return configs(static_cast<const KindProblem&>(problem), target);
  }
  bool can_reuse(const Problem& problem, const Target& target, const Config& config) const final {
    return can_reuse(static_cast<const KindProblem&>(problem), target, config);
  }
  Plan plan(const Problem& problem, const Target& target, const Config& config,
            Binding binding) const final {
    return plan(static_cast<const KindProblem&>(problem), target, config, binding);
  }
};

}  // namespace tilewright::core
