// The part of the tuner that answers for all of a network's problems at once.
#include <algorithm>
#include <deque>

#include "core/base/process.hpp"
#include "tuner/progress.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::tuner {
namespace {

/// How many searches are compiling while one has the device.
constexpr size_t kSearchesAhead = 12;
/// If a greater share of a network's open problems has no tuned neighbour, it is a new network or a
/// distant size, and all are tuned. A few are only what another parity or alignment brings.
constexpr double kMostStrangers = 0.25;

std::vector<size_t> unanswered(std::span<const std::optional<Tuner::Choice>> choices) {
  std::vector<size_t> places;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (!choices[i]) places.push_back(i);
  }
  return places;
}

// Has `answer` fill in the choices that are still open, on that many threads beside the caller's.
template <class Answer>
void answer_open(Tuner::Choices& choices, int threads, const Answer& answer) {
  TaskPool pool(threads);
  std::vector<Task<void>> tasks;
  for (const size_t i : unanswered(choices)) {
    tasks.push_back(pool.submit([&, i] { choices[i] = answer(i); }));
  }
  for (const Task<void>& task : tasks) task.get();
}

}  // namespace

std::vector<core::Selector::Selection> Tuner::select_all(std::span<const Need> needs,
                                                         core::Device& device, bool capturing) {
  std::vector<Job> jobs;
  for (const Need& need : needs) {
    note_call(*need.request);
    jobs.emplace_back(*need.request, device);
  }
  const bool may_tune = !capturing;
  const int threads = capturing ? 0 : available_cores() - 1;
  Choices choices(jobs.size());
  answer_open(choices, threads, [&](size_t i) {
    return mode() == TuningMode::cache_only ? cached_choice(jobs[i], device)
                                            : stored_choice(jobs[i], device, may_tune);
  });

  const bool tunes = may_tune && mode() == TuningMode::first_call;
  const std::vector<size_t> open = unanswered(choices);
  const auto strangers = std::ranges::count_if(open, [&](size_t i) { return !is_near(jobs[i]); });
  if (!tunes ||
      static_cast<double>(strangers) <= kMostStrangers * static_cast<double>(open.size())) {
    answer_open(choices, threads,
                [&](size_t i) { return neighbour_choice(jobs[i], device, may_tune); });
  }
  if (tunes) tune_side_by_side(needs, jobs, device, choices);

  // Guesses depend on those before them, so only their compiles may overlap.
  std::vector<std::optional<Guess>> guesses(jobs.size());
  for (const size_t i : unanswered(choices)) guesses[i] = guess_for(jobs[i], device);
  answer_open(choices, threads,
              [&](size_t i) { return compile_guess(jobs[i], device, *guesses[i]); });

  std::vector<Selection> selections;
  for (size_t i = 0; i < jobs.size(); ++i) {
    selections.push_back(selection_of(jobs[i], device, *choices[i], capturing, needs[i].replace));
  }
  return selections;
}

void Tuner::tune_side_by_side(std::span<const Need> needs, std::span<const Job> jobs,
                              core::Device& device, Choices& choices) {
  const std::vector<size_t> open = unanswered(choices);
  if (open.empty()) return;
  std::vector<Need> open_needs;
  for (const size_t i : open) open_needs.push_back(needs[i]);
  const std::vector<double> shares = budget_shares(open_needs);

  ProgressLine progress(open.size());
  TaskPool pool(compile_threads(device));
  const auto begin_search = [&](size_t turn) {
    const Job& job = jobs[open[turn]];
    SearchLimits limits = limits_for(job);
    limits.budget_seconds *= shares[turn];
    limits.is_network_step = true;
    return std::make_shared<Search>(context_, device, job, std::move(limits), pool);
  };

  std::deque<Task<std::shared_ptr<Search>>> ahead;  // what one throws is kept for its own turn
  std::vector<Task<std::vector<GenericForm>>> forms;
  for (size_t turn = 0; turn < open.size(); ++turn, ahead.pop_front()) {
    while (ahead.size() < kSearchesAhead && turn + ahead.size() < open.size()) {
      ahead.emplace_back(std::bind_front(begin_search, turn + ahead.size())).runner()();
    }
    const Job& job = jobs[open[turn]];
    const SearchHooks hooks{.on_progress = [&](size_t, size_t) { progress.show(turn); }};
    const auto result =
        unless_untunable(job, device, [&] { return ahead.front().get()->run(hooks); });
    if (!result) continue;
    choices[open[turn]] = {result->winner.candidate, Origin::tuned, result->executable};
    forms.push_back(pool.submit([this, &device, &job, record = result->winner.record] {
      return compile_for_neighbours(context_, device, job, record, Forms::for_neighbours);
    }));
  }
  for (const auto& each : forms) {
    progress.show(open.size());
    core::check_for_interrupt();
    check_ahead(context_, device, each.get());
  }
}

}  // namespace tilewright::tuner
