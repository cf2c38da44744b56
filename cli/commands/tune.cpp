#include <tilewright/error.hpp>
#include <tilewright/files.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/output/html_report.hpp"
#include "cli/output/json.hpp"
#include "cli/output/network_report.hpp"
#include "cli/output/progress.hpp"
#include "cli/output/text.hpp"
#include "cli/workers/supervisor.hpp"

namespace tilewright::cli {
namespace {

/// By the problem's place in the workload.
using Results = std::map<size_t, ProblemResult>;

/// How many of the networks' steps have each line.
using StepCounts = std::map<std::string, size_t>;

class TuneJob final : public Job {
 public:
  TuneJob(Assignment assignment, const TuneCommand& command, const Settings& settings,
          const StepCounts& steps, Results& results, Progress& progress)
      : Job(std::move(assignment)),
        command_(command),
        settings_(settings),
        steps_(steps),
        results_(results),
        progress_(progress) {}

  void work(Device device, const Send& send) const override {
    // The library counts from the first problem that it is given.
    const size_t first = next_;
    TuneOptions options{.budget_seconds = command_.budget_seconds,
                        .exhaustive = command_.exhaustive,
                        .retune = command_.retune};
    for (DroppedCandidate candidate : dropped_) {
      if (candidate.problem < first) continue;
      candidate.problem -= first;
      options.dropped.push_back(candidate);
    }
    for (size_t i = first; i < assignment().problems.size(); ++i) {
      const auto found = steps_.find(assignment().problems[i].text());
      if (found == steps_.end()) continue;
      options.network_steps.insert(options.network_steps.end(), found->second, i - first);
    }
    options.on_start = [&](size_t problem, const CandidateName& name) {
      send(CandidateStarted{{first + problem}, name});
    };
    options.on_progress = [&](TuneProgress progress) {
      progress.problem += first;
      send(progress);
    };
    options.on_result = [&](size_t problem, const ProblemReport& report) {
      send(ProblemTuned{first + problem, report});
    };
    tune(Runtime(settings_), device, std::span(assignment().problems).subspan(first), options);
  }

  void receive(const Message& message) override {
    if (const auto* opened = std::get_if<DeviceOpened>(&message)) {
      device_ = opened->device;
    } else if (const auto* started = std::get_if<CandidateStarted>(&message)) {
      running_ = *started;
    } else if (const auto* step = std::get_if<TuneProgress>(&message)) {
      progress_.show(
          title_of(assignment().problems[step->problem]),
          static_cast<double>(step->candidates_done) / std::max<size_t>(step->candidates, 1));
    } else if (const auto* tuned = std::get_if<ProblemTuned>(&message)) {
      finish(tuned->problem, tuned->report);
    }
  }

  bool recover(const std::string& cause) override {
    if (const auto blamed = std::exchange(running_, std::nullopt)) {
      dropped_.push_back({blamed->position.problem, blamed->name, cause});
      progress_.note(fmt::format("dropped {} on '{}': {}", blamed->name.text(),
                                 assignment().problems[blamed->position.problem].text(), cause));
    } else if (next_ < assignment().problems.size()) {
      finish(next_, {.error = cause});
    }
    return next_ < assignment().problems.size();
  }

 private:
  void finish(size_t problem, const ProblemReport& report) {
    results_.insert(
        {assignment().numbers[problem], {assignment().problems[problem], device_, report}});
    report.origin == Origin::tuned ? progress_.finish_step() : progress_.skip_step();
    next_ = problem + 1;
    running_.reset();
  }

  const TuneCommand& command_;
  const Settings& settings_;
  const StepCounts& steps_;
  Results& results_;
  Progress& progress_;
  DeviceDescription device_;
  size_t next_ = 0;
  std::optional<CandidateStarted> running_;
  std::vector<DroppedCandidate> dropped_;
};

std::vector<ProblemResult> tune_in_workers(const TuneCommand& command, const Settings& settings,
                                           const Shard& shard,
                                           std::span<const ProblemLine> problems,
                                           std::span<const NetworkCase> networks) {
  StepCounts steps;
  for (const NetworkCase& network : networks) {
    for (const NetworkPlan::Step& step : network.plan.steps_to_tune()) {
      if (step.problem) ++steps[step.problem->text()];
    }
  }
  Results results;
  Progress progress(problems.size(), command.quiet);
  std::vector<std::unique_ptr<Job>> jobs;
  for (Assignment& assignment : deal(problems, command, 1)) {
    jobs.push_back(std::make_unique<TuneJob>(std::move(assignment), command, settings, steps,
                                             results, progress));
  }
  supervise(jobs, command.workers, shard);

  std::vector<ProblemResult> in_order;
  in_order.reserve(results.size());
  for (auto& [number, result] : results) in_order.push_back(std::move(result));
  return in_order;
}

void cover_ranges(const TuneCommand& command, const Settings& settings, const Shard& shard,
                  std::vector<WorkloadLine> lines, std::span<const NetworkRange> networks) {
  std::erase_if(lines, [](const WorkloadLine& line) { return !line.is_range(); });
  if (lines.empty() && networks.empty()) return;
  const Runtime runtime(settings);
  Progress progress(lines.size() + networks.size(), command.quiet);
  for (const WorkloadLine& line : lines) {
    progress.show("covering the range of " + line.place());
    const Device device = open_device(device_name_for(line.problems().front(), command), shard);
    cover_range(runtime, device, line.members());
    progress.finish_step();
  }
  for (const NetworkRange& range : networks) {
    progress.show("covering the range of " + range.path);
    cover_range(runtime, open_device(command.device, shard), range.members());
    progress.finish_step();
  }
}

void print_table(std::span<const ProblemResult> results) {
  Table table(
      {{"problem"}, {"winner"}, numbers("best guess µs"), numbers("tuned µs"), numbers("gain")});
  for (const ProblemResult& result : results) {
    table.add({result.title(), result.kernel(), microseconds(result.report.best_guess_seconds),
               microseconds(result.report.seconds), ratio(result.gain_over_best_guess())});
  }
  table.print();
  if (!results.empty()) fmt::print("\n{}\n", summary_of(results));
}

}  // namespace

Exit TuneCommand::run() const {
  const Shard share = Shard::parse(shard);
  const Sources given = read_sources(*this);
  const auto workload = share_of(given.lines, share);
  const auto problems = problems_of(workload);
  const Settings settings = settings_to_fill(*this, share);
  const std::string report_path = share.own_path(report);
  if (!report.empty()) {
    // A new cache is worth filling even if the report then cannot be written.
    Settings present = settings;
    if (access(settings.cache_path.c_str(), F_OK) != 0) present.cache_path.clear();
    require_own_output("--report", report_path, sources, present);
  }

  const auto results = tune_in_workers(*this, settings, share, problems, given.networks);
  const bool complete = results.size() == problems.size();
  json ? print_json(results, complete) : print_table(results);
  std::fflush(stdout);
  if (!complete) {
    fmt::print(stderr, "Stopped after {} of {}. The same command goes on from there.\n",
               results.size(), counted(std::ssize(problems), "problem"));
    return Exit::failed;
  }

  cover_ranges(*this, settings, share, workload, given.network_ranges);
  if (is_same_file(report_path, settings.cache_path)) {
    throw Error(
        fmt::format("the winners are stored, but --report {} would overwrite their cache; "
                    "name another file",
                    report_path));
  }
  if (!report.empty())
    write_html_report(report_path, results,
                      network_results(given.networks, results, Runtime(settings)));
  return report_failures(results) ? Exit::failed : Exit::done;
}

}  // namespace tilewright::cli
