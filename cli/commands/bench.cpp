#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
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

}  // namespace

Exit BenchCommand::run() const {
  const Shard share = Shard::parse(shard);
  const auto problems = problems_of(share_of(read_sources(sources), share));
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

  json ? print_json(results) : print_table(results);
  return std::ranges::any_of(results, &ProblemResult::failed) ? Exit::failed : Exit::done;
}

}  // namespace tilewright::cli
