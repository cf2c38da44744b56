#include "tuner/offline.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <string_view>
#include <unordered_set>

#include "tuner/check/conformance.hpp"
#include "tuner/report.hpp"
#include "tuner/search/recheck.hpp"
#include "tuner/timing/stopwatch.hpp"
#include "tuner/timing/timer.hpp"

namespace tilewright::tuner {
namespace {

constexpr size_t kProblemsAhead = 8;

// A failure is one problem's own, unless it has taken the device along.
ProblemReport report_or_error(const core::Request& request,
                              const std::function<ProblemReport()>& work) {
  try {
    return work();
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    ProblemReport report = outline_of(request);
    report.error = error.what();
    return report;
  }
}

// By the places of the problems that are a network's steps.
std::map<size_t, double> network_shares(std::span<const core::Request> requests,
                                        std::span<const size_t> steps) {
  std::map<size_t, int> counts;
  for (const size_t place : steps) {
    if (place >= requests.size()) {
      throw InvalidArgument(
          fmt::format("network_steps has {}, but there are {} problems", place, requests.size()));
    }
    ++counts[place];
  }
  std::vector<core::Selector::Need> needs;
  for (const auto& [place, count] : counts) needs.push_back({&requests[place], count});
  const std::vector<double> shares = budget_shares(needs);
  std::map<size_t, double> by_place;
  for (const auto& [place, count] : counts) by_place.emplace(place, shares[by_place.size()]);
  return by_place;
}

class Campaign {
 public:
  Campaign(Tuner& tuner, core::Device& device, std::span<const core::Request> requests,
           const TuneOptions& options)
      : tuner_(tuner), device_(device), requests_(requests), options_(options) {}

  std::vector<ProblemReport> run() {
    std::vector<ProblemReport> reports;
    for (size_t index = 0; index < requests_.size() && !is_cancelled(); ++index) {
      const Stopwatch stopwatch;
      ProblemReport report = report_or_error(requests_[index], [&] { return tune_one(index); });
      if (interrupted_) break;
      if (report.error.empty()) report.error = store_.cache().save().value_or("");
      report.tuning_seconds = stopwatch.seconds();
      if (options_.on_result) options_.on_result(index, report);
      reports.push_back(std::move(report));
      check_generic_forms(/*waits=*/false);
    }
    check_generic_forms(/*waits=*/true);
    return reports;
  }

 private:
  bool is_cancelled() const { return options_.cancelled && options_.cancelled(); }

  /// What has been done for a problem ahead of its turn.
  struct Start {
    std::shared_ptr<Search> search;     ///< null if there is nothing to search for
    std::optional<StoredWinner> older;  ///< whose check decides that, and has to wait for its turn
  };

  bool stands(const Job& job, const StoredWinner& winner) {
    const cache::Winner& record = winner.record;
    if (record.compiler != job.plugin->compiler_version().value_or(record.compiler)) {
      store_.retire_compiler(record.compiler);
      return false;
    }
    return !options_.retune && winner.origin == Origin::cached && !winner.is_older &&
           (record.exhaustive || !options_.exhaustive) &&
           store_.has_binaries(job, job.plan(winner.candidate));
  }

  SearchLimits limits_for(size_t index, const Job& job) {
    SearchLimits limits = tuner_.limits_for(job);
    if (options_.retune) limits.dropped.clear();
    limits.budget_seconds = options_.exhaustive
                                ? SearchLimits().budget_seconds
                                : options_.budget_seconds.value_or(limits.budget_seconds);
    if (const auto share = network_shares_.find(index); share != network_shares_.end()) {
      limits.budget_seconds *= share->second;
      limits.is_network_step = true;
    }
    for (const DroppedCandidate& dropped : options_.dropped) {
      if (dropped.problem == index) limits.dropped[dropped.name.text()] = dropped.reason;
    }
    return limits;
  }

  std::shared_ptr<Search> search_for(size_t index, const Job& job,
                                     std::span<const StoredWinner> winners) {
    SearchLimits limits = limits_for(index, job);
    if (!winners.empty() && stands(job, winners.front())) {
      if (challengers_of(job, winners.front().record).empty()) return nullptr;
      if (!limits.dropped.contains(winners.front().candidate.text())) {
        limits.incumbent = winners.front();
      }
    }
    return std::make_shared<Search>(tuner_.context(), device_, job, std::move(limits), pool_);
  }

