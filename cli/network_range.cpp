#include "cli/network_range.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <set>
#include <string_view>

namespace tilewright::cli {
namespace {

constexpr std::string_view kDots = "..";
/// Which kernel serves a size depends on its low bits, so the members come in runs of this many.
constexpr int64_t kRunLength = 16;
constexpr int64_t kLargestEnd = int64_t{1} << 40;

/// Where a shape has its first range.
struct Gap {
  size_t start;
  size_t end;
  int64_t first = 0;
  int64_t last = 0;
};

std::optional<Gap> find_gap(const std::string& shape) {
  const size_t dots = shape.find(kDots, shape.find('='));
  if (dots == std::string::npos) return std::nullopt;
  Gap gap{shape.find_last_of("=,", dots) + 1, std::min(shape.find(',', dots), shape.size())};
  const auto read = [&](size_t start, size_t end, int64_t& value) {
    const auto parsed = std::from_chars(&shape[start], &shape[end], value);
    return parsed.ec == std::errc() && parsed.ptr == &shape[end];
  };
  if (!read(gap.start, dots, gap.first) || !read(dots + kDots.size(), gap.end, gap.last) ||
      gap.first < 1 || gap.first > gap.last || gap.last > kLargestEnd) {
    throw InvalidArgument(fmt::format(
        "--shape is '{}', but a range goes up from 1 or more, as in x=1,100..3000,80", shape));
  }
  return gap;
}

std::vector<NetworkCase> cases_at(const NetworkRange& range, const std::set<int64_t>& sizes) {
  const Graph graph = Graph::load(range.path);
  std::vector<NetworkCase> cases;
  for (const int64_t size : sizes) {
    std::vector<std::string> shapes = range.shapes;
    for (std::string& shape : shapes) {
      while (const std::optional<Gap> gap = find_gap(shape)) {
        if (gap->first != range.first || gap->last != range.last) {
          throw InvalidArgument("--shape has different ranges; a network takes one at a time");
        }
        shape.replace(gap->start, gap->end - gap->start, std::to_string(size));
      }
    }
    try {
      std::ranges::move(plan_network(range.path, graph, shapes), std::back_inserter(cases));
    } catch (const InvalidArgument&) {
      // Between the ends there may be sizes that no call can have, as in a U-Net.
      if (size == range.first || size == range.last) throw;
    }
  }
  return cases;
}

std::set<int64_t> bucket_sizes(const NetworkRange& range) {
  std::set<int64_t> sizes = {range.first, range.last};
  for (int64_t power = 1; power < range.last; power *= 2) {
    if (power > range.first) sizes.insert(power);
  }
  return sizes;
}

}  // namespace

std::optional<NetworkRange> NetworkRange::of(const std::string& path,
                                             std::span<const std::string> shapes) {
  for (const std::string& shape : shapes) {
    if (const std::optional<Gap> gap = find_gap(shape)) {
      return NetworkRange{path, {shapes.begin(), shapes.end()}, gap->first, gap->last};
    }
  }
  return std::nullopt;
}

std::vector<NetworkCase> NetworkRange::buckets() const {
  return cases_at(*this, bucket_sizes(*this));
}

std::vector<ProblemLine> NetworkRange::members() const {
  std::set<int64_t> sizes;
  for (const int64_t bucket : bucket_sizes(*this)) {
    for (const int64_t middle : {bucket, bucket + bucket / 2}) {
      for (int64_t size = middle - kRunLength / 2; size < middle + kRunLength / 2; ++size) {
        sizes.insert(std::clamp(size, first, last));
      }
    }
  }
  std::vector<ProblemLine> problems;
  std::set<std::string> seen;
  for (const NetworkCase& network : cases_at(*this, sizes)) {
    for (const NetworkPlan::Step& step : network.plan.steps) {
      if (step.problem && seen.insert(step.problem->text()).second)
        problems.push_back(*step.problem);
    }
  }
  return problems;
}

}  // namespace tilewright::cli
