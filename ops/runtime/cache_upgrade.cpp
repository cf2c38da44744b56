// Brings a cache up to date from its own entries, with no workload at hand.
#include <tilewright/cache.hpp>
#include <tilewright/error.hpp>
#include <tilewright/tuning.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "cache/files.hpp"
#include "cache/maintenance.hpp"
#include "core/base/log.hpp"
#include "core/device/registry.hpp"
#include "ops/call/request.hpp"
#include "ops/files/workload.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "tuner/tuner.hpp"

namespace tilewright {
namespace {

/// What the rows of one problem or range share, whichever versions have written them.
struct Entry {
  std::string backend;
  std::string target;
  std::string line;   ///< of a range, with FIRST..LAST
  std::string model;  ///< empty for a range

  friend auto operator<=>(const Entry&, const Entry&) = default;
};

using Fingerprints = std::set<std::string>;

std::string line_of(const cache::Range& range) {
  const std::vector<int64_t> low = tuner::FamilyMember::of(range.low).numbers;
  const std::vector<int64_t> high = tuner::FamilyMember::of(range.high).numbers;
  std::string line;
  size_t i = 0;
  for (const char c : range.family) {
    if (c != '#' || i >= std::min(low.size(), high.size())) {
      line += c;
      continue;
    }
    line += low[i] == high[i] ? fmt::to_string(low[i]) : fmt::format("{}..{}", low[i], high[i]);
    ++i;
  }
  return line;
}

// It goes by the fingerprint alone, for an entry whose device is not here.
bool is_of_today(const Entry& entry, const ProblemLine& line, const Fingerprints& fingerprints) {
  return std::ranges::any_of(core::plugin_files(), [&](const core::PluginFile& file) {
    if (!file.plugin || file.plugin->name() != entry.backend) return false;
    const std::optional<core::Target> target = file.plugin->find_target(entry.target);
    return target &&
           fingerprints.contains(
               tuner::Job(ops::make_request(line), *file.plugin, *target).scope.fingerprint);
  });
}

class Upgrade {
 public:
  explicit Upgrade(const std::string& path)
      : runtime_({.cache_path = path, .neighbour_ratio = 1}) {}

  /// Returns what it has left out. Ranges follow the winners, since they are configured like them.
  std::vector<std::string> run(const cache::Records& contents) {
    std::map<Entry, Fingerprints> winners;
    std::map<Entry, Fingerprints> ranges;
    std::map<std::string, std::set<std::string>> untimed;
    for (const cache::Winner& each : contents.winners) {
      const auto& [backend, target, fingerprint] = each.scope;
      if (ops::is_own_kernel_line(each.line)) {
        core::warn_once("own kernels are brought up to date only by running their application");
      } else if (each.device.empty()) {
        untimed[target].insert(each.line);
      } else {
        winners[{backend, target, each.line, each.device}].insert(fingerprint);
      }
    }
    for (const cache::Range& each : contents.ranges) {
      const auto& [backend, target, fingerprint] = each.scope;
      // One without limits comes with an untimed winner.
      if (each.low.empty() || ops::is_own_kernel_line(each.family)) continue;
      ranges[{backend, target, line_of(each)}].insert(fingerprint);
    }

    for (const auto& each : winners) {
      attempt(each.first.line, [&] { renew_winner(each.first, each.second); });
    }
    for (const auto& each : ranges) {
      attempt(each.first.line, [&] { renew_range(each.first, each.second); });
    }
    for (const auto& [target, lines] : untimed) compile_again(target, lines);
    return left_out_;
  }

 private:
  // A failure is one entry's own, unless it has taken the device along or nothing can be stored.
  template <class Work>
  void attempt(const std::string& what, Work work) {
    try {
      work();
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      left_out_.push_back(fmt::format("'{}': {}", what, error.what()));
    }
    if (const auto trouble = store_.cache().save()) {
      throw Error(fmt::format("'{}': {}", what, *trouble));
    }
  }

