#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/network_report.hpp"
#include "cli/output/progress.hpp"
#include "cli/output/text.hpp"
#include "cli/setup.hpp"

namespace tilewright::cli {
namespace {

void print_table(std::span<const ProblemResult> results) {
  Table table(
      {{"problem"}, numbers("µs"), numbers("GB/s"), numbers("TFLOP/s"), {"kernel"}, {"from"}});
  for (const ProblemResult& result : results) {
    table.add({result.title(), microseconds(result.report.seconds),
               figure(result.bytes_per_second() / 1e9), figure(result.flops_per_second() / 1e12),
               result.kernel(), result.report.error.empty() ? name_of(result.report.origin) : ""});
  }
  table.print();
}

void print_tables(std::vector<ProblemResult> results, std::span<const NetworkResult> networks) {
  std::erase_if(results, [&](const ProblemResult& result) { return is_part_of(networks, result); });
  if (!results.empty() || networks.empty()) print_table(results);
  print_steps(networks, /*after_text=*/!results.empty());
}

void bench_whole_calls(const BenchCommand& command, const Sources& given) {
  size_t lines = 0;
  for (const NetworkCase& network : given.networks) lines += network.lines().size();
  if (given.lines.size() > lines) throw InvalidArgument("--whole takes only networks");

  const Device device = open_device(command.device);
  const Runtime runtime(settings_for(command));
  std::vector<NetworkResult> results;
  Table table({{"network"}, numbers("µs")});
  for (const NetworkCase& network : given.networks) {
    results.push_back({.title = network.title(),
                       .arena_bytes = network.plan.arena_bytes,
                       .peak_live_bytes = network.plan.peak_live_bytes,
                       .seconds = time_call(network, runtime, device)});
    table.add({network.title(), microseconds(results.back().seconds)});
  }
  command.json ? print_json({}, /*complete=*/true, results) : table.print();
}

}  // namespace

Exit BenchCommand::run() const {
  const Shard share = Shard::parse(shard);
  const Sources given = read_sources(*this);
  if (whole) {
    bench_whole_calls(*this, given);
    return Exit::done;
  }
  const auto problems = problems_of(share_of(given.lines, share));
  const auto devices = open_devices(problems, *this, share);
  const Runtime runtime(settings_for(*this, share));

  std::vector<ProblemResult> results;
  Progress progress(problems.size(), quiet);
  for (size_t i = 0; i < problems.size(); ++i) {
    progress.show(title_of(problems[i]));
    results.push_back(
        {problems[i], devices[i].description(), bench(runtime, devices[i], problems[i])});
    progress.finish_step();
  }
  progress.clear();

  const bool has_failed = std::ranges::any_of(results, &ProblemResult::failed);
  std::vector<NetworkResult> networks = network_results(given.networks, results, runtime);
  for (size_t i = 0; i < networks.size() && !has_failed && share.count == 1; ++i) {
    networks[i].seconds = time_call(given.networks[i], runtime, open_device(device, share));
  }

  json ? print_json(results, /*complete=*/true, networks) : print_tables(results, networks);
  return has_failed ? Exit::failed : Exit::done;
}

}  // namespace tilewright::cli
