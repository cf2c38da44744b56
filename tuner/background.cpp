#include "tuner/background.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <set>
#include <utility>

namespace tilewright::tuner {
namespace {

constexpr size_t kMostChores = 1024;
constexpr auto kPatienceAtExit = std::chrono::seconds(5);

struct Workers {
  std::mutex mutex;
  std::set<Background*> all;
};

Workers& workers() {
  static auto& workers = *new Workers;
  return workers;
}

// `exit` destroys its caller's thread-local objects before any static one, however late a library
// has made that. An exit handler is only the second best, for when another thread exits.
void stop_all_when_main_thread_exits() {
  struct Guard {
    ~Guard() { Background::stop_all(); }
  };
  if (gettid() == getpid()) {
    thread_local const Guard guard;
  }
}

}  // namespace

Background::Background() {
  const std::lock_guard lock(workers().mutex);
  workers().all.insert(this);
}

Background::~Background() {
  {
    const std::lock_guard lock(workers().mutex);
    workers().all.erase(this);
  }
  if (!thread_.joinable()) return;
  stop();
  thread_.join();
}

void Background::add(Chore chore) {
  stop_all_when_main_thread_exits();
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  if (!thread_.joinable()) {
    thread_ = std::thread(&Background::serve, this);
    process_ = getpid();
    std::atexit(stop_all);
  }
  if (chores_.size() == kMostChores) chores_.pop_front();
  chores_.push_back(std::move(chore));
  changed_.notify_all();
}

void Background::pause() {
  std::unique_lock lock(mutex_);
  paused_ = true;
  changed_.notify_all();
  changed_.wait(lock, [this] { return !busy_ || !paused_; });
}

void Background::resume() {
  const std::lock_guard lock(mutex_);
  paused_ = false;
  changed_.notify_all();
}

void Background::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !busy_ && (chores_.empty() || paused_ || stopping_); });
}

bool Background::interrupted() {
  const std::lock_guard lock(mutex_);
  return paused_ || stopping_;
}

void Background::rest(double seconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                    [this] { return paused_ || stopping_; });
}

void Background::stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void Background::stop_all() {
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  const std::lock_guard all_lock(workers().mutex);
  for (Background* worker : workers().all) {
    if (worker->process_ != getpid()) continue;
    std::unique_lock lock(worker->mutex_);
    if (std::exchange(worker->stopping_, true)) continue;
    worker->changed_.notify_all();
    if (!worker->changed_.wait_until(lock, deadline, [worker] { return !worker->busy_; })) continue;
    lock.unlock();
    worker->thread_.join();
  }
}

void Background::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopping_ || (!paused_ && !chores_.empty()); });
    if (stopping_) return;
    Chore chore = std::move(chores_.front());
    chores_.pop_front();
    busy_ = true;
    lock.unlock();
    if (chore()) chore = nullptr;
    lock.lock();
    if (chore) chores_.push_front(std::move(chore));
    busy_ = false;
    changed_.notify_all();
  }
}

}  // namespace tilewright::tuner
