#include <tilewright/tiling.hpp>

#include <fmt/format.h>

#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/network_report.hpp"
#include "cli/output/text.hpp"
#include "cli/setup.hpp"

namespace tilewright::cli {
namespace {

void print_field(std::string_view name, std::string_view value) {
  fmt::print("{:<10}{}\n", name, printable(value));
}

void print_choice(const ProblemResult& result) {
  const ProblemReport& report = result.report;
  print_field("problem", result.problem.text());
  if (result.device.name.empty()) {
    print_field("target", result.device.target);
  } else {
    print_field("device", fmt::format("{} ({})", result.device.name, result.device.model));
  }
  if (report.origin == Origin::nothing_to_run) return print_field("choice", result.kernel());
  print_field("choice", fmt::format("{} ({})", result.kernel(), name_of(report.origin)));
  print_field("plan",
              fmt::format("{}, {} of scratch", counted(report.launches, "launch", "launches"),
                          byte_size(report.scratch_bytes)));
  print_field("time", report.seconds == 0
                          ? "not measured; `tilewright tune` does that"
                          : fmt::format("{} µs, {} GB/s, {} TFLOP/s", microseconds(report.seconds),
                                        figure(result.bytes_per_second() / 1e9),
                                        figure(result.flops_per_second() / 1e12)));
}

void print_tiling(const ProblemResult& result) {
  if (result.tiling.empty()) return;
  fmt::print("\n");
  constexpr size_t kWidth = 88;
  if (!result.tiling.empty()) fmt::print("\n");
  std::string_view heading = "tiling";
  std::string line;
  for (const auto& [name, value] : result.tiling) {
    const std::string item = fmt::format("{}={}", name, value);
    if (line.size() + item.size() >= kWidth) {
      print_field(std::exchange(heading, ""), std::exchange(line, ""));
    }
    line += line.empty() ? item : " " + item;
  }
  print_field(heading, line);
}

void print_candidates(const ProblemReport& report) {
  if (report.candidates.empty()) return;
  Table table({{"candidate"}, numbers("µs"), {"note"}});
  for (const CandidateReport& candidate : report.candidates) {
    std::string note = candidate.name == report.best_guess ? "best guess" : "";
    if (!note.empty() && !candidate.reason.empty()) note += "; ";
    table.add({candidate.name.text(), microseconds(candidate.seconds), note + candidate.reason});
  }
  fmt::print("\n");
  table.print();
}

void print_refusals(const ProblemReport& report) {
  if (report.refusals.empty()) return;
  Table table({{"turned down"}, {"why"}});
  for (const VariantRefusal& refusal : report.refusals)
    table.add({refusal.variant, refusal.reason});
  fmt::print("\n");
  table.print();
}

void print_explanations(std::vector<ProblemResult> results,
                        std::span<const NetworkResult> networks) {
  std::erase_if(results, [&](const ProblemResult& result) { return is_part_of(networks, result); });
  for (const ProblemResult& result : results) {
    if (&result != results.data()) fmt::print("\n");
    print_choice(result);
    print_candidates(result.report);
    print_refusals(result.report);
    print_tiling(result);
  }
  print_steps(networks, /*after_text=*/!results.empty());
}

}  // namespace

Exit ExplainCommand::run() const {
  const Shard share = Shard::parse(shard);
  const Sources given = read_sources(*this);
  const auto problems = problems_of(share_of(given.lines, share));
  const Runtime runtime(settings_for(*this, share));

  std::vector<ProblemResult> results;
  results.reserve(problems.size());
  for (const ProblemLine& problem : problems) {
    if (!target.empty()) {
      results.push_back(
          {problem, {.target = target}, explain_for_target(runtime, target, problem)});
      continue;
    }
    const Device opened = open_device(device_name_for(problem, *this), share);
    ProblemResult result{problem, opened.description(), explain(runtime, opened, problem)};
    if (result.report.kind == "convolution" && result.report.origin != Origin::nothing_to_run) {
      result.tiling = fields_of(convolution_tiling(runtime, opened, problem));
    }
    results.push_back(std::move(result));
  }
  const std::vector<NetworkResult> networks = network_results(given.networks, results, runtime);
  json ? print_json(results, /*complete=*/true, networks) : print_explanations(results, networks);
  return Exit::done;
}

}  // namespace tilewright::cli
