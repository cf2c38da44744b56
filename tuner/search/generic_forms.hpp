// Compiling ahead, so that shapes which have not been seen cost no compile.
#pragma once

#include <tilewright/tuning.hpp>

#include <span>

#include "tuner/store/winner_store.hpp"

namespace tilewright::tuner {

/// Stores the binaries of `more`, and generic ones for guesses that go by this tuned problem.
/// Throws CompileError.
void store_generic_forms(WinnerStore& store, const Job& job, const cache::Winner& winner,
                         std::span<const std::pair<const Job*, core::Candidate>> more);

/// Stores a generic binary for each member, and the ranges that they span. Returns how many
/// binaries were new. Throws InvalidArgument if a member has no generic form, and CompileError.
int cover_range(WinnerStore& store, std::span<const Job> members);

/// Stores each job's best guess as an untimed winner, with a generic form of each of its variants
/// for the whole of its family. Returns for each why that failed, or nothing.
std::vector<std::string> compile_untimed(WinnerStore& store, std::span<const Job> jobs);

}  // namespace tilewright::tuner
