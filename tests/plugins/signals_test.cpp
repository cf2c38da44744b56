// A vendor's compiler must leave the application's signal handlers alone.
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "core/device/registry.hpp"

namespace tilewright {
namespace {

auto interrupt_handler() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  return action.sa_handler;
}

TEST(Signals, ACudaCompileLeavesCtrlCToTheApplication) {
  const core::Plugin* cuda = core::find_plugin("cuda");
  if (cuda == nullptr || !cuda->compiler_version()) GTEST_SKIP() << "NVRTC is not installed";
  const auto before = interrupt_handler();
  std::atomic<bool> was_replaced = false;
  {
    const std::jthread watcher([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) was_replaced = was_replaced || interrupt_handler() != before;
    });
    EXPECT_FALSE(
        cuda->compile({.struct_size = sizeof(TwSource),
                       .target = "sm_80",
                       .name = "empty",
                       .definitions = "#define KERNEL_NAME empty\n#define WORKGROUP_SIZE 32\n"
                                      "#define SUBGROUP_SIZE 32\n#define ARGUMENT_BYTES 8\n"
                                      "#define RESIDENT_WORKGROUPS 0\n#define CLUSTER_SIZE 1\n",
                       .text = "KERNEL {}"})
            .empty());
  }
  EXPECT_FALSE(was_replaced);
}

}  // namespace
}  // namespace tilewright
