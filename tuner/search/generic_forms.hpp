// Compiling ahead, so that shapes which have not been seen cost no compile.
#pragma once

#include <tilewright/tuning.hpp>

#include <span>

#include "tuner/search/context.hpp"

namespace tilewright::tuner {

/// The generic candidates that guesses which go by this tuned problem will look for.
std::vector<core::Candidate> forms_for_guesses(const Job& job, const cache::Winner& winner);

/// Side by side, and only what the caches lack. Throws CompileError.
void compile_and_store(WinnerStore& store,
                       std::span<const std::pair<const Job*, core::Candidate>> candidates);

/// Stores a checked generic binary for each member, and the ranges that they span. Returns how many
/// binaries were new. Throws InvalidArgument if a member has no generic form, CompileError, and
/// Error if one is wrong.
int cover_range(TunerContext& context, core::Device& device, std::span<const Job> members);

/// Stores each job's best guess as an untimed winner, with a generic form of each of its variants
/// for the whole of its family. Returns for each why that failed, or nothing.
std::vector<std::string> compile_untimed(WinnerStore& store, std::span<const Job> jobs);

}  // namespace tilewright::tuner
