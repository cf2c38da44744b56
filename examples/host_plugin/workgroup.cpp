#include "workgroup.hpp"

#include <ucontext.h>

#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace cpu {
namespace {

constexpr size_t kStackBytes = size_t{256} * 1024;

enum class State { ready, at_subgroup_barrier, at_workgroup_barrier, ended };

struct Fiber {
  ucontext_t registers{};
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  State state = State::ended;
  bool has_started = false;
};

struct Scheduler {
  std::mutex mutex;
  std::vector<Fiber> fibers;
  ucontext_t registers{};
  KernelEntry entry = nullptr;
  Context context{};
} scheduler;

void yield(State state) {
  Fiber& fiber = scheduler.fibers[scheduler.context.thread];
  fiber.state = state;
  swapcontext(&fiber.registers, &scheduler.registers);
}

void barrier(bool whole_workgroup) {
  yield(whole_workgroup ? State::at_workgroup_barrier : State::at_subgroup_barrier);
}

/// A fiber goes on from one workgroup to the next, which is cheaper than starting anew.
void fiber_main() {
  while (true) {
    scheduler.entry(&scheduler.context);
    yield(State::ended);
  }
}

void resume(Fiber& fiber) {
  if (!fiber.has_started) {
    getcontext(&fiber.registers);
    fiber.registers.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = kStackBytes};
    makecontext(&fiber.registers, fiber_main, 0);
    fiber.has_started = true;
  }
  scheduler.context.thread = static_cast<int>(&fiber - scheduler.fibers.data());
  swapcontext(&scheduler.registers, &fiber.registers);
}

/// Lets the fibers go that wait at `barrier`, and returns whether there were any.
bool release(std::span<Fiber> fibers, State barrier) {
  bool any = false;
  for (Fiber& fiber : fibers) {
    if (fiber.state != barrier) continue;
    fiber.state = State::ready;
    any = true;
  }
  return any;
}

void run_workgroup(std::span<Fiber> fibers, size_t subgroup_size) {
  release(fibers, State::ended);
  do {
    for (size_t first = 0; first < fibers.size(); first += subgroup_size) {
      const std::span<Fiber> subgroup = fibers.subspan(first, subgroup_size);
      do {
        for (Fiber& fiber : subgroup) {
          if (fiber.state == State::ready) resume(fiber);
        }
      } while (release(subgroup, State::at_subgroup_barrier));
    }
  } while (release(fibers, State::at_workgroup_barrier));
}

}  // namespace

void run_grid(KernelEntry entry, const void* arguments, uint32_t workgroups, int workgroup_size,
              int subgroup_size) {
  const std::lock_guard lock(scheduler.mutex);
  scheduler.fibers.resize(kMaxWorkgroupSize);
  scheduler.entry = entry;
  for (uint32_t workgroup = 0; workgroup < workgroups; ++workgroup) {
    scheduler.context = {arguments, static_cast<int>(workgroup), 0, barrier};
    run_workgroup(std::span(scheduler.fibers).first(workgroup_size), subgroup_size);
  }
}

}  // namespace cpu
