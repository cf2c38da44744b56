#include <tilewright/cache.hpp>
#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/text.hpp"
#include "cli/setup.hpp"

namespace tilewright::cli {
namespace {

std::string cache_path(const CommonOptions& options) {
  std::string path = settings_for(options).cache_path;
  if (path.empty()) throw InvalidArgument("no cache is set; give --cache PATH");
  return path;
}

std::string date_of(std::time_t time) {
  std::tm parts{};
  char text[32];
  if (localtime_r(&time, &parts) == nullptr) return "-";
  return {text, std::strftime(text, sizeof text, "%Y-%m-%d %H:%M", &parts)};
}

void print_table(std::span<const CacheEntry> entries) {
  Table table(
      {{"problem"}, {"device"}, {"winner"}, numbers("µs"), numbers("binaries"), {"stored"}});
  for (const CacheEntry& entry : entries) {
    table.add({entry.line,
               fmt::format("{} {}", entry.backend,
                           entry.device.empty() ? entry.target + " (untimed)" : entry.device),
               CandidateName{entry.variant, entry.config}.text(), microseconds(entry.seconds),
               byte_size(entry.binary_bytes), date_of(entry.created)});
  }
  table.print();
}

Exit report_change(const CommonOptions& options, std::string_view verb, const std::string& path,
                   const CacheChange& change) {
  if (options.json) {
    print_json(change);
  } else {
    fmt::print("{} {} and {}; {} has {}\n", verb, counted(change.winners, "winner"),
               counted(change.binaries, "binary", "binaries"), path, byte_size(change.file_bytes));
  }
  for (const std::string& what : change.left_out) {
    fmt::print(stderr, "tilewright: left out: {}\n", printable(what));
  }
  return change.left_out.empty() ? Exit::done : Exit::failed;
}

/// Of each line that `cache-only` would not wholly serve, the first problem that it would miss.
std::vector<std::string> uncovered_lines(const CacheVerifyCommand& options,
                                         const Sources& workload) {
  const Runtime runtime(settings_for(options));
  std::vector<std::string> uncovered;
  const auto note_first_miss = [&](const std::string& place, std::span<const ProblemLine> members) {
    const auto missed = std::ranges::find_if_not(members, [&](const ProblemLine& member) {
      return options.target.empty()
                 ? is_covered(runtime, open_device(device_name_for(member, options)), member)
                 : is_covered_for_target(runtime, options.target, member);
    });
    if (missed != members.end()) uncovered.push_back(fmt::format("{}: {}", place, missed->text()));
  };
  for (const WorkloadLine& line : workload.lines) note_first_miss(line.place(), line.members());
  for (const NetworkRange& range : workload.network_ranges)
    note_first_miss(range.path, range.members());
  for (const OwnKernelLine& kernel : workload.own_kernels) {
    if (options.target.empty() && is_covered(runtime, open_device(options.device), kernel))
      continue;
    uncovered.push_back(fmt::format("{}: {} (an own kernel: its application has to tune it)",
                                    kernel.place, kernel.text));
  }
  return uncovered;
}

}  // namespace

Exit CacheListCommand::run() const {
  const auto entries = list_cache(cache_path(*this));
  json ? print_json(entries) : print_table(entries);
  return Exit::done;
}

Exit CacheMergeCommand::run() const {
  const std::string path = cache_path(*this);
  return report_change(*this, "merged", path, merge_caches(path, parts));
}

Exit CacheExportCommand::run() const {
  const std::string path = cache_path(*this);
  if (sources.empty()) {
    if (!shapes.empty()) throw InvalidArgument("--shape is for a saved network, and none is given");
    return report_change(*this, "exported", destination, export_cache(path, destination));
  }
  const Sources workload = read_captures(*this);
  std::vector<std::string> lines;
  for (const ProblemLine& problem : problems_of(workload.lines)) lines.push_back(problem.text());
  for (const WorkloadLine& line : workload.lines) {
    for (const ProblemLine& member : line.members()) lines.push_back(member.text());
  }
  for (const NetworkRange& range : workload.network_ranges) {
    for (const ProblemLine& member : range.members()) lines.push_back(member.text());
  }
  for (const OwnKernelLine& kernel : workload.own_kernels) lines.push_back(kernel.text);
  return report_change(*this, "exported", destination, export_cache(path, destination, lines));
}

Exit CachePruneCommand::run() const {
  if (!max_bytes && !max_age_seconds) throw InvalidArgument("give --max-size, --max-age or both");
  if (max_bytes.value_or(0) < 0 || max_age_seconds.value_or(0) < 0) {
    throw InvalidArgument("--max-size and --max-age cannot be negative");
  }
  const std::string path = cache_path(*this);
  return report_change(*this, "removed", path, prune_cache(path, {max_bytes, max_age_seconds}));
}

Exit CacheUpgradeCommand::run() const {
  const std::string path = cache_path(*this);
  return report_change(*this, "stored", path, upgrade_cache(path));
}

Exit CacheVerifyCommand::run() const {
  const auto workload = sources.empty() ? Sources() : read_captures(*this);
  const std::string path = cache_path(*this);
  const auto faults = verify_cache(path);
  const auto uncovered = uncovered_lines(*this, workload);

  if (json) {
    print_verdict_json(faults, uncovered);
  } else {
    for (const std::string& fault : faults) fmt::print("fault: {}\n", printable(fault));
    for (const std::string& line : uncovered) fmt::print("not covered: {}\n", printable(line));
    fmt::print("{}: {}", path, counted(std::ssize(faults), "fault"));
    if (const int64_t lines = std::ssize(workload.lines) + std::ssize(workload.own_kernels) +
                              std::ssize(workload.network_ranges)) {
      fmt::print(", {} of {} covered", lines - std::ssize(uncovered), counted(lines, "line"));
    }
    fmt::print("\n");
  }
  return faults.empty() && uncovered.empty() ? Exit::done : Exit::failed;
}

}  // namespace tilewright::cli
