#include "cli/output/network_report.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "cli/output/compute_roof.hpp"
#include "cli/output/markup.hpp"
#include "cli/output/text.hpp"

namespace tilewright::cli {
namespace {

// Nothing where there is no compiler for the measuring kernels, as with a shipped cache.
DeviceRates rates_or_none(const std::string& device) {
  try {
    return measure_rates(Device(device));
  } catch (const CompileError&) {
    return {};
  } catch (const OutOfMemory&) {
    return {};
  }
}

/// Measures each rate when a floor first needs it.
class Floors {
 public:
  /// The longest of the times to launch, to copy its tensors and to do its arithmetic.
  NetworkResult::Floor of(const ProblemResult& result) {
    const std::string& device = result.device.name;
    if (!rates_.contains(device)) rates_[device] = rates_or_none(device);
    const auto [copy, launch] = rates_[device];
    if (copy <= 0) return {};
    const NetworkResult::Floor floors[] = {
        {launch, "launch"},
        {static_cast<double>(result.report.bytes) / copy, "memory"},
        {seconds_of_arithmetic(result), "compute"}};
    return std::ranges::max(floors, {}, &NetworkResult::Floor::seconds);
  }

 private:
  double seconds_of_arithmetic(const ProblemResult& result) {
    const std::optional<Arithmetic> arithmetic = arithmetic_of(result);
    if (!arithmetic) return 0;
    const auto [roof, is_new] = roofs_.try_emplace({result.device.name, *arithmetic});
    if (is_new) roof->second = measure_compute_roof(Device(result.device.name), *arithmetic);
    const double rate = roof->second.flops_per_second;
    return rate > 0 ? result.report.flops / rate : 0;
  }

