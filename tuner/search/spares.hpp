// A winner's tiles fill the device at its own size. At half that size they leave half of it idle,
// and just above they need a second wave. So a winner with a cost model keeps a few *spares*:
// generic forms of the configurations that suit other sizes.
#pragma once

#include <span>
#include <vector>

#include "tuner/store/winner_store.hpp"

namespace tilewright::tuner {

struct Spare {
  const Job* job;  ///< the size that it suits
  core::Candidate candidate;
};

/// The best guesses at some of `sizes`, where they promise to beat `winner` and each other.
std::vector<Spare> spares_for(const Job& tuned, const core::Candidate& winner,
                              std::span<const Job> sizes);

/// What a spare that has passed its check adds to the tuned problem's measurements.
cache::Measurement record_of_spare(const core::Candidate& spare);

/// The spares of `tuned` that promise to beat `winner` on this job, the quickest first.
std::vector<core::Candidate> quicker_spares(const Job& job, const cache::Winner& tuned,
                                            const core::Candidate& winner);

}  // namespace tilewright::tuner
