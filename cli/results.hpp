// What commands find out, before it becomes a table, JSON or HTML.
#pragma once

#include <tilewright/problem_line.hpp>
#include <tilewright/tuning.hpp>

#include <map>
#include <span>
#include <string>
#include <vector>

namespace tilewright::cli {

/// Its label, else its line.
inline const std::string& title_of(const ProblemLine& problem) {
  return problem.label().empty() ? problem.text() : problem.label();
}

struct ProblemResult {
  ProblemLine problem;
  DeviceDescription device;
  ProblemReport report;
  std::vector<std::pair<std::string, int64_t>> tiling;  ///< of a convolution that is explained

  const std::string& title() const { return title_of(problem); }
  bool failed() const { return !report.error.empty(); }
  /// What runs, or why nothing does.
  std::string kernel() const;

  /// Each of these three is 0 if a time that it needs is missing.
  double bytes_per_second() const { return per_second(static_cast<double>(report.bytes)); }
  double flops_per_second() const { return per_second(report.flops); }
  double gain_over_best_guess() const { return per_second(report.best_guess_seconds); }

 private:
  double per_second(double amount) const {
    return report.seconds > 0 ? amount / report.seconds : 0;
  }
};

/// Times are 0 where they have not been measured.
struct NetworkResult {
  /// The least time that a step could take.
  struct Floor {
    double seconds = 0;
    std::string cause;  ///< "launch", "memory" or "compute"
  };

  struct Step {
    std::vector<std::string> nodes;
    std::vector<int> sources;
    std::string line;
    std::string kernel;
    double seconds = 0;
    Floor floor;
  };

  std::string title;
  int64_t arena_bytes = 0;
  int64_t peak_live_bytes = 0;
  std::vector<Step> steps;
  std::vector<std::string> rival_lines;  ///< of the form that does not run
  double seconds = 0;                    ///< of a whole call
};

/// "8 problems on cuda:0 (NVIDIA H100): 6 tuned, 2 cached. Tuning gains 1.21x…"
std::string summary_of(std::span<const ProblemResult> results);

/// Says on standard error how many have failed, and why the first has. Returns whether any has.
bool report_failures(std::span<const ProblemResult> results);

struct CheckFailure {
  ProblemLine problem;
  std::string candidate;  ///< empty if none can be blamed
  std::string reason;
};

struct CheckSummary {
  struct Tally {
    int64_t passed = 0;
    int64_t failed = 0;
  };

  size_t problems = 0;
  bool complete = false;
  std::map<std::string, Tally> variants;
  std::vector<CheckFailure> failures;

  int64_t passed() const;
};

}  // namespace tilewright::cli
