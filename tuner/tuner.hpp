#pragma once

#include <tilewright/runtime.hpp>

#include "core/dispatch/selector.hpp"
#include "tuner/background.hpp"
#include "tuner/search/guesses.hpp"
#include "tuner/search/search.hpp"
#include "tuner/store/capture.hpp"

namespace tilewright::tuner {

/// Answers the dispatcher from the caches and, as the mode has it, by tuning or by a guess.
class Tuner : public core::Selector {
 public:
  struct Choice {
    core::Candidate candidate;
    Origin origin;
    std::shared_ptr<const core::Executable> executable;
    bool awaits_check = false;  ///< an older winner, which a capture has left unchecked
  };

  explicit Tuner(Settings settings);

  Selection select(const core::Request& request, core::Device& device, bool capturing,
                   Replace replace) override;
  /// What a first call runs. Only if `may_tune` does it check or time anything. It starts no
  /// worker.
  Choice choose(const Job& job, core::Device& device, bool may_tune);
  /// What `cache-only` would run. It loads nothing.
  std::optional<Guess> covering(const Job& job);
  /// The runtime's budget, and the candidates that have faulted a device before.
  SearchLimits limits_for(const Job& job);

  void freeze_kernels(bool frozen) { is_frozen_ = frozen; }

  TunerContext& context() { return context_; }
  Background& background() { return background_; }
  Statistics statistics() const;

 private:
  TuningMode mode() const;

  // What the caches can serve, in stored_choice.cpp.
  std::optional<Choice> stored_choice(const Job& job, core::Device& device, bool may_tune);
  std::optional<Choice> older_choice(const Job& job, core::Device& device,
                                     const StoredWinner& winner, bool may_check);
  Choice cached_choice(const Job& job, core::Device& device);
  Choice hit(const Job& job, Choice choice);

  std::optional<Choice> tuned_choice(const Job& job, core::Device& device);
  Choice guessed_choice(const Job& job, core::Device& device);
  bool has_varying_length(const Job& job, const Guesses& guesses);
  Choice compile_guess(const Job& job, core::Device& device, const Guesses& guesses, Guess guess);
  /// Compiles what the caches lack, and stores it.
  std::shared_ptr<const core::Executable> build(const Job& job, core::Device& device,
                                                const core::Candidate& candidate);
  bool tune_in_background(const Job& job, core::Device& device, const Replace& replace);

  Settings settings_;
  TunerContext context_;
  Capture capture_{settings_};
  std::atomic<int64_t> cache_hits_ = 0;
  std::atomic<bool> is_frozen_ = false;
  std::mutex guessed_mutex_;
  std::deque<FamilyMember> guessed_;  ///< the latest problems that `off` has not found tuned
  Background background_;             ///< last, since its thread uses the rest
};

}  // namespace tilewright::tuner
