#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tilewright::tuner {

/// Work that is done once: by a pool's thread, or else by whoever first needs its result.
template <class Result>
class Task {
 public:
  Task() = default;
  explicit Task(std::function<Result()> work) : state_(std::make_shared<State>(std::move(work))) {}

  /// Rethrows what the work threw.
  decltype(auto) get() const {
    state_->run_if_unclaimed();
    return state_->result.get();
  }
  /// Whether the work is done, or gets done by another thread within `patience`.
  bool is_done(std::chrono::milliseconds patience = {}) const {
    return state_->result.wait_for(patience) == std::future_status::ready;
  }
  /// Does the work, unless it has been begun or nobody holds the task any more.
  std::function<void()> runner() const {
    return [weak = std::weak_ptr(state_)] {
      if (const auto state = weak.lock()) state->run_if_unclaimed();
    };
  }

 private:
  struct State {
    explicit State(std::function<Result()> work) : task(std::move(work)) {}
    void run_if_unclaimed() {
      if (!claimed.exchange(true)) task();
    }

    std::atomic<bool> claimed = false;
    std::packaged_task<Result()> task;
    std::shared_future<Result> result = task.get_future();
  };

  std::shared_ptr<State> state_;
};

/// Runs tasks in the order given. With no threads, each waits until its result is needed.
class TaskPool {
 public:
  explicit TaskPool(int threads) : thread_limit_(threads) {}
  /// Waits for the tasks that have begun, and leaves the others.
  ~TaskPool();

  enum class Turn { last, next };

  template <class Work>
  auto submit(Work work, Turn turn = Turn::last) {
    Task<decltype(work())> task(std::move(work));
    enqueue(task.runner(), turn);
    return task;
  }
  int threads() const { return static_cast<int>(thread_limit_); }

 private:
  void enqueue(std::function<void()> runner, Turn turn);
  void serve();

  std::atomic<size_t> thread_limit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::vector<std::thread> threads_;
  bool closing_ = false;
};

/// The cores that this process may run on.
int available_cores();

}  // namespace tilewright::tuner
