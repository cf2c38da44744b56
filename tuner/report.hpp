#pragma once

#include <tilewright/tuning.hpp>

#include "tuner/search/context.hpp"
#include "tuner/search/guesses.hpp"

namespace tilewright::tuner {

/// What can be said of a problem without choosing a kernel for it.
ProblemReport outline_of(const core::Request& request);

/// `record`, which may be null, gives the times and the failures.
ProblemReport report_of(const Job& job, const Guess& choice, const cache::Winner* record);

/// The stored winner, else the guess that a search would start from.
ProblemReport explain(TunerContext& context, const Job& job);

}  // namespace tilewright::tuner
