// Graphs of launches, against what the same steps give one after another.
#include "core/dispatch/launch_graph.hpp"

#include <tilewright/error.hpp>

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/tensor/element.hpp"
#include "ops/call/request.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {
namespace {

using core::Address;
using core::LaunchGraph;
using core::Place;
using Words = std::vector<uint32_t>;

constexpr int kWords = 256;  // in a cell
constexpr int64_t kCellBytes = int64_t{4} * kWords;

// It reads other workgroups' words, and stores late, so that a missing dependency shows.
const core::KernelText kMix{"mix", R"(KERNEL {
  i32 i = workgroup_id() * WORKGROUP_SIZE + thread_id();
  u32 word = load_u32(A + u64(4 * i)) * 3u + load_u32(B + u64(4 * (255 - i)));
  NO_UNROLL for (i32 round = 0; round < ROUNDS; ++round) word = word * 5u + 1u;
  store_u32(RESULT + u64(4 * i), word);
})",
                            "mix"};
constexpr int kRounds = 500;

Words mix(const Words& a, const Words& b) {
  Words result(kWords);
  for (int i = 0; i < kWords; ++i) {
    result[i] = a[i] * 3 + b[kWords - 1 - i];
    for (int round = 0; round < kRounds; ++round) result[i] = result[i] * 5 + 1;
  }
  return result;
}

core::Launch mix_launch(Place a, Place b, Place result, int workgroups = kWords / 64) {
  core::Launch launch(kMix, core::Binding::generic, false);
  // The addresses lie past the arguments that Vulkan pushes.
  launch.extents("UNUSED", std::vector<int64_t>(32)).extent("ROUNDS", kRounds);
  return launch.grid(workgroups, 64).address("A", a).address("B", b).address("RESULT", result);
}

core::Jit& jit() {
  static auto& jit = *new core::Jit(nullptr);
  return jit;
}

/// Random steps over cells of memory. Cell 0 is the input, and each step has three of its own.
class Circuit {
 public:
  static constexpr int kSteps = 14;

  Circuit(core::Device& device, unsigned seed) : device_(device), operands_(kSteps) {
    const Place a(Place::Memory::operand, 0, 0), b(Place::Memory::operand, 1, 0);
    const Place result(Place::Memory::operand, 2, 0);
    const Place packed(Place::Memory::packed, 0, 0), scratch(Place::Memory::scratch, 0, 0);
    const auto mixes = core::Executable::build(
        jit(), device,
        {.packing = {mix_launch(a, b, packed)},
         .launches = {mix_launch(packed, b, scratch), mix_launch(a, a, result, 0),
                      mix_launch(a, scratch, result)}});
    const auto idles = core::Executable::build(jit(), device, {});

    std::mt19937 random(seed);
    std::vector<int> results;  // the cell that each step stands for
    for (int i = 0; i < kSteps; ++i) {
      LaunchGraph::Step& step = steps_.emplace_back();
      for (int& source : sources_.emplace_back()) {
        const int earlier = static_cast<int>(random() % (i + 2)) - 2;
        if (earlier >= 0) step.dependencies.push_back(earlier);
        source = earlier >= 0 ? results[earlier] : 0;
      }
      const bool is_idle = i % 4 == 3;
      step.executable = is_idle ? idles : mixes;
      step.packs = i % 3 != 0;
      results.push_back(is_idle ? sources_[i][0] : 1 + 3 * i);
    }
  }

  core::Buffer new_memory(uint32_t input) const {
    core::Buffer memory = device_.allocate((1 + 3 * kSteps) * kCellBytes, TW_MEMORY_ZEROED);
    device_.upload(nullptr, memory.address(), input_of(input).data(), kCellBytes);
    device_.synchronize(nullptr);
    return memory;
  }

  LaunchGraph graph_on(const core::Buffer& memory) {
    for (int i = 0; i < kSteps; ++i) steps_[i].memory = memory_of(i, memory);
    return {device_, steps_};
  }

  void rebind(LaunchGraph& graph, const core::Buffer& memory) {
    for (int i = 0; i < kSteps; ++i) graph.rebind(i, memory_of(i, memory));
  }

