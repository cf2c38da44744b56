#include "tuner/background.hpp"

#include <chrono>
#include <set>
#include <utility>

#include "core/base/process.hpp"

namespace tilewright::tuner {
namespace {

constexpr size_t kMostChores = 1024;
constexpr auto kLongestWaitAtExit = std::chrono::seconds(5);

struct Workers {
  std::mutex mutex;
  std::set<Background*> all;
};

Workers& workers() {
  static auto& workers = *new Workers;
  return workers;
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
  stop();
}

void Background::add(Chore chore) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  if (!thread_.joinable()) {
    thread_ = std::thread(&Background::serve, this);
    core::set_exit_hook(stop_all);
  }
  if (chores_.size() == kMostChores) chores_.pop_front();
  chores_.push_back(std::move(chore));
  changed_.notify_all();
}

void Background::pause() {
  {
    const std::lock_guard lock(mutex_);
    paused_ = true;
    changed_.notify_all();
  }
  wait_until([this] { return !busy_ || !paused_; });
}

void Background::resume() {
  const std::lock_guard lock(mutex_);
  paused_ = false;
  changed_.notify_all();
}

void Background::wait() {
  wait_until([this] { return !busy_ && (chores_.empty() || paused_ || stopping_); });
}

void Background::wait_until(const std::function<bool()>& is_done) {
  for (;; core::check_for_interrupt()) {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, core::kInterruptInterval, is_done)) return;
  }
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
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  std::thread worker = std::move(thread_);
  lock.unlock();
  if (worker.joinable()) worker.join();
}

void Background::stop_all() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  const std::lock_guard all_lock(workers().mutex);
  for (Background* worker : workers().all) {
    std::unique_lock lock(worker->mutex_);
    if (std::exchange(worker->stopping_, true) || !worker->thread_.joinable()) continue;
    worker->changed_.notify_all();
    if (!worker->changed_.wait_until(lock, deadline, [worker] { return !worker->busy_; })) continue;
    lock.unlock();
    worker->stop();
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
