#include "core/plan/candidates.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "core/plan/prefetch.hpp"

#include "core/base/hash.hpp"

namespace tilewright::core {
namespace {

int64_t scratch_limit(const Request& request) {
  constexpr int64_t kLeastDefault = int64_t{64} << 20;
  return request.scratch_limit.value_or(
      std::max(2 * request.problem->bytes_moved(), kLeastDefault));
}

std::vector<const Variant*> variants_for(const Request& request, const Target& target) {
  std::vector<const Variant*> variants = request.problem->kind().variants;
  for (const AddedVariant& added : request.added_variants) {
    if (added.backend == target.backend) variants.push_back(added.variant.get());
  }
  return variants;
}

// Why the request cannot have this candidate; nothing if it can.
std::optional<std::string> objection(const Request& request, const Target& target,
                                     const Candidate& candidate) {
  if (candidate.binding == Binding::generic && !candidate.variant->has_generic_form()) {
    return "it has no shape-generic form";
  }
  try {
    const int64_t bytes = candidate.plan(*request.problem, target).workspace_bytes();
    if (bytes <= scratch_limit(request)) return std::nullopt;
    return fmt::format("it needs {} bytes of scratch, and the limit is {}", bytes,
                       scratch_limit(request));
  } catch (const InvalidArgument& beyond_a_limit) {
    return beyond_a_limit.what();
  }
}

// In order of preference, with no configurations yet: those cost a plan each.
std::vector<Offer> fits(const Request& request, const Target& target) {
  std::vector<Offer> result;
  for (const Variant* variant : variants_for(request, target)) {
    result.push_back({variant, variant->fit(*request.problem, target), {}});
  }
  std::ranges::stable_sort(result, std::greater{},
                           [](const Offer& each) { return each.fit.level; });
  return result;
}

// Gives the offer its first `wanted` usable configurations, or turns it into a refusal.
void add_configs(Offer& offer, const Request& request, const Target& target, Binding binding,
                 size_t wanted) {
  if (offer.fit.level == Fit::Level::refused) return;
  std::string reason = "no configuration fits this problem on this device";
  for (Config& config : offer.variant->configs(*request.problem, target)) {
    if (auto why = objection(request, target, {offer.variant, config, binding})) {
      reason = std::move(*why);
    } else if (std::ranges::find(offer.configs, config) == offer.configs.end()) {
      offer.configs.push_back(std::move(config));
      if (offer.configs.size() == wanted) break;
    }
  }
  if (offer.configs.empty()) offer.fit = Fit::refused(std::move(reason));
}

}  // namespace

std::string fingerprint_of(const Request& request, std::string_view backend) {
  std::string fingerprint = request.problem->kind().fingerprint;
  for (const AddedVariant& added : request.added_variants) {
    if (added.backend == backend) fingerprint = digest({fingerprint, added.fingerprint});
  }
  return fingerprint;
}

Plan Candidate::plan(const Problem& problem, const Target& target) const {
  Plan result = variant->plan(problem, target, config, binding);
  if (target.has(TW_FEATURE_EARLY_START)) add_prefetches(result, problem, target);
  return result;
}

std::string Candidate::text() const {
  const std::string numbers = config.text();
  return fmt::format("{}{}{}{}", variant->name(), numbers.empty() ? "" : " ", numbers,
                     binding == Binding::generic ? " (generic)" : "");
}

std::vector<Offer> offers(const Request& request, const Target& target) {
  std::vector<Offer> result = fits(request, target);
  for (Offer& offer : result) add_configs(offer, request, target, Binding::specialized, SIZE_MAX);
  std::ranges::stable_partition(result, [](const Offer& each) { return !each.configs.empty(); });
  return result;
}

Candidate best_guess(const Request& request, const Target& target, Binding binding) {
  std::string reasons;
  for (Offer& offer : fits(request, target)) {
    add_configs(offer, request, target, binding, 1);
    if (!offer.configs.empty()) return {offer.variant, std::move(offer.configs.front()), binding};
    reasons += fmt::format("\n  {}: {}", offer.variant->name(), offer.fit.reason);
  }
  throw InvalidArgument(
      fmt::format("no variant serves {} on {}:{}", request.line, target.name, reasons));
}

// The last variant asks the least of a problem, and has no cost model to consult.
void require_served(const Request& request, const Target& target) {
  const Variant* plainest = request.problem->kind().variants.back();
  Offer offer{plainest, plainest->fit(*request.problem, target), {}};
  add_configs(offer, request, target, Binding::specialized, 1);
  if (offer.configs.empty()) best_guess(request, target);
}

std::optional<Candidate> find_candidate(const Request& request, const Target& target,
                                        std::string_view name, const Config& config,
                                        Binding binding) {
  const Problem& problem = *request.problem;
  const std::vector<const Variant*> variants = variants_for(request, target);
  const auto variant = std::ranges::find(variants, name, &Variant::name);
  if (variant == variants.end()) return std::nullopt;
  if ((*variant)->fit(problem, target).level == Fit::Level::refused) return std::nullopt;
  const bool is_on_offer =
      binding == Binding::generic
          ? (*variant)->can_reuse(problem, target, config)
          : std::ranges::count((*variant)->configs(problem, target), config) > 0;
  Candidate candidate{*variant, config, binding};
  if (!is_on_offer || objection(request, target, candidate)) return std::nullopt;
  return candidate;
}

}  // namespace tilewright::core