  bool is_right(core::StreamHandle stream, const core::Buffer& memory, uint32_t input) const {
    std::vector<Words> cells(1 + 3 * kSteps, Words(kWords));
    cells[0] = input_of(input);
    for (int i = 0; i < kSteps; ++i) {
      if (steps_[i].executable->plan().launches.empty()) continue;
      const Words &a = cells[sources_[i][0]], &b = cells[sources_[i][1]];
      if (steps_[i].packs) cells[3 + 3 * i] = mix(a, b);
      cells[2 + 3 * i] = mix(cells[3 + 3 * i], b);
      cells[1 + 3 * i] = mix(a, cells[2 + 3 * i]);
    }
    Words expected;
    for (const Words& cell : cells) expected.insert(expected.end(), cell.begin(), cell.end());
    Words found(expected.size());
    device_.download(stream, found.data(), memory.address(), memory.bytes());
    return found == expected;
  }

 private:
  static Words input_of(uint32_t seed) {
    Words words(kWords);
    std::ranges::generate(words, std::mt19937(seed));
    return words;
  }

  core::CallMemory memory_of(int step, const core::Buffer& memory) {
    const auto cell = [&](int number) { return memory.address() + number * kCellBytes; };
    operands_[step] = {cell(sources_[step][0]), cell(sources_[step][1]), cell(1 + 3 * step)};
    return {
        .operands = operands_[step], .scratch = cell(2 + 3 * step), .packed = cell(3 + 3 * step)};
  }

  core::Device& device_;
  std::vector<LaunchGraph::Step> steps_;
  std::vector<std::array<int, 2>> sources_;
  std::vector<std::array<Address, 3>> operands_;
};

void expect_rebinding_right(core::Device& device, unsigned seed) {
  const core::OwnedStream created = device.create_stream();
  const core::StreamHandle stream = seed % 2 == 0 ? nullptr : created.get();
  Circuit circuit(device, seed);
  const core::Buffer first = circuit.new_memory(1), second = circuit.new_memory(2);
  {
    LaunchGraph graph = circuit.graph_on(first);
    graph.launch(stream);
    circuit.rebind(graph, second);
    graph.launch(stream);
  }
  EXPECT_TRUE(circuit.is_right(stream, first, 1)) << seed;
  EXPECT_TRUE(circuit.is_right(stream, second, 2)) << seed;
}

class Graphs : public DeviceTest {};

TEST_P(Graphs, KeepTheirDependenciesAndTheAddressesThatTheyWereLaunchedWith) {
  for (unsigned seed = 0; seed < 6; ++seed) expect_rebinding_right(core_device(), seed);
}

TEST_P(Graphs, RunInOrderOnAPluginThatHasNone) {
  TwPlugin table = core_device().plugin().table();
  table.struct_size = offsetof(TwPlugin, create_graph);
  const auto& plugin = *new core::Plugin(&table);
  TwDeviceInfo info{.struct_size = sizeof info};
  TwTarget target{.struct_size = sizeof target};
  TwDevice* handle = nullptr;
  plugin.call(&TwPlugin::describe_device, core_device().index(), &info, &target);
  plugin.call(&TwPlugin::open_device, core_device().index(), &handle);
  static std::vector<core::Device*>& kept = *new std::vector<core::Device*>;  // as the JIT expects
  expect_rebinding_right(*kept.emplace_back(new core::Device(plugin, 0, handle, info, target)), 1);
}

TEST_P(Graphs, AreRecordedInStreamOrder) {
  core::Device& device = core_device();
  const core::OwnedStream stream = device.create_stream();
  Circuit circuit(device, 7);
  const core::Buffer input = circuit.new_memory(1), work = circuit.new_memory(2);
  const core::Buffer output = circuit.new_memory(3);
  LaunchGraph graph = circuit.graph_on(work);
  const core::Recording recording = device.record(stream.get(), [&] {
    device.copy(stream.get(), work.address(), input.address(), kCellBytes);
    graph.launch(stream.get());
    device.copy(stream.get(), output.address(), work.address(), work.bytes());
  });
  circuit.rebind(graph, input);
  EXPECT_FALSE(circuit.is_right(stream.get(), output, 1));
  device.replay(stream.get(), recording);
  EXPECT_TRUE(circuit.is_right(stream.get(), output, 1));
}

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  EXPECT_EQ(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...), 0) << name;
}

