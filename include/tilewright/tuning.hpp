// Tuning ahead of time, and looking into what was chosen. Every function throws InvalidArgument for
// a bad line before it does any work.
#pragma once

#include <tilewright/runtime.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

class ProblemLine;
struct OwnKernelLine;

/// A variant in one of its configurations.
struct CandidateName {
  std::string variant;
  std::string config;    ///< "threads=256 vector=8"
  bool generic = false;  ///< it takes its extents as arguments

  /// "row_in_registers threads=256 vector=8"
  TILEWRIGHT_API std::string text() const;
  friend bool operator==(const CandidateName&, const CandidateName&) = default;
};

struct CandidateReport {
  enum class Status {
    timed,
    failed,   ///< it did not compile, launch or match the reference
    untried,  ///< the budget ran out first, or the problem has not been tuned
  };

  CandidateName name;
  Status status = Status::untried;
  double seconds = 0;  ///< of one call, if timed
  std::string reason;  ///< why it has no time
};

struct VariantRefusal {
  std::string variant;
  std::string reason;
};

enum class Origin {
  nothing_to_run,  ///< the outputs are empty
  best_guess,
  nearest,   ///< the configuration of a similar problem, such as the layer at another size
  untimed,   ///< stored by `compile`
  borrowed,  ///< tuned on another model of this architecture
  cached,    ///< tuned earlier on this model
  tuned,     ///< tuned just now
};

/// "best guess", "cached" and so on.
TILEWRIGHT_API const char* name_of(Origin origin);

struct ProblemReport {
  std::string line;  ///< canonical
  std::string kind;  ///< "convolution"
  int64_t bytes = 0;
  double flops = 0;

  CandidateName choice;
  Origin origin = Origin::nothing_to_run;
  double seconds = 0;  ///< of one call; 0 if it has not been timed
  CandidateName best_guess;
  double best_guess_seconds = 0;  ///< likewise
  int64_t scratch_bytes = 0;
  int launches = 0;

  std::vector<CandidateReport> candidates;  ///< the fastest first, then those without a time
  std::vector<VariantRefusal> refusals;
  double tuning_seconds = 0;  ///< what `tune` spent on it
  /// Why it has no result, or why that is not in the cache's file. The rest go on without it.
  std::string error;
};

struct TuneProgress {
  size_t problem = 0;  ///< its place among those given
  size_t candidates_done = 0;
  size_t candidates = 0;
};

/// A candidate that is not to be run, as when it has hung or crashed an earlier process.
struct DroppedCandidate {
  size_t problem = 0;
  CandidateName name;
  std::string reason;
};

struct TuneOptions {
  /// For each problem; by default the runtime's. The best guess is tried whatever it says.
  std::optional<double> budget_seconds;
  /// Tries every candidate, however long that takes.
  bool exhaustive = false;
  /// A stored winner stands unless this is set, or an exhaustive search would try more than it did.
  bool retune = false;
  std::vector<DroppedCandidate> dropped;
  /// For each of a network's steps, the place of its problem. These pool their budgets, and are
  /// timed as they run there: on activations that the step before has left in the device's cache.
  std::vector<size_t> network_steps;

  /// Called, like the other callbacks, on the caller's thread: each time before a candidate runs.
  std::function<void(size_t problem, const CandidateName&)> on_start;
  std::function<void(const TuneProgress&)> on_progress;
  /// The problem's winner is in the cache by then.
  std::function<void(size_t problem, const ProblemReport&)> on_result;
  /// Polled between candidates. The problem that it interrupts is neither stored nor reported.
  std::function<bool()> cancelled;
};

/// Tunes in any mode, and fills the cache. Returns a report for each problem that it finished.
/// Throws DeviceLost, naming the candidate, which later searches leave out.
TILEWRIGHT_API std::vector<ProblemReport> tune(const Runtime& runtime, Device device,
                                               std::span<const ProblemLine> problems,
                                               const TuneOptions& options = {});

/// Lets `cache-only` serve a range of shapes for each layer among the `members`. Each is given a
/// checked shape-generic binary, configured like the nearest tuned problem, so tune a few first.
/// Other shapes between them are served if one of those binaries fits. Returns how many it added.
TILEWRIGHT_API int cover_range(const Runtime& runtime, Device device,
                               std::span<const ProblemLine> members);

/// Times what a call would run, after tuning it if the runtime's mode says so.
TILEWRIGHT_API ProblemReport bench(const Runtime& runtime, Device device,
                                   const ProblemLine& problem);

/// What the caches know of a problem, or else its best guess. It compiles and runs nothing.
TILEWRIGHT_API ProblemReport explain(const Runtime& runtime, Device device,
                                     const ProblemLine& problem);

/// Whether `cache-only` would serve the problem.
TILEWRIGHT_API bool is_covered(const Runtime& runtime, Device device, const ProblemLine& problem);
/// Without its definition, an own kernel counts only if this model of device has tuned it.
TILEWRIGHT_API bool is_covered(const Runtime& runtime, Device device, const OwnKernelLine& kernel);

/// `explain` and `is_covered` for the typical device of a target that need not be here, as in
/// `compile`.
TILEWRIGHT_API ProblemReport explain_for_target(const Runtime& runtime, const std::string& target,
                                                const ProblemLine& problem);
TILEWRIGHT_API bool is_covered_for_target(const Runtime& runtime, const std::string& target,
                                          const ProblemLine& problem);

/// Does all that the problems' first calls would but launch, and keeps their kernels loaded.
TILEWRIGHT_API void preload(const Runtime& runtime, Device device,
                            std::span<const ProblemLine> problems);

/// Stores the best guesses and shape-generic binaries for `target` ("sm_90a", "gfx942", "spirv"),
/// marked as untimed. It needs no device. Throws InvalidArgument for an unknown target.
TILEWRIGHT_API std::vector<ProblemReport> compile(const Runtime& runtime, const std::string& target,
                                                  std::span<const ProblemLine> problems);

/// The limits of a roofline, as measured on a device.
struct DeviceRates {
  double copy_bytes_per_second = 0;  ///< read and written
  double launch_seconds = 0;         ///< of an empty kernel in a recording
};

TILEWRIGHT_API DeviceRates measure_rates(Device device);

struct CheckPosition {
  size_t problem = 0;
  size_t candidate = 0;
};

struct CheckResult {
  CheckPosition position;
  CandidateName name;
  std::string failure;  ///< empty if it is right
};

struct CheckOptions {
  /// How many configurations of each variant, the best guess among them; 0 for all.
  int configs_per_variant = 3;
  uint64_t seed = 0;    ///< picks the configurations and the inputs
  std::string variant;  ///< only this one, unless empty
  /// Where to begin: after a fault, a new process goes on at the next candidate.
  CheckPosition start;

  /// Called just before a candidate runs, and with its result. Both on the caller's thread.
  std::function<void(CheckPosition, const CandidateName&)> on_start;
  std::function<void(const CheckResult&)> on_result;

  /// How many processes check side by side. Each compiles on its share of the cores.
  int processes = 1;
};

/// Forces each variant, specialized and generic, on plain and on hostile inputs, and compares it
/// with the float64 reference. It uses no cache. Throws DeviceLost if a candidate faults.
TILEWRIGHT_API std::vector<CheckResult> check(Device device, std::span<const ProblemLine> problems,
                                              const CheckOptions& options = {});

}  // namespace tilewright
