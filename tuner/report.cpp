#include "tuner/report.hpp"

#include <algorithm>
#include <tuple>

#include "tuner/check/conformance.hpp"
#include "tuner/search/neighbours.hpp"

namespace tilewright {

const char* name_of(Origin origin) {
  constexpr const char* kNames[] = {"nothing to run", "best guess", "nearest", "untimed",
                                    "borrowed",       "cached",     "tuned"};
  return kNames[static_cast<int>(origin)];
}

namespace tuner {
namespace {

using Status = CandidateReport::Status;

CandidateReport candidate_report(const CandidateName& name, const cache::Winner* record) {
  if (record == nullptr || record->device.empty()) {
    return {.name = name, .reason = "the problem has not been tuned"};
  }
  for (const cache::Measurement& each : record->measurements) {
    if (each.variant != name.variant || each.config != name.config) continue;
    if (each.failure == cache::kUntried) return {.name = name, .reason = each.failure};
    return {name, each.failure.empty() ? Status::timed : Status::failed, each.seconds,
            each.failure};
  }
  return {.name = name, .reason = "the search did not try it"};
}

}  // namespace

ProblemReport outline_of(const core::Request& request) {
  return {.line = request.line,
          .kind = request.problem->kind().name,
          .bytes = request.problem->bytes_moved(),
          .flops = request.problem->flops()};
}

ProblemReport report_of(const Job& job, const Guess& choice, const cache::Winner* record) {
  ProblemReport report = outline_of(job.request);
  const core::Plan plan = job.plan(choice.candidate);
  report.choice = name_of(choice.candidate);
  report.origin = choice.origin;
  report.seconds = candidate_report(report.choice, record).seconds;
  report.scratch_bytes = plan.workspace_bytes();
  report.launches = static_cast<int>(launches_of(plan).size());

  for (const core::Offer& offer : core::offers(job.request, *job.target)) {
    if (offer.configs.empty()) {
      report.refusals.push_back({std::string(offer.variant->name()), offer.fit.reason});
    }
    for (const core::Config& config : offer.configs) {
      report.candidates.push_back(candidate_report(name_of({offer.variant, config}), record));
    }
  }
  report.best_guess = report.candidates.front().name;
  report.best_guess_seconds = report.candidates.front().seconds;
  std::ranges::stable_sort(report.candidates, {}, [&](const CandidateReport& candidate) {
    return std::tuple(candidate.status, candidate.name != report.choice, candidate.seconds);
  });
  return report;
}

ProblemReport explain(TunerContext& context, const Job& job) {
  WinnerStore& store = context.store;
  if (job.request.problem->has_empty_outputs()) return outline_of(job.request);
  const std::vector<StoredWinner> winners = store.winners(job);
  if (winners.empty()) {
    if (const auto form = GenericForm::nearest(store, job, context.reach)) {
      return report_of(job, {form->candidate, Origin::nearest}, nullptr);
    }
    const Guesses guesses(store, job);
    return report_of(job, *guesses.first(core::Binding::specialized, Guesses::Quality::any),
                     nullptr);
  }
  const StoredWinner& winner = winners.front();
  return report_of(job, {winner.candidate, winner.origin}, &winner.record);
}

}  // namespace tuner
}  // namespace tilewright
