// The commands that the driver is given for a graph of launches.
#include <array>
#include <string_view>

#include "core/dispatch/launch_graph.hpp"
#include "tests/plugins/vulkan/application.hpp"

namespace tilewright::test {
namespace {

/// Counts the calls of one of the driver's functions.
template <class Function>
struct Counted;

template <class... Arguments>
struct Counted<void (*)(Arguments...)> {
  static inline void (*original)(Arguments...) = nullptr;
  static inline int calls = 0;

  static PFN_vkVoidFunction around(PFN_vkVoidFunction function) {
    return interpose(function, original, [](Arguments... arguments) {
      ++calls;
      original(arguments...);
    });
  }
};
using Dispatches = Counted<PFN_vkCmdDispatch>;
using Barriers = Counted<PFN_vkCmdPipelineBarrier>;

PFN_vkVoidFunction find_counted(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction function = find_function(instance, name);
  if (name == std::string_view("vkCmdDispatch")) return Dispatches::around(function);
  return name == std::string_view("vkCmdPipelineBarrier") ? Barriers::around(function) : function;
}

const core::KernelText kAdd{
    "add", "KERNEL { if (thread_id() == 0) store_u32(SUM, load_u32(A) + load_u32(B)); }", "add"};

TEST_P(Vulkan, AGraphIsRecordedOnceButForTheWavesThatMove) {
  Application application;
  if (!application.has_device()) GTEST_SKIP() << "the loader finds no driver by itself";
  core::Device& gpu = *application.adopt(find_counted).internal();
  const auto operand = [](int i) { return core::Place(core::Place::Memory::operand, i, 0); };
  core::Launch add(kAdd, core::Binding::generic, false);
  add.grid(1, 64).address("A", operand(0)).address("B", operand(1)).address("SUM", operand(2));
  static auto& jit = *new core::Jit(nullptr);
  const auto executable = core::Executable::build(jit, gpu, {.launches = {add}});

  // Step i adds two words into word i. Words 7 and 8 are inputs; steps 1 and 2 share a wave.
  constexpr int kSteps = 7, kWaves = 6;
  const int sources[kSteps][2] = {{7, 7}, {0, 0}, {0, 7}, {1, 2}, {3, 7}, {4, 3}, {5, 4}};
  const core::Buffer words = to_device(gpu, {0, 0, 0, 0, 0, 0, 0, 1, 100, 0, 0});
  const auto word = [&](int i) { return words.address() + 4 * i; };
  std::array<core::Address, 3> operands[kSteps];
  std::vector<core::LaunchGraph::Step> steps;
  for (int i = 0; i < kSteps; ++i) {
    operands[i] = {word(sources[i][0]), word(sources[i][1]), word(i)};
    steps.push_back({.executable = executable, .memory = {.operands = operands[i]}});
    for (const int source : sources[i]) {
      if (source < kSteps) steps.back().dependencies.push_back(source);
    }
  }
  core::LaunchGraph graph(gpu, steps);
  const auto move = [&](int step, int which, int to) {
    operands[step][which] = word(to);
    graph.rebind(step, {.operands = operands[step]});
  };
  const auto commands_of_a_launch = [&] {
    Dispatches::calls = Barriers::calls = 0;
    graph.launch(nullptr);
    return std::pair(Dispatches::calls, Barriers::calls);
  };

  EXPECT_EQ(commands_of_a_launch(), std::pair(kSteps, kWaves));
  move(6, 2, 9);
  EXPECT_EQ(commands_of_a_launch(), std::pair(2, 2));
  move(6, 2, 10);
  move(4, 1, 8);
  EXPECT_EQ(commands_of_a_launch(), std::pair(kSteps, kWaves));
  EXPECT_THAT(to_host(gpu, words), testing::ElementsAre(2, 4, 3, 7, 107, 114, 23, 1, 100, 23, 221));
  move(4, 1, 7);
  EXPECT_EQ(commands_of_a_launch(), std::pair(3, 3));
  EXPECT_EQ(to_host(gpu, words)[10], 23);
  for (int i = 0; i < 100; ++i) graph.launch(nullptr);
  EXPECT_EQ(commands_of_a_launch(), std::pair(2, 2));
  EXPECT_EQ(to_host(gpu, words)[10], 23);
}

}  // namespace
}  // namespace tilewright::test
