#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <optional>
#include <sstream>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/progress.hpp"
#include "cli/output/text.hpp"
#include "cli/workers/supervisor.hpp"
#include "embedded_files.hpp"

namespace tilewright::cli {
namespace {

std::vector<WorkloadLine> conformance_set() {
  std::vector<WorkloadLine> set;
  for (const EmbeddedFile& file : kEmbeddedFiles) {
    if (!file.path.starts_with("conformance/")) continue;
    std::istringstream text{file.text};
    const auto lines = read_workload(text, std::string(file.path));
    set.insert(set.end(), lines.begin(), lines.end());
  }
  return set;
}

std::string describe(const CheckFailure& failure) {
  const std::string blamed = failure.candidate.empty() ? "" : failure.candidate + " on ";
  return printable(
      fmt::format("FAILED {}'{}': {}", blamed, failure.problem.text(), failure.reason));
}

class CheckJob final : public Job {
 public:
  CheckJob(Assignment assignment, const CheckCommand& command, CheckSummary& summary,
           Progress& progress)
      : Job(std::move(assignment)), command_(command), summary_(summary), progress_(progress) {}

  void work(Device device, const Send& send) const override {
    check(device, assignment().problems,
          {.configs_per_variant = command_.configs,
           .seed = command_.seed,
           .variant = command_.variant,
           .start = next_,
           .on_start = [&](CheckPosition position,
                           const CandidateName& name) { send(CandidateStarted{position, name}); },
           .on_result = send,
           .processes = command_.workers.jobs});
  }

  void receive(const Message& message) override {
    if (const auto* started = std::get_if<CandidateStarted>(&message)) {
      running_ = *started;
      move_to(started->position);
      progress_.show(title_of(problem()));
    } else if (const auto* result = std::get_if<CheckResult>(&message)) {
      record(*result);
    }
  }

  bool recover(const std::string& cause) override {
    if (running_) {
      record({running_->position, running_->name, cause});
    } else {
      fail({problem(), "", "the check stopped between candidates: " + cause});
      move_to({next_.problem + 1, 0});
    }
    return next_.problem < assignment().problems.size();
  }

 private:
  const ProblemLine& problem() const { return assignment().problems[next_.problem]; }

  void move_to(CheckPosition position) {
    for (; next_.problem < position.problem; ++next_.problem) progress_.finish_step();
    next_ = position;
  }

  void record(const CheckResult& result) {
    running_.reset();
    move_to({result.position.problem, result.position.candidate + 1});
    const bool is_named = !result.name.variant.empty();
    if (is_named) {
      CheckSummary::Tally& tally = summary_.variants[result.name.variant];
      ++(result.failure.empty() ? tally.passed : tally.failed);
    }
    if (!result.failure.empty())
      fail({problem(), is_named ? result.name.text() : "", result.failure});
  }

  void fail(const CheckFailure& failure) {
    summary_.failures.push_back(failure);
    if (command_.json) return progress_.note(describe(failure));
    progress_.clear();
    fmt::print("{}\n", describe(failure));
    std::fflush(stdout);
  }

  const CheckCommand& command_;
  CheckSummary& summary_;
  Progress& progress_;
  CheckPosition next_;
  std::optional<CandidateStarted> running_;
};

void print_table(const CheckSummary& summary) {
  Table table({{"variant"}, numbers("passed"), numbers("failed")});
  for (const auto& [name, tally] : summary.variants) {
    table.add({name, std::to_string(tally.passed), std::to_string(tally.failed)});
  }
  table.print();
  fmt::print("{}{}: {} passed, {} failed\n", summary.complete ? "" : "stopped before the end of ",
             counted(static_cast<int64_t>(summary.problems), "problem"), summary.passed(),
             summary.failures.size());
}

}  // namespace

Exit CheckCommand::run() const {
  const Shard share = Shard::parse(shard);
  const auto problems =
      problems_of(share_of(sources.empty() ? conformance_set() : read_sources(*this).lines, share));
  if (list) {
    for (const ProblemLine& problem : problems) fmt::print("{}\n", problem.text());
    return Exit::done;
  }

  CheckSummary summary{.problems = problems.size()};
  Progress progress(problems.size(), quiet);
  std::vector<std::unique_ptr<Job>> jobs;
  for (Assignment& assignment : deal(problems, *this, workers.jobs)) {
    jobs.push_back(std::make_unique<CheckJob>(std::move(assignment), *this, summary, progress));
  }
  summary.complete = supervise(jobs, workers, share);
  progress.clear();

  const bool is_clean = summary.complete && summary.failures.empty();
  if (is_clean && !variant.empty() && summary.variants.empty() && share.count == 1) {
    throw InvalidArgument(fmt::format(
        "no variant named '{}' applies to any of these problems; `tilewright explain` lists a "
        "problem's variants",
        variant));
  }
  json ? print_json(summary) : print_table(summary);
  return is_clean ? Exit::done : Exit::failed;
}

}  // namespace tilewright::cli
