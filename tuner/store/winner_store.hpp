// The caches, in terms of requests and candidates.
#pragma once

#include <tilewright/tuning.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "cache/cache.hpp"
#include "core/dispatch/executable.hpp"
#include "core/plan/candidates.hpp"
#include "tuner/store/family.hpp"
#include "tuner/store/size_index.hpp"

namespace tilewright::tuner {

/// A request, and where it is to run: on a device, or on a target with none.
struct Job {
  Job(core::Request request, const core::Device& device);
  Job(core::Request request, const core::Plugin& plugin, const core::Target& target);

  core::Plan plan(const core::Candidate& candidate) const {
    return candidate.plan(*request.problem, *target);
  }
  /// The candidate of a stored row, if it is still on offer.
  std::optional<core::Candidate> find(const std::string& variant, const std::string& config,
                                      core::Binding binding = core::Binding::specialized) const;
  std::set<std::string> binary_keys(const core::Candidate& candidate) const;
  /// A row for `candidate` that has no time yet.
  cache::Winner record_of(const core::Candidate& candidate) const;

  core::Request request;
  const core::Plugin* plugin;
  const core::Target* target;
  std::string model;  ///< with its compute units; empty without a device
  cache::Scope scope;
};

struct StoredWinner {
  core::Candidate candidate;
  Origin origin;
  cache::Winner record;
  /// It was stored with other kernels than today's, and has to pass a check again.
  bool is_older = false;
};

/// Safe from any thread.
class WinnerStore : public core::BinaryStore {
 public:
  explicit WinnerStore(cache::Cache::Options options) : cache_(std::move(options)) {}

  cache::Cache& cache() { return cache_; }
  std::optional<core::Binary> find_binary(const std::string& key) override;

  /// From now on that compiler's binaries count as missing, so that they are compiled again.
  void retire_compiler(const std::string& version);

  /// Those that are still on offer: this model's first, then other models', then untimed ones.
  std::vector<StoredWinner> winners(const Job& job);
  /// The winner of the most similar problem that has been tuned.
  std::optional<cache::Winner> nearest(const Job& job);
  /// The winner of the same problem without its epilogue, else with another.
  std::optional<cache::Winner> unfused_winner(const Job& job);
  /// The winners of the same layer at a few sizes within reach, in the order to try them.
  std::vector<std::shared_ptr<const cache::Winner>> neighbours(const Job& job, Reach reach);
  /// Those that hold the problem, with any fingerprint.
  std::vector<cache::Range> ranges(const Job& job);
  bool is_in_stored_range(const Job& job) { return !ranges(job).empty(); }
  /// The candidates whose present kernels have faulted a device, by their text, with the reason.
  std::map<std::string, std::string> faults(const Job& job);
  bool has_binaries(const Job& job, const core::Plan& plan);
  /// For a line that gives no plan: whether this model has tuned it with the kernels of that
  /// fingerprint, and the winner's binaries are there.
  bool has_whole_winner(const std::string& line, const core::Device& device,
                        const std::string& fingerprint);

  void store_winner(cache::Winner winner, std::vector<cache::Binary> binaries);
  /// Adds to a stored winner its spares and the generic forms that have failed a check, and the
  /// binaries of those that have passed.
  void store_generic_forms(const cache::Winner& winner, std::vector<cache::Measurement> checks,
                           std::vector<cache::Binary> binaries);
  void store_fault(const Job& job, const core::Candidate& candidate, const std::string& reason);
  void store_binaries(const core::Executable& executable);
  /// Compiles without a device, and stores nothing. Throws CompileError.
  cache::Binary compile(const Job& job, const core::Launch& launch);
  int64_t compile_count() const { return compile_count_; }

 private:
  /// What is known of one operator on one target.
  struct TunedSizes {
    SizeIndex index;
    bool is_stale = true;
    std::vector<std::string> unindexed;
    /// By line, then by the model that has asked.
    std::map<std::string, std::map<std::string, std::shared_ptr<const cache::Winner>>> winners;
  };

  std::optional<std::string> nearest_line(const Job& job);
  std::optional<cache::Winner> most_trusted(const std::string& line, const Job& job);
  /// Needs `mutex_`.
  TunedSizes& tuned_sizes(const Job& job);

  cache::Cache cache_;
  std::atomic<int64_t> compile_count_ = 0;
  std::mutex amending_;  ///< held from reading a winner to storing it again
  std::mutex mutex_;
  /// The tuned lines of the families met so far, so that a new shape need not read them all again.
  std::map<std::string, FamilyIndex> families_;
  std::map<std::string, TunedSizes> operators_;
  std::set<std::string> retired_compilers_;
};

inline bool is_generic_check(const cache::Measurement& measurement) {
  return measurement.config.ends_with(cache::kGenericMark);
}

bool contains(const cache::Range& range, const FamilyMember& member);
/// What a winner's row calls the device.
std::string model_of(const DeviceDescription& device);
/// The packing, then the launches.
std::vector<const core::Launch*> launches_of(const core::Plan& plan);
std::vector<cache::Binary> binaries_of(const core::Executable& executable);

}  // namespace tilewright::tuner
