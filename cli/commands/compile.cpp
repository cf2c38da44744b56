#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/text.hpp"
#include "cli/setup.hpp"

namespace tilewright::cli {
namespace {

void print_table(std::span<const ProblemResult> results) {
  Table table({{"problem"}, {"best guess"}});
  for (const ProblemResult& result : results) table.add({result.title(), result.kernel()});
  table.print();
}

}  // namespace

Exit CompileCommand::run() const {
  const Shard share = Shard::parse(shard);
  const auto problems = problems_of(share_of(read_sources(*this).lines, share));
  const auto reports = compile(Runtime(settings_to_fill(*this, share)), target, problems);

  std::vector<ProblemResult> results;
  results.reserve(problems.size());
  for (size_t i = 0; i < problems.size(); ++i) {
    results.push_back({problems[i], {.target = target}, reports[i]});
  }
  json ? print_json(results) : print_table(results);
  return report_failures(results) ? Exit::failed : Exit::done;
}

}  // namespace tilewright::cli
