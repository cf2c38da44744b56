#include "core/base/process.hpp"

#include <tilewright/error.hpp>
#include <tilewright/runtime.hpp>

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace tilewright {
namespace {

std::atomic<InterruptCheck> interrupt_check = nullptr;

}  // namespace

void set_interrupt_check(InterruptCheck check) { interrupt_check = check; }

namespace core {
namespace {

using Clock = std::chrono::steady_clock;

/// Longer than a compile, but a kernel that hangs must not keep the process alive.
constexpr auto kLongestWaitAtExit = std::chrono::seconds(30);
/// A process that still lives after this long is waiting for the thread, as in a static object's
/// destructor, so the thread goes on.
constexpr auto kLongestHoldBack = std::chrono::seconds(10);

std::atomic<bool> has_called_backend = false;
std::atomic<bool> is_forked = false;
std::atomic<int> calls_under_way = 0;
std::atomic<void (*)()> exit_hook = nullptr;
std::atomic<Clock::time_point> held_back_until = Clock::time_point();
thread_local bool is_exiting_thread = false;

bool is_exiting() { return held_back_until.load() != Clock::time_point(); }

void begin_exit() {
  if (is_forked || is_exiting()) return;
  is_exiting_thread = true;
  if (const auto stop_workers = exit_hook.load()) stop_workers();
  const Clock::time_point deadline = Clock::now() + kLongestWaitAtExit;
  held_back_until = deadline + kLongestHoldBack;
  while (calls_under_way > 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  held_back_until = Clock::now() + kLongestHoldBack;
}

void hold_back() {
  while (Clock::now() < held_back_until.load()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

// `exit` destroys its caller's thread-local objects before any static one, however late a library
// has made that.
void watch_main_thread() {
  struct Guard {
    ~Guard() { begin_exit(); }
  };
  if (gettid() == getpid()) {
    thread_local const Guard guard;
  }
}

[[maybe_unused]] const bool kIsWatching = [] {
  watch_main_thread();
  return pthread_atfork(nullptr, nullptr, [] { is_forked = has_called_backend.load(); }) == 0;
}();

}  // namespace

bool is_forked_child() { return is_forked.load(std::memory_order_relaxed); }

void refuse_forked_child() {
  if (!is_forked_child()) return;
  throw Error(
      "this process was made by fork() after its parent had used a device, and drivers do not "
      "survive a fork. Fork before the first call, or start a new program: in Python, use the "
      "'spawn' or 'forkserver' start method");
}

BackendCall::BackendCall() {
  refuse_forked_child();
  if (!has_called_backend.load(std::memory_order_relaxed)) has_called_backend = true;
  ++calls_under_way;
  if (is_exiting() && !is_exiting_thread) {
    --calls_under_way;
    hold_back();
    ++calls_under_way;
  }
}

BackendCall::~BackendCall() { --calls_under_way; }

void set_exit_hook(void (*stop_workers)()) { exit_hook = stop_workers; }

void add_exit_handler() { std::atexit(begin_exit); }

void check_for_interrupt() {
  if (const InterruptCheck check = interrupt_check.load()) check();
}

}  // namespace core
}  // namespace tilewright
