#pragma once

#include <tilewright/runtime.hpp>

#include "core/dispatch/selector.hpp"
#include "tuner/background.hpp"
#include "tuner/search/guesses.hpp"
#include "tuner/search/neighbours.hpp"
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
    bool is_settled = false;    ///< a tuned neighbour's or range's form, which `first-call` keeps
  };
  using Choices = std::vector<std::optional<Choice>>;

  explicit Tuner(Settings settings);
  ~Tuner() override;

  Selection select(const core::Request& request, core::Device& device, bool capturing,
                   Replace replace) override;
  std::vector<Selection> select_all(std::span<const Need> needs, core::Device& device,
                                    bool capturing) override;
  bool rejects(const core::Request& request, core::Device& device,
               const core::Executable& executable) override;
  /// What a first call runs. Only if `may_tune` does it check or time anything. It starts no
  /// worker.
  Choice choose(const Job& job, core::Device& device, bool may_tune);
  /// What `cache-only` would run. It loads nothing.
  std::optional<Guess> covering(const Job& job, const Guesses::Accept& accept = {});
  /// What a tuned neighbour has to offer.
  std::optional<GenericForm> neighbour_form(const Job& job);
  /// Waits for the generic forms that first calls have left compiling, and checks them.
  void finish_generic_forms();
  /// The runtime's budget, and the candidates that have faulted a device before.
  SearchLimits limits_for(const Job& job);

  void freeze_kernels(bool frozen) { is_frozen_ = frozen; }

  TuningMode mode() const;
  TunerContext& context() { return context_; }
  Background& background() { return background_; }
  Statistics statistics() const;

 private:
  /// Forms that are being compiled, or have been and await their check.
  struct Afterwork {
    core::Device* device;
    Task<std::vector<GenericForm>> forms;
  };

  void note_call(const core::Request& request);
  /// Hands the problem to the worker, if the mode wants that.
  Selection selection_of(const Job& job, core::Device& device, const Choice& choice, bool capturing,
                         Replace replace);

  // What the caches can serve, in stored_choice.cpp.
  std::optional<Choice> stored_choice(const Job& job, core::Device& device, bool may_tune);
  std::optional<Choice> older_choice(const Job& job, core::Device& device,
                                     const StoredWinner& winner, bool may_check);
  Choice cached_choice(const Job& job, core::Device& device);
  Choice hit(const Job& job, Choice choice);

  // What other sizes can, in neighbour_choice.cpp.
  bool is_near(const Job& job);
  std::optional<Choice> neighbour_choice(const Job& job, core::Device& device, bool may_tune);
  std::optional<Choice> range_choice(const Job& job, core::Device& device);
  /// Waits no longer than `seconds` for the compiles.
  void prepare_for_neighbours(const Job& job, core::Device& device, const cache::Winner& winner,
                              double seconds);
  void finish_afterwork(bool waits);

  // In network_choice.cpp.
  void tune_side_by_side(std::span<const Need> needs, std::span<const Job> jobs,
                         core::Device& device, Choices& choices);

  std::optional<Choice> tuned_choice(const Job& job, core::Device& device);
  /// Nothing if there is too little memory for the search, or no compiler.
  static std::optional<SearchResult> unless_untunable(
      const Job& job, const core::Device& device,
      const std::function<std::optional<SearchResult>()>& search);
  Guess guess_for(const Job& job, core::Device& device);
  bool has_varying_length(const Job& job, const Guesses& guesses);
  Choice compile_guess(const Job& job, core::Device& device, Guess guess);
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
  std::mutex afterwork_mutex_;
  std::deque<Afterwork> afterwork_;
  // Last, since their threads use the rest.
  TaskPool compilers_{available_cores()};  ///< for first calls, which do not wait for late compiles
  Background generic_compiler_;
  Background background_;
};

}  // namespace tilewright::tuner
