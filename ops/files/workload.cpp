#include "ops/files/workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <optional>
#include <system_error>

#include "ops/call/bound_operator.hpp"
#include "ops/files/line_pattern.hpp"
#include "ops/files/line_reader.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

constexpr size_t kMaxBuckets = 1024;
constexpr size_t kMaxMembers = 20'000;
constexpr size_t kMaxErrors = 10;

std::vector<int64_t> buckets_of(ops::Range range) {
  std::vector<int64_t> values{range.first};
  for (int bit = 0; bit < 63; ++bit) {
    const int64_t power = int64_t{1} << bit;
    if (range.first < power && power < range.last) values.push_back(power);
  }
  if (range.last > range.first) values.push_back(range.last);
  return values;
}

/// At most `limit` values, both ends among them. Which kernel serves an extent depends on its size
/// and on its low bits, so they come in runs of neighbours, evenly spread on a logarithmic scale.
std::vector<int64_t> sample_of(ops::Range range, int64_t limit) {
  std::vector<int64_t> values;
  const auto add_run = [&](int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; ++i) values.push_back(first + i);
  };
  if (range.last - range.first < limit) {
    add_run(range.first, range.last - range.first + 1);
    return values;
  }
  const int64_t run = std::clamp<int64_t>(limit / 4, 1, 64);
  const int64_t runs = limit / run;
  const int64_t last_start = range.last - run + 1;
  const double lowest = static_cast<double>(std::max<int64_t>(range.first, 1));
  int64_t next = range.first;
  for (int64_t i = 0; i + 1 < runs; ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(runs - 1);
    const double ideal = lowest * std::pow(static_cast<double>(last_start) / lowest, share);
    const int64_t start = i == 0 ? next : std::max(next, static_cast<int64_t>(ideal));
    if (start > last_start - run) break;
    add_run(start, run);
    next = start + run;
  }
  add_run(last_start, run);
  return values;
}

// The rows of a labelled range would otherwise look alike.
ProblemLine with_extents_in_label(const ProblemLine& bucket) {
  if (bucket.label().empty()) return bucket;
  auto state = std::make_shared<ops::LineState>(bucket.internal());
  state->label += fmt::format(" [{}]", fmt::join(bucket.inputs().front().spec.shape, ","));
  return ProblemLine(std::move(state));
}

ProblemLine parse_bucket(const std::string& line, bool from_range) {
  try {
    return ProblemLine::parse(line);
  } catch (const InvalidArgument& error) {
    if (!from_range) throw;
    ops::refuse("{} (the range includes '{}')", error.what(), line);
  }
}

std::optional<ProblemLine> parse_if_valid(const std::string& line) {
  try {
    return ProblemLine::parse(line);
  } catch (const InvalidArgument&) {
    return std::nullopt;  // no call can have this shape, as when the groups do not divide the
                          // channels
  }
}

// Whether the ranges depend on each other, as the two lengths of a transposed convolution do: the
// line is valid with all of them at one end, but not with the ends mixed.
bool moves_in_step(const ops::LinePattern& pattern) {
  constexpr size_t kMostRanges = 10;
  if (pattern.ranges().size() < 2 || pattern.ranges().size() > kMostRanges) return false;
  const auto ends = [](ops::Range range) { return std::vector{range.first, range.last}; };
  const auto is_valid = [](const std::string& line) { return parse_if_valid(line).has_value(); };
  const std::vector<std::string> corners = pattern.expand(ends, size_t{1} << kMostRanges);
  return is_valid(corners.front()) && is_valid(corners.back()) &&
         !std::ranges::all_of(corners, is_valid);
}

// A stride rounds one length from the other, so the proportion can be off by one.
std::vector<ProblemLine> problems_in_step(const ops::LinePattern& pattern,
                                          const std::vector<int64_t>& values) {
  std::vector<ProblemLine> problems;
  for (const int64_t value : values) {
    for (const int shift : {0, 1, -1}) {
      const std::optional<ProblemLine> problem = parse_if_valid(pattern.in_step(value, shift));
      if (!problem) continue;
      problems.push_back(*problem);
      break;
    }
  }
  return problems;
}

}  // namespace

