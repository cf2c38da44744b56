// What `--json` prints. docs/cli.md lists the fields, which may be added to but never renamed.
#pragma once

#include <tilewright/cache.hpp>
#include <tilewright/operator.hpp>

#include <span>
#include <string>

#include "cli/results.hpp"

namespace tilewright::cli {

void print_json(std::span<const PluginDescription> plugins);
void print_json(std::span<const OperatorDescription> operators);
/// `complete` is false if the command stopped before it had come to every problem.
void print_json(std::span<const ProblemResult> results, bool complete = true,
                std::span<const NetworkResult> networks = {});
void print_json(const CheckSummary& summary);
void print_json(std::span<const CacheEntry> entries);
void print_json(const CacheChange& change);
void print_verdict_json(std::span<const std::string> faults,
                        std::span<const std::string> uncovered);

}  // namespace tilewright::cli
