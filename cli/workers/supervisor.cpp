#include "cli/workers/supervisor.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <list>
#include <map>
#include <optional>

#include "cli/output/progress.hpp"

namespace tilewright::cli {
namespace {

constexpr double kGpuTimeoutSeconds = 60;
constexpr double kCpuTimeoutSeconds = 900;
constexpr int kPollMilliseconds = 100;

volatile std::sig_atomic_t interrupted = 0;

/// While it lives, SIGINT and SIGTERM set `interrupted`.
class InterruptTrap {
 public:
  InterruptTrap() : interrupt_(std::signal(SIGINT, note)), terminate_(std::signal(SIGTERM, note)) {}
  ~InterruptTrap() {
    std::signal(SIGINT, interrupt_);
    std::signal(SIGTERM, terminate_);
  }
  InterruptTrap(const InterruptTrap&) = delete;
  InterruptTrap& operator=(const InterruptTrap&) = delete;

 private:
  static void note(int /*signal*/) { interrupted = 1; }

  sighandler_t interrupt_;
  sighandler_t terminate_;
};

void open_and_work(const Job& job, const Shard& shard, const Send& send) {
  const Device device = open_device(job.assignment().device_name, shard);
  send(DeviceOpened{device.description()});
  job.work(device, send);
}

/// One process's go at a job.
class Attempt {
 public:
  enum class State { running, finished, to_be_repeated };

  Attempt(Job& job, const WorkerOptions& options, const Shard& shard)
      : job_(job),
        options_(options),
        process_([&](const Send& send) { open_and_work(job, shard, send); }) {}

  Job& job() const { return job_; }
  int descriptor() const { return process_.descriptor(); }

  State advance() {
    for (const Message& message : process_.receive()) take(message);
    if (ending_ && !ending_->error.empty()) return lose(ending_->error);
    const bool is_silent = now() - heard_at_ > timeout_seconds();
    if (!process_.has_hung_up() && !is_silent) return State::running;
    if (ending_) return State::finished;
    if (is_silent) return lose(fmt::format("it hung: no answer in {:g} s", timeout_seconds()));
    return lose(fmt::format("its process died: {}", process_.end()));
  }

 private:
  void take(const Message& message) {
    heard_at_ = now();
    if (const auto* opened = std::get_if<DeviceOpened>(&message)) device_ = opened->device;
    if (const auto* ending = std::get_if<WorkEnded>(&message)) {
      if (ending->bad_input) throw InvalidArgument(ending->error);
      ending_ = *ending;
    } else {
      job_.receive(message);
    }
  }

  double timeout_seconds() const {
    if (!device_) return kCpuTimeoutSeconds;
    return options_.timeout_seconds.value_or(device_->is_gpu ? kGpuTimeoutSeconds
                                                             : kCpuTimeoutSeconds);
  }

  State lose(const std::string& cause) {
    if (!device_) throw Error(fmt::format("cannot open the device: {}", cause));
    return job_.recover(cause) ? State::to_be_repeated : State::finished;
  }

  Job& job_;
  const WorkerOptions& options_;
  Process process_;
  double heard_at_ = now();
  std::optional<DeviceDescription> device_;
  std::optional<WorkEnded> ending_;
};

void wait_for_any(const std::list<Attempt>& attempts) {
  std::vector<pollfd> pipes;
  pipes.reserve(attempts.size());
  for (const Attempt& attempt : attempts) pipes.push_back({attempt.descriptor(), POLLIN, 0});
  poll(pipes.data(), pipes.size(), kPollMilliseconds);
}

}  // namespace

std::vector<Assignment> deal(std::span<const ProblemLine> problems, const CommonOptions& options,
                             int hands) {
  std::map<std::string, std::vector<size_t>> numbers_by_device;
  for (size_t i = 0; i < problems.size(); ++i) {
    numbers_by_device[device_name_for(problems[i], options)].push_back(i);
  }
  std::vector<Assignment> assignments;
  for (const auto& [device_name, numbers] : numbers_by_device) {
    for (size_t hand = 0; hand < std::min<size_t>(hands, numbers.size()); ++hand) {
      Assignment& assignment = assignments.emplace_back();
      assignment.device_name = device_name;
      for (size_t i = hand; i < numbers.size(); i += hands) {
        assignment.problems.push_back(problems[numbers[i]]);
        assignment.numbers.push_back(numbers[i]);
      }
    }
  }
  return assignments;
}

bool supervise(std::span<const std::unique_ptr<Job>> jobs, const WorkerOptions& options,
               const Shard& shard) {
  if (options.in_process) {
    for (const auto& job : jobs) {
      open_and_work(*job, shard, [&](const Message& message) { job->receive(message); });
    }
    return true;
  }

  const InterruptTrap trap;
  const double started_at = now();
  std::list<Job*> waiting;
  for (const auto& job : jobs) waiting.push_back(job.get());
  std::list<Attempt> attempts;
  while (!waiting.empty() || !attempts.empty()) {
    const auto& limit = options.time_limit_seconds;
    if (interrupted != 0 || (limit && now() - started_at > *limit)) return false;
    for (; !waiting.empty() && std::ssize(attempts) < options.jobs; waiting.pop_front()) {
      attempts.emplace_back(*waiting.front(), options, shard);
    }
    wait_for_any(attempts);
    for (auto attempt = attempts.begin(); attempt != attempts.end();) {
      const Attempt::State state = attempt->advance();
      if (state == Attempt::State::to_be_repeated) waiting.push_front(&attempt->job());
      attempt = state == Attempt::State::running ? std::next(attempt) : attempts.erase(attempt);
    }
  }
  return true;
}

}  // namespace tilewright::cli