  Start begin(size_t index) {
    const bool is_repeated = !lines_begun_.insert(requests_[index].line).second;
    if (is_repeated || requests_[index].problem->has_empty_outputs()) return {};
    const Job job(requests_[index], device_);
    const std::vector<StoredWinner> winners = store_.winners(job);
    if (!options_.retune && !winners.empty() && winners.front().is_older &&
        winners.front().origin == Origin::cached) {
      return {.older = winners.front()};
    }
    return {.search = search_for(index, job, winners)};
  }

  // What one of them throws is kept for its own turn.
  Start take_start(size_t index) {
    while (ahead_.size() < kProblemsAhead && index + ahead_.size() < requests_.size()) {
      const size_t next = index + ahead_.size();
      ahead_.emplace_back([this, next] { return begin(next); }).runner()();
    }
    const Task<Start> start = std::move(ahead_.front());
    ahead_.pop_front();
    return start.get();
  }

  void add_generic_forms(size_t index, const Job& job, const cache::Winner& record) {
    const Forms wanted =
        network_shares_.contains(index) ? Forms::for_neighbours : Forms::also_for_guesses;
    afterwork_.push_back(
        pool_.submit([&context = tuner_.context(), &device = device_, job, record, wanted] {
          return compile_for_neighbours(context, device, job, record, wanted);
        }));
  }

  void check_generic_forms(bool waits) {
    for (; !afterwork_.empty() && (waits || afterwork_.front().is_done()); afterwork_.pop_front()) {
      check_ahead(tuner_.context(), device_, afterwork_.front().get());
    }
  }

  SearchHooks hooks_for(size_t index) const {
    return {.before_run =
                [this, index](const core::Candidate& candidate) {
                  if (options_.on_start) options_.on_start(index, name_of(candidate));
                },
            .on_progress =
                [this, index](size_t done, size_t total) {
                  if (options_.on_progress) options_.on_progress({index, done, total});
                },
            .cancelled = options_.cancelled};
  }

  ProblemReport tune_one(size_t index) {
    const Job job(requests_[index], device_);
    auto [search, older] = take_start(index);
    if (older) {
      hooks_for(index).before_run(older->candidate);
      Recheck recheck(tuner_.context(), device_, job, limits_for(index, job));
      const bool is_right = recheck.renew(*older) != nullptr;
      search = search_for(index, job, store_.winners(job));
      if (is_right && !search) add_generic_forms(index, job, older->record);
    }
    if (!search) return explain(tuner_.context(), job);
    const std::optional<SearchResult> result = search->run(hooks_for(index));
    interrupted_ = !result;
    if (interrupted_) return {};

    const StoredWinner& winner = result->winner;
    add_generic_forms(index, job, winner.record);
    return report_of(job, {winner.candidate, winner.origin}, &winner.record);
  }

  Tuner& tuner_;
  WinnerStore& store_ = tuner_.context().store;
  core::Device& device_;
  std::span<const core::Request> requests_;
  const TuneOptions& options_;
  const std::map<size_t, double> network_shares_ =
      network_shares(requests_, options_.network_steps);
  TaskPool pool_{compile_threads(device_)};
  std::deque<Task<Start>> ahead_;
  std::deque<Task<std::vector<GenericForm>>> afterwork_;
  std::unordered_set<std::string_view> lines_begun_;
  bool interrupted_ = false;
};

}  // namespace

std::vector<ProblemReport> tune(Tuner& tuner, core::Device& device,
                                std::span<const core::Request> requests,
                                const TuneOptions& options) {
  return Campaign(tuner, device, requests, options).run();
}

ProblemReport bench(Tuner& tuner, core::Device& device, const core::Request& request) {
  if (request.problem->has_empty_outputs()) return outline_of(request);
  return report_or_error(request, [&] {
    const Job job(request, device);
    const Tuner::Choice choice = tuner.choose(job, device, /*may_tune=*/true);
    const std::vector<StoredWinner> winners = tuner.context().store.winners(job);
    ProblemReport report = report_of(job, {choice.candidate, choice.origin},
                                     winners.empty() ? nullptr : &winners.front().record);
    report.seconds = benchmark(device, request, *choice.executable);
    return report;
  });
}

}  // namespace tilewright::tuner
