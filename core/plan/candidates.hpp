// From a request to the variants and configurations that could serve it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/variant.hpp"

namespace tilewright::core {

/// A plugin's variant, bound to one request.
struct AddedVariant {
  std::string backend;
  std::string fingerprint;
  std::shared_ptr<const Variant> variant;
};

/// A canonical line, split into what a layer keeps from call to call and what it does not.
struct SizedLine {
  std::string layer;           ///< the operator, parameters, dtypes, layouts, channels and filters
  std::vector<int64_t> sizes;  ///< the batch and spatial extents
  std::string unfused;         ///< the whole line without its epilogue
};

struct Request {
  std::string line;  ///< canonical; it names the problem in logs and caches
  std::shared_ptr<const Problem> problem;
  /// By default twice the tensors' bytes or 64 MiB, whichever is more.
  std::optional<int64_t> scratch_limit;
  /// They compete with the kind's own, and live as long as a copy of the request does.
  std::vector<AddedVariant> added_variants;
  /// The operand that the plan's packing reads, if its values never change. The packing is then
  /// done once for each address, and so is not timed.
  std::optional<int> constant_slot;
  /// Whether `line` alone is enough to make the request again.
  bool replayable = true;
  /// For any line of this operator. Without it the problem has no neighbours.
  SizedLine (*split_sizes)(std::string_view line) = nullptr;
  /// The same layer at a few other sizes, odd ones among them. It may be null.
  std::vector<Request> (*resized)(const Request& request) = nullptr;
};

/// Changes whenever one of the variants that may serve the request on that backend does.
std::string fingerprint_of(const Request& request, std::string_view backend);

struct Candidate {
  const Variant* variant = nullptr;
  Config config;
  Binding binding = Binding::specialized;

  Plan plan(const Problem& problem, const Target& target) const;
  /// "row_in_registers threads=256 vector=8"
  std::string text() const;

  friend bool operator==(const Candidate&, const Candidate&) = default;
};

/// A variant's answer to a request: configurations within the scratch limit, or a refusal.
struct Offer {
  const Variant* variant;
  Fit fit;
  std::vector<Config> configs;
};

/// One for each variant: the good ones, then the possible, then the refused.
std::vector<Offer> offers(const Request& request, const Target& target);

/// Throws InvalidArgument, with each variant's reason, if none can serve the request.
Candidate best_guess(const Request& request, const Target& target,
                     Binding binding = Binding::specialized);

/// Throws what `best_guess` would, and is quicker.
void require_served(const Request& request, const Target& target);

/// The candidate of that name and configuration, if it is on offer for the request or, in its
/// generic form, can be reused for it.
std::optional<Candidate> find_candidate(const Request& request, const Target& target,
                                        std::string_view variant, const Config& config,
                                        Binding binding = Binding::specialized);

}  // namespace tilewright::core