  /// The entry's own model, else one that has served the winners, else any of its target. Nothing
  /// if there is none and none is needed.
  std::optional<Device> device_for(const Entry& entry, const ProblemLine& line,
                                   const Fingerprints& fingerprints) {
    std::vector<DeviceDescription> devices;
    for (const PluginDescription& plugin : plugins_) {
      for (const DeviceDescription& device : plugin.devices) {
        if (plugin.name == entry.backend && device.target == entry.target &&
            device.unusable_reason.empty()) {
          devices.push_back(device);
        }
      }
    }
    const auto best = std::ranges::max_element(devices, {}, [&](const DeviceDescription& each) {
      return std::tuple(tuner::model_of(each) == entry.model, used_.contains(each.name),
                        each.is_gpu);
    });
    if (best == devices.end()) {
      if (is_of_today(entry, line, fingerprints)) return std::nullopt;
      throw Error(fmt::format("it needs a {} device of target {}", entry.backend, entry.target));
    }
    if (!entry.model.empty() && tuner::model_of(*best) != entry.model) {
      core::warn_once(fmt::format("the winners of {} get their binaries from {}, which may differ",
                                  entry.model, tuner::model_of(*best)));
    }
    used_.insert(best->name);
    return Device(best->name);
  }

  // A first call does it all: it checks an older winner, and searches if that fails.
  void renew_winner(const Entry& entry, const Fingerprints& fingerprints) {
    const ProblemLine line = ProblemLine::parse(entry.line);
    const std::optional<Device> device = device_for(entry, line, fingerprints);
    if (!device) return;
    ops::check_fits(line, *device->internal());
    const tuner::Job job(ops::make_request(line), *device->internal());
    tuner::Tuner& tuner = runtime_.internal().tuner();
    tuner.choose(job, *device->internal(), /*may_tune=*/true);
    const std::vector<tuner::StoredWinner> winners = store_.winners(job);
    if (winners.empty() || winners.front().is_older) {
      throw Error("it could not be checked; that needs a compiler, and memory for its tensors");
    }
    tuner::check_ahead(tuner.context(), *device->internal(),
                       tuner::compile_for_neighbours(tuner.context(), *device->internal(), job,
                                                     winners.front().record));
  }

  void renew_range(const Entry& entry, const Fingerprints& fingerprints) {
    const std::vector<ProblemLine> members = ops::members_of(entry.line);
    if (members.empty()) throw Error("none of its members is a valid problem");
    if (const auto device = device_for(entry, members.front(), fingerprints)) {
      cover_range(runtime_, *device, members);
    }
  }

  void compile_again(const std::string& target, const std::set<std::string>& lines) {
    std::vector<ProblemLine> problems;
    for (const std::string& line : lines) {
      attempt(line, [&] { problems.push_back(ProblemLine::parse(line)); });
    }
    attempt(target, [&] {
      for (const ProblemReport& report : compile(runtime_, target, problems)) {
        if (report.error.empty()) continue;
        left_out_.push_back(fmt::format("'{}': {}", report.line, report.error));
      }
    });
  }

  Runtime runtime_;
  tuner::WinnerStore& store_ = runtime_.internal().tuner().context().store;
  std::vector<PluginDescription> plugins_ = list_plugins();
  std::set<std::string> used_;
  std::vector<std::string> left_out_;
};

int64_t count_new(const std::vector<cache::Winner>& before,
                  const std::vector<cache::Winner>& after) {
  const auto identity_of = [](const cache::Winner& each) {
    return std::tie(each.line, each.scope.fingerprint, each.device, each.binary_keys);
  };
  std::set<decltype(identity_of(before.front()))> known;
  for (const cache::Winner& each : before) known.insert(identity_of(each));
  return std::ranges::count_if(after,
                               [&](auto& each) { return !known.contains(identity_of(each)); });
}

}  // namespace

CacheChange upgrade_cache(const std::string& path) {
  const cache::Records before = cache::read_contents(path);
  CacheChange change{.left_out = Upgrade(path).run(before)};
  // On a network filesystem the runtime has written this host's file, but `path` is what ships.
  const std::string own_file = cache::host_file(path, cache::this_host());
  if (cache::stamp_of(path) && cache::stamp_of(own_file)) merge_caches(path, {&own_file, 1});

  const cache::Records after = cache::read_contents(path);
  change.winners = count_new(before.winners, after.winners);
  change.binaries = std::ssize(after.binaries) - std::ssize(before.binaries);
  if (const auto stamp = cache::stamp_of(path)) change.file_bytes = stamp->bytes;
  return change;
}

}  // namespace tilewright
