// A kernel that faults or hangs takes its process with it, so untried kernels run in workers.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/setup.hpp"
#include "cli/workers/process.hpp"

namespace tilewright::cli {

/// Some of a command's problems, all for one device.
struct Assignment {
  std::string device_name;
  std::vector<ProblemLine> problems;
  std::vector<size_t> numbers;  ///< their places among all the problems
};

/// Deals the problems of each device out to at most `hands` assignments.
std::vector<Assignment> deal(std::span<const ProblemLine> problems, const CommonOptions& options,
                             int hands);

/// Work that can go on in a new worker from where the last one stopped.
class Job {
 public:
  explicit Job(Assignment assignment) : assignment_(std::move(assignment)) {}
  virtual ~Job() = default;

  const Assignment& assignment() const { return assignment_; }

  /// In a worker, on a copy of this object: does what is left.
  virtual void work(Device device, const Send& send) const = 0;
  /// Takes what `work` sends, after a DeviceOpened.
  virtual void receive(const Message& message) = 0;
  /// The worker is lost. Blames and passes over something, so that the next one gets further, and
  /// returns whether any work is left.
  virtual bool recover(const std::string& cause) = 0;

 private:
  Assignment assignment_;
};

/// Returns whether every job came to its end before Ctrl-C, SIGTERM or the time limit. Throws if a
/// worker meets bad input or cannot open its device.
bool supervise(std::span<const std::unique_ptr<Job>> jobs, const WorkerOptions& options,
               const Shard& shard);

}  // namespace tilewright::cli