WorkloadLine::WorkloadLine(std::string text, std::string place)
    : text_(std::move(text)), place_(std::move(place)) {
  ops::concerning(place_, [&] {
    const ops::LinePattern pattern(text_);
    if (moves_in_step(pattern)) {
      problems_ = problems_in_step(pattern, buckets_of(pattern.widest()));
      return;
    }
    for (const std::string& line : pattern.expand(buckets_of, kMaxBuckets)) {
      problems_.push_back(parse_bucket(line, !pattern.ranges().empty()));
    }
  });
  if (is_range()) std::ranges::transform(problems_, problems_.begin(), with_extents_in_label);
}

std::vector<ProblemLine> WorkloadLine::members() const {
  return is_range() ? ops::members_of(text_) : problems_;
}

bool ops::is_own_kernel_line(std::string_view line) {
  constexpr std::string_view kMark = " source=x";
  return line.substr(std::min(line.find(' '), line.size())).starts_with(kMark);
}

std::vector<ProblemLine> ops::members_of(std::string_view text) {
  const ops::LinePattern pattern(text);
  if (moves_in_step(pattern)) {
    return problems_in_step(pattern, sample_of(pattern.widest(), kMaxMembers));
  }
  double all = 1;
  int varying = 0;
  for (const ops::Range& range : pattern.ranges()) {
    all *= static_cast<double>(range.last - range.first) + 1;
    varying += range.last > range.first ? 1 : 0;
  }
  const auto each =
      static_cast<int64_t>(std::pow(kMaxMembers, all > kMaxMembers ? 1.0 / varying : 1));

  std::vector<ProblemLine> members;
  const auto pick = [&](ops::Range range) { return sample_of(range, each); };
  for (const std::string& line : pattern.expand(pick, kMaxMembers)) {
    if (auto member = parse_if_valid(line)) members.push_back(std::move(*member));
  }
  return members;
}

CapturedWorkload read_capture(std::istream& text, const std::string& name) {
  CapturedWorkload workload;
  std::vector<std::string> errors;
  ops::LineReader reader(*text.rdbuf());
  const auto place = [&] { return fmt::format("{}:{}", name, reader.line_number()); };
  const auto add = [&](std::string line) {
    try {
      workload.lines.emplace_back(std::move(line), place());
    } catch (const InvalidArgument& error) {
      errors.emplace_back(error.what());
    }
  };

  try {
    for (auto line = reader.next(); line && errors.size() < kMaxErrors; line = reader.next()) {
      if (!ProblemLine::is_blank(*line)) {
        add(std::move(*line));
      } else if (line->starts_with("# ") && ops::is_own_kernel_line(line->substr(2))) {
        workload.own_kernels.push_back({line->substr(2), place()});
      }
    }
  } catch (const InvalidArgument& error) {
    errors.push_back(fmt::format("{}: {}", place(), error.what()));
  }
  if (!errors.empty()) ops::refuse("{}", fmt::join(errors, "\n"));
  return workload;
}

CapturedWorkload read_capture(const std::string& path) {
  try {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::system_error(errno, std::generic_category());
    return read_capture(file, path);
  } catch (const std::system_error& error) {
    ops::refuse("cannot read {}: {}", path, error.code().message());
  }
}

std::vector<WorkloadLine> read_workload(const std::string& path) {
  return read_capture(path).lines;
}

std::vector<WorkloadLine> read_workload(std::istream& text, const std::string& name) {
  return read_capture(text, name).lines;
}

std::vector<ProblemLine> problems_of(std::span<const WorkloadLine> workload) {
  std::vector<ProblemLine> problems;
  for (const WorkloadLine& line : workload) {
    problems.insert(problems.end(), line.problems().begin(), line.problems().end());
  }
  return problems;
}

}  // namespace tilewright
