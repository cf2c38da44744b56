#include "tuner/search/neighbours.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/log.hpp"
#include "tuner/search/generic_forms.hpp"
#include "tuner/search/guesses.hpp"
#include "tuner/search/recheck.hpp"
#include "tuner/search/spares.hpp"

namespace tilewright::tuner {
namespace {

constexpr size_t kMostFormsAhead = 8;
/// About how much longer a slow generic form takes than its specialized one.
constexpr double kSlowFormRatio = 3;
/// It bounds the reference, as a search's does.
constexpr double kCheckBudgetSeconds = 1;

// A CPU driver does most of its compiling when a kernel is loaded, so there a form waits for the
// first size that needs it.
bool checks_ahead(const core::Device& device) { return device.description().is_gpu; }

bool has_passed(const cache::Winner& tuned, const std::string& binary_key) {
  return std::ranges::count(tuned.binary_keys, binary_key) > 0;
}

bool has_failed(const cache::Winner& tuned, const Job& job, const core::Candidate& candidate) {
  const std::string config = candidate.config.text();
  return tuned.scope.fingerprint == job.scope.fingerprint &&
         std::ranges::any_of(tuned.measurements, [&](const cache::Measurement& each) {
           return !each.failure.empty() && each.variant == candidate.variant->name() &&
                  each.config == config + cache::kGenericMark;
         });
}

bool was_timed_within(const cache::Winner& tuned, const core::Candidate& candidate, double ratio) {
  const std::string config = candidate.config.text();
  return std::ranges::any_of(tuned.measurements, [&](const cache::Measurement& each) {
    return each.variant == candidate.variant->name() && each.config == config &&
           each.failure.empty() && each.seconds <= ratio * tuned.seconds;
  });
}

std::vector<Job> sample_sizes(const Job& job) {
  std::vector<Job> sizes = {job};
  if (job.request.resized == nullptr) return sizes;
  for (core::Request& request : job.request.resized(job.request)) {
    sizes.emplace_back(job).request = std::move(request);
  }
  return sizes;
}

// Those that differ in their binaries, since a generic one still fixes such things as the loads'
// width, and then the spares.
std::vector<GenericForm> distinct_forms(const Job& job, const cache::Winner& winner) {
  const auto tuned = std::make_shared<const cache::Winner>(winner);
  const std::vector<Job> sizes = sample_sizes(job);
  std::set<std::string> keys(winner.binary_keys.begin(), winner.binary_keys.end());
  std::vector<GenericForm> forms;
  const auto add_if_new = [&](GenericForm form) {
    const size_t known = keys.size();
    keys.merge(form.job.binary_keys(form.candidate));
    if (keys.size() > known) forms.push_back(std::move(form));
  };
  for (const Job& resized : sizes) {
    if (auto form = GenericForm::of(resized, tuned)) add_if_new(std::move(*form));
    if (forms.size() == kMostFormsAhead) break;
  }
  if (const auto own = GenericForm::of(job, tuned)) {
    for (const Spare& spare : spares_for(job, own->candidate, sizes)) {
      add_if_new({*spare.job, spare.candidate, tuned, /*is_spare=*/true});
    }
  }
  return forms;
}

}  // namespace

std::optional<GenericForm> GenericForm::of(const Job& job,
                                           std::shared_ptr<const cache::Winner> tuned) {
  const core::Problem& problem = *job.request.problem;
  const auto is_fast = [&](const core::Candidate& candidate) {
    return !candidate.variant->has_slow_generic_form() && !has_failed(*tuned, job, candidate);
  };
  const auto beats_a_slow_form = [&](const core::Candidate& candidate) {
    return is_fast(candidate) && was_timed_within(*tuned, candidate, kSlowFormRatio);
  };
  // The plainest variant is far too slow for matrix work, but bearable where memory sets the pace.
  const auto is_bearable = [&](const core::Candidate& candidate) {
    if (candidate.variant->name() == tuned->variant) return !has_failed(*tuned, job, candidate);
    return is_fast(candidate) &&
           (problem.flops() == 0 || candidate.variant != problem.kind().variants.back());
  };
  const Guesses guesses(*tuned, job);
  auto guess = guesses.first(core::Binding::generic, Guesses::Quality::promising, is_fast);
  if (!guess)
    guess = guesses.first(core::Binding::generic, Guesses::Quality::any, beats_a_slow_form);
  if (!guess) guess = guesses.first(core::Binding::generic, Guesses::Quality::any, is_bearable);
  if (!guess) return std::nullopt;
  // A spare is never worth a compile.
  for (const core::Candidate& spare : quicker_spares(job, *tuned, guess->candidate)) {
    const auto is_checked = [&](const std::string& key) { return has_passed(*tuned, key); };
    if (is_fast(spare) &&
        job.find(std::string(spare.variant->name()), spare.config.text(), spare.binding) &&
        std::ranges::all_of(job.binary_keys(spare), is_checked)) {
      return GenericForm{job, spare, std::move(tuned)};
    }
  }
  return GenericForm{job, guess->candidate, std::move(tuned)};
}

std::optional<GenericForm> GenericForm::nearest(WinnerStore& store, const Job& job, Reach reach) {
  for (std::shared_ptr<const cache::Winner>& tuned : store.neighbours(job, reach)) {
    if (auto form = of(job, std::move(tuned))) return form;
  }
  return std::nullopt;
}

Built GenericForm::load(core::Jit& jit, core::Device& device) const {
  Built executable = core::Executable::build_if_compiled(jit, device, job.plan(candidate));
  const auto is_checked = [&](const auto& each) { return has_passed(*tuned, each->binary.key); };
  return executable && std::ranges::all_of(executable->modules(), is_checked) ? executable
                                                                              : nullptr;
}

Built GenericForm::check(TunerContext& context, core::Device& device) const {
  Recheck recheck(context, device, job,
                  {.budget_seconds = kCheckBudgetSeconds, .dropped = context.store.faults(job)},
                  expectation);
  Built executable = recheck.checked(candidate);
  if (!tuned) return executable;
  if (executable) {
    std::vector<cache::Measurement> records;
    if (is_spare) records.push_back(record_of_spare(candidate));
    context.store.store_generic_forms(*tuned, std::move(records), binaries_of(*executable));
  } else {
    const cache::Measurement failure{std::string(candidate.variant->name()),
                                     candidate.config.text() + cache::kGenericMark, 0,
                                     recheck.failure(candidate)};
    context.store.store_generic_forms(*tuned, {failure}, {});
  }
  return executable;
}

std::vector<GenericForm> compile_for_neighbours(TunerContext& context, const core::Device& device,
                                                const Job& job, const cache::Winner& winner,
                                                Forms wanted) {
  try {
    std::vector<GenericForm> forms;
    if (context.reach.ratio > 1) forms = distinct_forms(job, winner);
    std::vector<std::pair<const Job*, core::Candidate>> candidates;
    for (const GenericForm& form : forms) candidates.emplace_back(&form.job, form.candidate);
    if (wanted == Forms::also_for_guesses) {
      for (const core::Candidate& each : forms_for_guesses(job, winner)) {
        candidates.emplace_back(&job, each);
      }
    }
    compile_and_store(context.store, candidates);
    if (!checks_ahead(device)) return {};
    for (GenericForm& form : forms) {
      const auto& problem = form.job.request.problem;
      form.expectation = std::make_shared<const Expectation>(
          problem, core::InputStyle::plain, 0,
          reference_effort(*problem, {.budget_seconds = kCheckBudgetSeconds}));
    }
    return forms;
  } catch (const Error& error) {
    core::log_debug("{} has no generic binary: {}", job.request.line, error.what());
    return {};
  }
}

void check_ahead(TunerContext& context, core::Device& device, std::span<const GenericForm> forms) {
  for (const GenericForm& form : forms) {
    try {
      form.check(context, device);
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      core::log_debug("{} cannot be checked: {}", form.job.request.line, error.what());
    }
  }
}

}  // namespace tilewright::tuner
