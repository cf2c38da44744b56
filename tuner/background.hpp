#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace tilewright::tuner {

/// One thread that does chores in order. It starts with the first, and stops before the process's
/// exit handlers take the compilers and drivers away.
class Background {
 public:
  /// Polls `interrupted`, and returns false if it has stopped short for that: it is then done
  /// again.
  using Chore = std::function<bool()>;

  Background();
  ~Background();

  /// Of too many waiting chores, the oldest is dropped.
  void add(Chore chore);
  /// Interrupts the chore under way, waits for it, and does no more.
  void stop();
  /// Returns when no chore is under way.
  void pause();
  void resume();
  /// Returns when there is none left, or it is paused.
  void wait();

  /// For chores.
  bool interrupted();
  /// Sleeps, but not through an interruption.
  void rest(double seconds);

  /// Stops the workers of the whole process, and waits a few seconds at most.
  static void stop_all();

 private:
  void serve();
  /// Checks for interrupts meanwhile.
  void wait_until(const std::function<bool()>& is_done);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Chore> chores_;
  bool busy_ = false;
  bool paused_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tilewright::tuner
