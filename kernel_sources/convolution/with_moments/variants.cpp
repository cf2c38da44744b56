// Each variant of the convolution. It gathers the moments as it stores, or a second pass follows.
#include <algorithm>
#include <string>

#include "kernel_sources/convolution/sm90/moments.hpp"
#include "kernel_sources/convolution/with_moments/problem.hpp"
#include "kernel_sources/delegating_variant.hpp"

namespace tilewright::kernels {
namespace {

using moments::SecondPass;

const Convolution& convolution_of(const ConvolutionWithMoments& problem) { return problem.conv; }

class WithMoments final : public DelegatingVariant<ConvolutionWithMoments, convolution_of> {
 public:
  using DelegatingVariant::DelegatingVariant;

  bool has_slow_generic_form() const override { return delegate().has_slow_generic_form(); }

  Fit fit(const ConvolutionWithMoments& problem, const Target& target) const override {
    return delegate().fit(problem.conv, target);
  }

  /// The first that needs no second pass is the best guess.
  std::vector<Config> configs(const ConvolutionWithMoments& problem,
                              const Target& target) const override {
    std::vector<Config> configs = delegate().configs(problem.conv, target);
    const auto gathering =
        std::ranges::find_if(configs, [&](const Config& each) { return gathers(problem, each); });
    if (gathering != configs.end()) std::rotate(configs.begin(), gathering, gathering + 1);
    const SecondPass pass = SecondPass::best_guess(problem.moments, target);
    for (Config& config : configs) {
      if (!gathers(problem, config)) pass.add_to(config);
    }
    // The store warp cannot keep up with a short main loop.
    if (!configs.empty() && gathers(problem, configs.front())) {
      pass.add_to(*configs.insert(configs.begin() + 1, configs.front()));
    }
    return configs;
  }

  bool can_reuse(const ConvolutionWithMoments& problem, const Target& target,
                 const Config& config) const override {
    Config own = config;
    const std::optional<SecondPass> pass = SecondPass::take_from(own);
    return delegate().can_reuse(problem.conv, target, own) &&
           (pass ? pass->can_reuse(problem.moments, target) : gathers(problem, own));
  }

  Plan plan(const ConvolutionWithMoments& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Config own = config;
    const std::optional<SecondPass> pass = SecondPass::take_from(own);
    Plan plan = delegate().plan(problem.conv, target, own, binding);
    if (pass) {
      pass->add_launches(plan, problem.moments, target, binding);
    } else {
      hopper::gather_moments(plan, problem.conv, problem.moments, target, own, binding);
    }
    return plan;
  }

 private:
  bool gathers(const ConvolutionWithMoments& problem, const Config& config) const {
    return hopper::can_gather_moments(delegate(), problem.conv, problem.moments, config);
  }
};

}  // namespace

const core::Kind& ConvolutionWithMoments::kind() const {
  static const auto& kind = *[&] {
    auto* all = new core::Kind{"convolution_with_moments", folder_fingerprint("moments")};
    for (const Variant* variant : conv.kind().variants) {
      all->variants.push_back(new WithMoments(std::string(variant->name()), *variant));
    }
    return all;
  }();
  return kind;
}

}  // namespace tilewright::kernels
