// The part of the tuner that answers from what was tuned at other sizes.
#include <tilewright/error.hpp>

#include <algorithm>
#include <chrono>

#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::tuner {
namespace {

// One without limits comes from `compile`, which has timed nothing.
bool is_in_tuned_range(WinnerStore& store, const Job& job) {
  return std::ranges::any_of(store.ranges(job), [](const auto& each) { return !each.low.empty(); });
}

}  // namespace

std::optional<GenericForm> Tuner::neighbour_form(const Job& job) {
  return GenericForm::nearest(context_.store, job, context_.reach);
}

bool Tuner::is_near(const Job& job) {
  return settings_.neighbour_ratio > 1 &&
         (!context_.store.neighbours(job, context_.reach).empty() ||
          is_in_tuned_range(context_.store, job));
}

std::optional<Tuner::Choice> Tuner::neighbour_choice(const Job& job, core::Device& device,
                                                     bool may_tune) {
  if (settings_.neighbour_ratio == 1) return std::nullopt;
  const auto served = [&](const GenericForm& form, Built executable) {
    return hit(job, {form.candidate, Origin::nearest, std::move(executable), false, true});
  };
  std::optional<GenericForm> form = neighbour_form(job);
  if (Built executable = form ? form->load(context_.jit, device) : nullptr) {
    return served(*form, std::move(executable));
  }
  if (!may_tune || mode() != TuningMode::first_call) return std::nullopt;
  if (auto choice = range_choice(job, device)) return choice;
  if (!form) return std::nullopt;

  finish_generic_forms();
  try {
    // One that fails is recorded as such, and so gives way to the next.
    for (std::optional<core::Candidate> failed;
         (form = neighbour_form(job)) && form->candidate != failed; failed = form->candidate) {
      Built executable = form->load(context_.jit, device);
      if (!executable) executable = form->check(context_, device);
      if (executable) return served(*form, std::move(executable));
    }
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    core::log_debug("{} cannot be checked: {}", job.request.line, error.what());
  }
  return std::nullopt;
}

std::optional<Tuner::Choice> Tuner::range_choice(const Job& job, core::Device& device) {
  if (!is_in_tuned_range(context_.store, job)) return std::nullopt;
  Built executable;
  const auto loads = [&](const core::Candidate& candidate) {
    executable = core::Executable::build_if_compiled(context_.jit, device, job.plan(candidate));
    return executable != nullptr;
  };
  const std::optional<Guess> guess =
      Guesses(context_.store, job).first(core::Binding::generic, Guesses::Quality::any, loads);
  if (!guess) return std::nullopt;
  return hit(job, {guess->candidate, guess->origin, executable, false, true});
}

void Tuner::prepare_for_neighbours(const Job& job, core::Device& device,
                                   const cache::Winner& winner, double seconds) {
  const Task<std::vector<GenericForm>> forms([this, &device, job, winner] {
    return compile_for_neighbours(context_, device, job, winner);
  });
  if (compile_threads(device) == 0) return check_ahead(context_, device, forms.get());

  generic_compiler_.add([compile = forms.runner()] {
    compile();
    return true;
  });
  const Stopwatch stopwatch;
  finish_afterwork(/*waits=*/false);
  {
    const std::lock_guard lock(afterwork_mutex_);
    afterwork_.push_back({&device, forms});
  }
  constexpr std::chrono::milliseconds kPollInterval(5);
  while (stopwatch.seconds() < seconds && !forms.is_done(kPollInterval))
    core::check_for_interrupt();
  finish_afterwork(/*waits=*/false);
}

void Tuner::finish_generic_forms() { finish_afterwork(/*waits=*/true); }

void Tuner::finish_afterwork(bool waits) {
  std::unique_lock lock(afterwork_mutex_, std::defer_lock);
  if (waits) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return;
  }
  while (!afterwork_.empty() && (waits || afterwork_.front().forms.is_done())) {
    const Afterwork first = std::move(afterwork_.front());
    afterwork_.pop_front();
    check_ahead(context_, *first.device, first.forms.get());
  }
}

}  // namespace tilewright::tuner