TEST_P(Graphs, JoinTheApplicationsCapture) {
  if (GetParam() != "cuda") GTEST_SKIP() << "only CUDA has captures";
  core::Device& device = core_device();
  const core::OwnedStream stream = device.create_stream();
  Circuit circuit(device, 8);
  const core::Buffer input = circuit.new_memory(1), work = circuit.new_memory(2);
  const core::Buffer other = circuit.new_memory(3), output = circuit.new_memory(4);
  LaunchGraph graph = circuit.graph_on(work);

  void *context = nullptr, *captured = nullptr, *executable = nullptr;
  call_driver("cuStreamGetCtx", stream.get(), &context);
  call_driver("cuCtxPushCurrent_v2", context);
  call_driver("cuStreamBeginCapture_v2", stream.get(), /*global mode*/ 0);
  device.copy(stream.get(), work.address(), input.address(), kCellBytes);
  graph.launch(stream.get());
  circuit.rebind(graph, other);
  graph.launch(stream.get());
  device.copy(stream.get(), output.address(), work.address(), work.bytes());
  call_driver("cuStreamEndCapture", stream.get(), &captured);
  EXPECT_FALSE(circuit.is_right(stream.get(), other, 3));
  call_driver("cuGraphInstantiateWithFlags", &executable, captured, 0ULL);
  call_driver("cuGraphLaunch", executable, stream.get());
  EXPECT_TRUE(circuit.is_right(stream.get(), output, 1));
  EXPECT_TRUE(circuit.is_right(stream.get(), other, 3));
  call_driver("cuGraphExecDestroy", executable);
  call_driver("cuGraphDestroy", captured);
  call_driver("cuCtxPopCurrent_v2", &context);
}

TEST_P(Graphs, MayBeEmptyButNotOutOfOrder) {
  LaunchGraph(core_device(), {}).launch(nullptr);
  const LaunchGraph::Step step{.executable = core::Executable::build(jit(), core_device(), {}),
                               .dependencies = {0}};
  EXPECT_THROW(LaunchGraph(core_device(), {&step, 1}), Error);
}

/// One call's memory, with the same inputs each time.
struct Call {
  Call(core::Device& device, const core::Problem& problem, const core::Plan& plan) {
    const auto allocate = [&](int64_t bytes) {
      return buffers.emplace_back(device.allocate(bytes, TW_MEMORY_ZEROED)).address();
    };
    for (const core::Operand& operand : problem.operands()) {
      operands.push_back(allocate(operand.span_bytes()));
      std::vector<std::byte> bytes(operand.is_output ? 0 : operand.span_bytes());
      for (size_t i = 0; i < bytes.size(); i += size_of(operand.dtype)) {
        core::write_element(operand.dtype, &bytes[i], static_cast<double>(i % 23) / 8 - 1);
      }
      device.upload(nullptr, operands.back(), bytes.data(), std::ssize(bytes));
    }
    output = buffers.back();
    memory = {operands, allocate(plan.scratch_bytes), allocate(plan.counter_bytes),
              allocate(plan.packed_bytes)};
  }

  std::vector<char> result(core::Device& device) const {
    std::vector<char> bytes(output.bytes());
    device.download(nullptr, bytes.data(), output.address(), output.bytes());
    return bytes;
  }

  std::vector<core::Buffer> buffers;
  std::vector<Address> operands;
  core::Buffer output;
  core::CallMemory memory;
};

TEST_P(Graphs, RebindKernelsWithClustersAndTensorMaps) {
  core::Device& device = core_device();
  if (!device.target().has(TW_FEATURE_CLUSTERS)) GTEST_SKIP() << "the device has neither";
  bool has_clusters = false, has_maps = false;
  for (const char* line : {"softmax input=f32[3,65536] dim=1",
                           "conv2d input=f16[2,64,12,16] weight=f16[64,64,3,3] padding=1"}) {
    const core::Request request = ops::make_request(ProblemLine::parse(line));
    for (const core::Offer& offer : core::offers(request, device.target())) {
      if (offer.configs.empty()) continue;
      const core::Plan plan =
          core::Candidate{offer.variant, offer.configs[0]}.plan(*request.problem, device.target());
      const bool clusters = plan.launches.back().cluster_size() > 1;
      const bool maps = !plan.launches.back().tensor_maps().empty();
      if (!clusters && !maps) continue;
      has_clusters |= clusters;
      has_maps |= maps;

      const auto executable = core::Executable::build(jit(), device, plan);
      const Call plain(device, *request.problem, plan), rebound(device, *request.problem, plan);
      executable->pack(nullptr, plain.memory);
      executable->launch(nullptr, plain.memory);
      const LaunchGraph::Step step{executable, true, plain.memory};
      LaunchGraph graph(device, {&step, 1});
      graph.rebind(0, rebound.memory);
      graph.launch(nullptr);
      EXPECT_TRUE(rebound.result(device) == plain.result(device)) << offer.variant->name();
    }
  }
  EXPECT_TRUE(has_clusters && has_maps);
}

TILEWRIGHT_ON_EACH_BACKEND(Graphs);

}  // namespace
}  // namespace tilewright::test
