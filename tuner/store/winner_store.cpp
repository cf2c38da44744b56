#include "tuner/store/winner_store.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/base/hash.hpp"

namespace tilewright::tuner {
namespace {

constexpr size_t kMostFamilies = 1024;
constexpr size_t kMostNeighbours = 4;

Origin origin_of(const cache::Winner& winner, const Job& job) {
  if (winner.device.empty()) return Origin::untimed;
  return winner.device == job.model ? Origin::cached : Origin::borrowed;
}

bool is_of_today(const cache::Winner& winner, const Job& job) {
  return winner.scope.fingerprint == job.scope.fingerprint;
}

// Stable, so that an upper layer overrides a lower.
std::vector<cache::Winner> by_trust(std::vector<cache::Winner> winners, const Job& job) {
  std::ranges::stable_sort(winners, std::greater(), [&](const cache::Winner& winner) {
    return std::pair(origin_of(winner, job), is_of_today(winner, job));
  });
  return winners;
}

std::string kernels_digest(const Job& job, const core::Candidate& candidate) {
  return core::digest({fmt::to_string(fmt::join(job.binary_keys(candidate), " "))});
}

// No fingerprint covers the code that makes plans, but a change in it shows in the binaries' keys.
// Those of another model may differ in any case.
bool is_older(const cache::Winner& record, const Job& job, const core::Candidate& candidate) {
  if (!is_of_today(record, job)) return true;
  return origin_of(record, job) == Origin::cached &&
         !std::ranges::includes(std::set(record.binary_keys.begin(), record.binary_keys.end()),
                                job.binary_keys(candidate));
}

std::string family_key(const std::string& family, const cache::Scope& scope) {
  return fmt::format("{} {} {}", scope.backend, scope.target, family);
}

std::string operator_of(const std::string& line) { return line.substr(0, line.find(' ')); }

cache::Scope scope_of(const core::Plugin& plugin, const core::Target& target,
                      const std::string& fingerprint) {
  return {plugin.name(), target.name, core::digest({fingerprint, plugin.prelude_digest()})};
}

cache::Binary stored_form(core::Binary binary) {
  return {std::move(binary.key), std::move(binary.bytes), std::move(binary.compiler)};
}

}  // namespace

Job::Job(core::Request request, const core::Device& device)
    : Job(std::move(request), device.plugin(), device.target()) {
  model = model_of(device.description());
}

Job::Job(core::Request request, const core::Plugin& plugin, const core::Target& target)
    : request(std::move(request)),
      plugin(&plugin),
      target(&target),
      scope(scope_of(plugin, target, core::fingerprint_of(this->request, plugin.name()))) {}

std::optional<core::Candidate> Job::find(const std::string& variant, const std::string& config,
                                         core::Binding binding) const {
  const std::optional<core::Config> parsed = core::Config::parse(config);
  if (!parsed) return std::nullopt;
  return core::find_candidate(request, *target, variant, *parsed, binding);
}

std::set<std::string> Job::binary_keys(const core::Candidate& candidate) const {
  const core::Plan planned = plan(candidate);
  std::set<std::string> keys;
  for (const core::Launch* launch : launches_of(planned)) {
    keys.insert(core::binary_key(*plugin, *target, *launch));
  }
  return keys;
}

cache::Winner Job::record_of(const core::Candidate& candidate) const {
  return {.line = request.line,
          .scope = scope,
          .device = model,
          .family = FamilyMember::of(request.line).family,
          .variant = std::string(candidate.variant->name()),
          .config = candidate.config.text()};
}

std::optional<core::Binary> WinnerStore::find_binary(const std::string& key) {
  if (core::reports_spills()) return std::nullopt;
  std::optional<cache::Binary> found = cache_.binary(key);
  const std::lock_guard lock(mutex_);
  if (!found || retired_compilers_.contains(found->compiler)) return std::nullopt;
  return core::Binary{key, std::move(found->bytes), std::move(found->compiler)};
}

void WinnerStore::retire_compiler(const std::string& version) {
  const std::lock_guard lock(mutex_);
  retired_compilers_.insert(version);
}

std::vector<StoredWinner> WinnerStore::winners(const Job& job) {
  std::vector<StoredWinner> winners;
  for (cache::Winner& record : by_trust(cache_.winners(job.request.line, job.scope), job)) {
    const auto supersedes = [&](const StoredWinner& each) {
      return each.record.device == record.device;
    };
    if (!is_of_today(record, job) && std::ranges::any_of(winners, supersedes)) continue;
    if (const auto candidate = job.find(record.variant, record.config)) {
      const bool older = is_older(record, job, *candidate);
      winners.push_back({*candidate, origin_of(record, job), std::move(record), older});
    }
  }
  return winners;
}

std::optional<std::string> WinnerStore::nearest_line(const Job& job) {
  const FamilyMember member = FamilyMember::of(job.request.line);
  const std::string key = family_key(member.family, job.scope);
  const std::lock_guard lock(mutex_);
  if (families_.size() > kMostFamilies) families_.clear();
  FamilyIndex& lines = families_[key];
  if (lines.empty()) {
    for (const std::string& line : cache_.family(member.family, job.scope)) lines.add(line);
  }
  return lines.nearest(member.numbers);
}

std::optional<cache::Winner> WinnerStore::nearest(const Job& job) {
  const std::optional<std::string> line = nearest_line(job);
  return line ? most_trusted(*line, job) : std::nullopt;
}

std::optional<cache::Winner> WinnerStore::most_trusted(const std::string& line, const Job& job) {
  std::vector<cache::Winner> winners = by_trust(cache_.winners(line, job.scope), job);
  return winners.empty() ? std::nullopt : std::optional(std::move(winners.front()));
}

WinnerStore::TunedSizes& WinnerStore::tuned_sizes(const Job& job) {
  const std::string name = operator_of(job.request.line);
  TunedSizes& tuned = operators_[family_key(name, job.scope)];
  if (std::exchange(tuned.is_stale, false)) tuned.unindexed = cache_.tuned_lines(name, job.scope);
  for (const std::string& line : std::exchange(tuned.unindexed, {})) {
    if (!tuned.index.contains(line)) tuned.index.add(line, job.request.split_sizes(line));
  }
  return tuned;
}

std::optional<cache::Winner> WinnerStore::unfused_winner(const Job& job) {
  if (job.request.split_sizes == nullptr) return std::nullopt;
  const core::SizedLine sized = job.request.split_sizes(job.request.line);
  const std::lock_guard lock(mutex_);
  const std::optional<std::string> line = tuned_sizes(job).index.with_other_epilogue(sized);
  return line && *line != job.request.line ? most_trusted(*line, job) : std::nullopt;
}

std::vector<std::shared_ptr<const cache::Winner>> WinnerStore::neighbours(const Job& job,
                                                                          Reach reach) {
  if (job.request.split_sizes == nullptr || reach.ratio == 1) return {};
  const core::SizedLine sized = job.request.split_sizes(job.request.line);
  const std::lock_guard lock(mutex_);
  TunedSizes& tuned = tuned_sizes(job);
  std::vector<std::string> lines = tuned.index.near(sized, reach);
  if (lines.empty()) {
    tuned.is_stale = true;  // another process may have tuned one since
    lines = tuned_sizes(job).index.near(sized, reach);
  }
  std::erase(lines, job.request.line);
  lines.resize(std::min(lines.size(), kMostNeighbours));

  std::vector<std::shared_ptr<const cache::Winner>> winners;
  for (const std::string& line : lines) {
    std::shared_ptr<const cache::Winner>& known = tuned.winners[line][job.model];
    if (auto read = known ? std::nullopt : most_trusted(line, job)) {
      known = std::make_shared<const cache::Winner>(std::move(*read));
    }
    if (known) winners.push_back(known);
  }
  return winners;
}

std::vector<cache::Range> WinnerStore::ranges(const Job& job) {
  const FamilyMember member = FamilyMember::of(job.request.line);
  std::vector<cache::Range> ranges = cache_.ranges(member.family, job.scope);
  std::erase_if(ranges, [&](const auto& range) { return !contains(range, member); });
  return ranges;
}

std::map<std::string, std::string> WinnerStore::faults(const Job& job) {
  std::map<std::string, std::string> reasons;
  for (const cache::Fault& fault : cache_.faults(job.request.line, job.scope)) {
    for (const core::Binding binding : {core::Binding::specialized, core::Binding::generic}) {
      const auto candidate = job.find(fault.variant, fault.config, binding);
      if (candidate && fault.scope.fingerprint == kernels_digest(job, *candidate)) {
        reasons[candidate->text()] = fault.reason;
      }
    }
  }
  return reasons;
}

bool WinnerStore::has_binaries(const Job& job, const core::Plan& plan) {
  return std::ranges::all_of(launches_of(plan), [&](const core::Launch* launch) {
    return find_binary(core::binary_key(*job.plugin, *job.target, *launch)).has_value();
  });
}

bool WinnerStore::has_whole_winner(const std::string& line, const core::Device& device,
                                   const std::string& fingerprint) {
  const cache::Scope scope = scope_of(device.plugin(), device.target(), fingerprint);
  const auto is_stored = [&](const std::string& key) { return find_binary(key).has_value(); };
  return std::ranges::any_of(cache_.winners(line, scope), [&](const cache::Winner& winner) {
    return winner.scope.fingerprint == scope.fingerprint &&
           winner.device == model_of(device.description()) &&
           std::ranges::all_of(winner.binary_keys, is_stored);
  });
}

void WinnerStore::store_winner(cache::Winner winner, std::vector<cache::Binary> binaries) {
  for (const cache::Binary& binary : binaries) winner.binary_keys.push_back(binary.key);
  cache_.store({.winners = {winner}, .binaries = std::move(binaries)});
  if (winner.device.empty()) return;

  const std::lock_guard lock(mutex_);
  const auto family = families_.find(family_key(winner.family, winner.scope));
  if (family != families_.end() && !family->second.empty()) family->second.add(winner.line);
  const auto tuned = operators_.find(family_key(operator_of(winner.line), winner.scope));
  if (tuned == operators_.end()) return;
  tuned->second.unindexed.push_back(winner.line);
  tuned->second.winners.erase(winner.line);
}

void WinnerStore::store_generic_forms(const cache::Winner& winner,
                                      std::vector<cache::Measurement> checks,
                                      std::vector<cache::Binary> binaries) {
  const std::lock_guard turn(amending_);
  // Another thread or process may have added to it, or found a better one.
  const std::vector<cache::Winner> stored = cache_.winners(winner.line, winner.scope);
  const auto found = std::ranges::find_if(stored, [&](const cache::Winner& each) {
    return each.device == winner.device && each.scope.fingerprint == winner.scope.fingerprint;
  });
  cache::Winner latest = found != stored.end() ? *found : winner;
  const auto is_named = [&](const cache::Binary& each) {
    return std::ranges::count(latest.binary_keys, each.key) > 0;
  };
  if (checks.empty() && std::ranges::all_of(binaries, is_named)) return;
  // It may come from a read-only cache, and a file holds the binaries that its winners name.
  for (const std::string& key : std::exchange(latest.binary_keys, {})) {
    if (std::ranges::count(binaries, key, &cache::Binary::key) > 0) continue;
    if (auto binary = cache_.binary(key)) binaries.push_back(std::move(*binary));
  }
  std::ranges::move(checks, std::back_inserter(latest.measurements));
  latest.created = 0;
  store_winner(std::move(latest), std::move(binaries));
}

void WinnerStore::store_fault(const Job& job, const core::Candidate& candidate,
                              const std::string& reason) {
  const cache::Scope scope{job.scope.backend, job.scope.target, kernels_digest(job, candidate)};
  cache_.store({.faults = {{job.request.line, scope, std::string(candidate.variant->name()),
                            candidate.config.text(), reason}}});
}

void WinnerStore::store_binaries(const core::Executable& executable) {
  cache_.store({.binaries = binaries_of(executable)});
}

cache::Binary WinnerStore::compile(const Job& job, const core::Launch& launch) {
  ++compile_count_;
  return stored_form(core::compile(*job.plugin, *job.target, launch));
}

bool contains(const cache::Range& range, const FamilyMember& member) {
  if (range.family != member.family) return false;
  if (range.low.empty() && range.high.empty()) return true;
  const std::vector<int64_t>& numbers = member.numbers;
  return std::ranges::equal(FamilyMember::of(range.low).numbers, numbers, std::less_equal()) &&
         std::ranges::equal(numbers, FamilyMember::of(range.high).numbers, std::less_equal());
}

std::string model_of(const DeviceDescription& device) {
  return fmt::format("{} x{}", device.model, device.compute_units);
}

std::vector<const core::Launch*> launches_of(const core::Plan& plan) {
  std::vector<const core::Launch*> launches;
  for (const core::Launch& launch : plan.packing) launches.push_back(&launch);
  for (const core::Launch& launch : plan.launches) launches.push_back(&launch);
  return launches;
}

std::vector<cache::Binary> binaries_of(const core::Executable& executable) {
  std::vector<cache::Binary> binaries;
  for (const auto& module : executable.modules()) binaries.push_back(stored_form(module->binary));
  return binaries;
}

}  // namespace tilewright::tuner
