#include "tuner/search/task_pool.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace tilewright::tuner {
namespace {

// Compiles must not delay the thread that times, or the application's own.
void lower_thread_priority() {
  constexpr int kNiceness = 5;
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + kNiceness);
}

}  // namespace

TaskPool::~TaskPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void TaskPool::enqueue(std::function<void()> runner, Turn turn) {
  const std::lock_guard lock(mutex_);
  if (threads_.size() < thread_limit_) {
    try {
      threads_.emplace_back(&TaskPool::serve, this);
    } catch (const std::system_error&) {
      thread_limit_ = threads_.size();
    }
  }
  if (threads_.empty()) return;
  queue_.insert(turn == Turn::next ? queue_.begin() : queue_.end(), std::move(runner));
  changed_.notify_one();
}

void TaskPool::serve() {
  lower_thread_priority();
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (closing_) return;
    const std::function<void()> runner = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    runner();
  }
}

int available_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace tilewright::tuner
