// Fork, exit and Ctrl-C. Drivers and compilers have threads, which a forked child lacks, and static
// objects, which `exit` destroys under any thread that is still inside them.
#pragma once

#include <chrono>

namespace tilewright::core {

/// Whether this process was forked from one that had already called a backend. Such a child must
/// not touch what it has inherited, not even to free it.
bool is_forked_child();
/// Throws Error in such a child.
void refuse_forked_child();

/// Held around every call into a backend. `exit` waits for the calls under way on other threads,
/// and holds back their later ones. Throws Error in a forked child.
class BackendCall {
 public:
  BackendCall();
  ~BackendCall();
  BackendCall(const BackendCall&) = delete;
  BackendCall& operator=(const BackendCall&) = delete;
};

/// Has `exit` call `stop_workers` first, while other threads can still call backends.
void set_exit_hook(void (*stop_workers)());
/// Makes an `exit` on another thread than the main one wait too. To be called once the libraries
/// that it has to precede are loaded, since exit handlers run in reverse order.
void add_exit_handler();

/// Runs the application's interrupt check, which may throw. For threads that wait or tune.
void check_for_interrupt();
inline constexpr std::chrono::milliseconds kInterruptInterval(100);

}  // namespace tilewright::core
