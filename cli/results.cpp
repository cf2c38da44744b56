#include "cli/results.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <set>

#include "cli/output/text.hpp"

namespace tilewright::cli {

std::string ProblemResult::kernel() const {
  if (failed()) return "FAILED: " + report.error;
  return report.origin == Origin::nothing_to_run ? "none: the outputs are empty"
                                                 : report.choice.text();
}

std::string summary_of(std::span<const ProblemResult> results) {
  std::set<std::string> devices;
  std::map<std::string, int> origins;
  double log_gains = 0;
  int gains = 0;
  for (const ProblemResult& result : results) {
    devices.insert(fmt::format("{} ({})", result.device.name, result.device.model));
    ++origins[result.failed() ? "failed" : name_of(result.report.origin)];
    if (result.gain_over_best_guess() > 0) {
      log_gains += std::log(result.gain_over_best_guess());
      ++gains;
    }
  }
  std::vector<std::string> counts;
  counts.reserve(origins.size());
  for (const auto& [origin, count] : origins) counts.push_back(fmt::format("{} {}", count, origin));

  std::string summary = fmt::format("{} on {}: {}.", counted(std::ssize(results), "problem"),
                                    fmt::join(devices, ", "), fmt::join(counts, ", "));
  if (gains == 0) return summary;
  return fmt::format("{} Geometric mean gain: {}.", summary, ratio(std::exp(log_gains / gains)));
}

bool report_failures(std::span<const ProblemResult> results) {
  const auto first = std::ranges::find_if(results, &ProblemResult::failed);
  if (first == results.end()) return false;
  std::fflush(stdout);
  fmt::print(stderr, "tilewright: {} of {} failed; the first, '{}': {}\n",
             std::ranges::count_if(results, &ProblemResult::failed),
             counted(std::ssize(results), "problem"), first->problem.text(),
             printable(first->report.error));
  return true;
}

int64_t CheckSummary::passed() const {
  int64_t count = 0;
  for (const auto& [name, tally] : variants) count += tally.passed;
  return count;
}

}  // namespace tilewright::cli