  std::map<std::string, DeviceRates> rates_;
  std::map<std::pair<std::string, Arithmetic>, ComputeRoof> roofs_;
};

std::string operator_of(const NetworkResult::Step& step) {
  return step.line.substr(0, step.line.find(' '));
}

std::string nodes_of(const NetworkResult::Step& step) {
  return fmt::to_string(fmt::join(step.nodes, " + "));
}

std::string summary_of(const NetworkResult& network) {
  size_t nodes = 0;
  double seconds = 0;
  for (const NetworkResult::Step& step : network.steps) {
    nodes += step.nodes.size();
    seconds += step.seconds;
  }
  std::string text = fmt::format(
      "{} in {}. The arena has {}, and at most {} is alive at once.",
      counted(static_cast<int64_t>(nodes), "node"), counted(std::ssize(network.steps), "step"),
      byte_size(network.arena_bytes), byte_size(network.peak_live_bytes));
  const auto is_timed = [](const NetworkResult::Step& step) { return step.seconds > 0; };
  if (std::ranges::all_of(network.steps, is_timed)) {
    text += fmt::format(" One by one, the steps take {} µs.", microseconds(seconds));
  }
  if (network.seconds > 0)
    text += fmt::format(" A call takes {} µs.", microseconds(network.seconds));
  return text;
}

void print_table(const NetworkResult& network) {
  Table table({numbers("step"),
               {"reads"},
               {"operator"},
               numbers("µs"),
               numbers("floor µs"),
               {"set by"},
               numbers("ratio"),
               {"nodes"},
               {"kernel"}});
  for (size_t i = 0; i < network.steps.size(); ++i) {
    const NetworkResult::Step& step = network.steps[i];
    table.add({std::to_string(i), fmt::to_string(fmt::join(step.sources, ",")), operator_of(step),
               microseconds(step.seconds), microseconds(step.floor.seconds), step.floor.cause,
               ratio(step.floor.seconds > 0 ? step.seconds / step.floor.seconds : 0),
               nodes_of(step), step.kernel});
  }
  fmt::print("{}\n\n", printable(network.title));
  table.print();
  fmt::print("\n{}\n", summary_of(network));
}

}  // namespace

std::vector<NetworkResult> network_results(std::span<const NetworkCase> networks,
                                           std::span<const ProblemResult> results,
                                           const Runtime& runtime) {
  std::map<std::string, const ProblemResult*> by_line;
  for (const ProblemResult& result : results) by_line[result.problem.text()] = &result;
  Floors floors;

  std::vector<NetworkResult> all;
  for (const NetworkCase& network : networks) {
    const bool has_verdict =
        !network.plan.rivals.empty() && !results.empty() && !results[0].device.name.empty();
    const NetworkPlan plan =
        has_verdict
            ? Network(network.graph, {Device(results[0].device.name), runtime}).plan(network.inputs)
            : network.plan;
    NetworkResult& each =
        all.emplace_back(NetworkResult{network.title(), plan.arena_bytes, plan.peak_live_bytes});
    for (const NetworkPlan::Step& rival : plan.rivals) {
      if (rival.problem) each.rival_lines.push_back(rival.problem->text());
    }
    for (const NetworkPlan::Step& planned : plan.steps) {
      NetworkResult::Step& step = each.steps.emplace_back(NetworkResult::Step{
          planned.nodes, planned.sources, planned.problem ? planned.problem->text() : ""});
      const auto found = by_line.find(step.line);
      if (found == by_line.end()) continue;  // it is another shard's
      step.kernel = found->second->kernel();
      step.seconds = found->second->report.seconds;
      if (step.seconds > 0 && !found->second->device.name.empty())
        step.floor = floors.of(*found->second);
    }
  }
  return all;
}

bool is_part_of(std::span<const NetworkResult> networks, const ProblemResult& result) {
  return std::ranges::any_of(networks, [&](const NetworkResult& network) {
    return std::ranges::count(network.steps, result.problem.text(), &NetworkResult::Step::line) >
               0 ||
           std::ranges::count(network.rival_lines, result.problem.text()) > 0;
  });
}

void print_steps(std::span<const NetworkResult> networks, bool after_text) {
  for (const NetworkResult& network : networks) {
    if (after_text || &network != networks.data()) fmt::print("\n");
    print_table(network);
  }
}

std::string network_html(const NetworkResult& network) {
  // From the left: arcs, dots, bars, then text.
  constexpr double kRow = 20;
  constexpr double kDots = 70;
  constexpr double kBars = 85;
  constexpr double kLongestBar = 220;
  constexpr double kText = 385;
  const auto middle_of = [](size_t row) { return (static_cast<double>(row) + 0.5) * kRow; };
  double longest = 1e-9;
  for (const NetworkResult::Step& step : network.steps) {
    longest = std::max({longest, step.seconds, step.floor.seconds});
  }

  std::string svg;
  for (size_t row = 0; row < network.steps.size(); ++row) {
    const NetworkResult::Step& step = network.steps[row];
    const double y = middle_of(row);
    for (const int source : step.sources) {
      const double bend = kDots - std::min(kDots, (y - middle_of(source) - kRow) / 2);
      svg += fmt::format(R"(<path class="edge" d="M{0} {1}C{2} {1} {2} {3} {0} {3}"/>)", kDots,
                         middle_of(source), bend, y);
    }
    svg += fmt::format(R"(<g><title>{}</title><circle cx="{}" cy="{}" r="4"/>)", escaped(step.line),
                       kDots, y);
    svg += fmt::format(R"(<rect class="time" x="{}" y="{}" width="{:.1f}" height="12"/>)", kBars,
                       y - 6, kLongestBar * step.seconds / longest);
    if (step.floor.seconds > 0) {
      svg += fmt::format(R"(<path class="roof" d="M{:.1f} {}v16"/>)",
                         kBars + kLongestBar * step.floor.seconds / longest, y - 8);
    }
    svg += fmt::format(
        R"(<text x="{0}" y="{1}" text-anchor="end">{2} µs</text><text x="{3}" y="{1}">{4}: {5})"
        "</text></g>\n",
        kText - 10, y + 4, microseconds(step.seconds), kText, escaped(operator_of(step)),
        escaped(nodes_of(step)));
  }
  return fmt::format(
      R"(<h2>{}</h2><p>{}</p><svg viewBox="0 0 900 {}" role="img">{}</svg><p class="note">A bar is )"
      "a step's time, and its mark the floor: the longest of the times to launch, to copy its "
      "tensors and to do its arithmetic.</p>\n",
      escaped(network.title), escaped(summary_of(network)),
      kRow * static_cast<double>(network.steps.size()), svg);
}

}  // namespace tilewright::cli
