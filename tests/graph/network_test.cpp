// Networks on a device.
#include <cstdlib>
#include <thread>

#include "tests/graph/counted_new.hpp"
#include "tests/graph/random_graph.hpp"
#include "tests/graph/support.hpp"

namespace tilewright::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class Networks : public OperatorTest {
 protected:
  Network network_of(const Graph& graph, const Runtime& used = runtime()) const {
    return Network(graph, {.device = device(), .runtime = used});
  }

  /// y = 4 * (x + 1) in each of 4 channels, by two branches that meet.
  Graph two_branches() const {
    Graph graph;
    const Value x = graph.input("x", DType::f32, {kFree, 2, 3});
    const Value weight = graph.constant(tensor({2, 2, 1}, {2, 2, 2, 2}));
    const Value bias = graph.constant(tensor({2}, {4, 4}));
    const Operator conv("conv1d allow_tf32=false");
    const Value branch = graph.apply(conv, x, weight, bias);
    graph.output("y", relu(concat({branch, graph.apply(conv, x, weight, bias)}, 1)));
    return graph;
  }
  Tensor filled(int64_t batch, float value) const {
    return tensor({batch, 2, 3}, std::vector(batch * 6, value));
  }
};

TEST_P(Networks, AgreeWithTheirOperatorsOneAtATime) {
  const RunOperator run = [&](const std::string& call, const std::map<std::string, Tensor>& named) {
    const Operator op = make(call + " target=" + device().name());
    std::vector<Tensor> inputs;
    for (const std::string& name : op.input_names()) {
      inputs.push_back(named.contains(name) ? named.at(name) : Tensor());
    }
    return op.call(inputs).at(0);
  };
  const char* wanted = std::getenv("TILEWRIGHT_TEST_GRAPHS");
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) : 4); ++seed) {
    const RandomGraph drawn(seed, 10, 2, run);
    SCOPED_TRACE(drawn.graph.text());
    const std::vector<Tensor> outputs = network_of(drawn.graph).call(drawn.inputs);
    for (size_t i = 0; i < outputs.size(); ++i) expect_close(outputs[i], drawn.outputs[i]);
  }
}

TEST_P(Networks, ServeAnyBatchAndNewTensorsFromSeveralThreads) {
  const Network network = network_of(two_branches());
  const Stream streams[] = {Stream::create(device()), Stream::create(device())};
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const Stream& stream = streams[thread % 2];
      for (int round = 0; round < 10; ++round) {
        const Tensor x = filled(1 + round % 2, static_cast<float>(thread + round));
        EXPECT_THAT(network.call({&x, 1}, stream).at(0).values(stream),
                    Each(4 * (thread + round + 1)));
      }
    });
  }
}

TEST_P(Networks, WriteStridedAndHostOutputsAndRefuseThoseThatDoNotFit) {
  const Network network = network_of(two_branches());
  const Tensor x = filled(1, 1);
  const Tensor memory = tensor({24}, std::vector(24, 0.0F));
  const Tensor strided = memory.as_strided({1, 4, 3}, {24, 2, 8}, 1);
  network.run({&x, 1}, {&strided, 1});
  const std::vector<double> values = memory.values();
  for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], i % 2 * 8) << i;

  const Tensor on_host = Tensor::empty(DType::f32, {1, 4, 3}, Device());
  network.run({&x, 1}, {&on_host, 1});
  EXPECT_THAT(on_host.values(), Each(8));

  const Tensor inside = memory.as_strided({1, 2, 3}, {6, 3, 1}, 4);
  EXPECT_THAT(refusal_of([&] { network.run({&inside, 1}, {&strided, 1}); }), HasSubstr("overlaps"));
  EXPECT_THAT(refusal_of([&] { network.run({&x, 1}, {&memory, 1}); }), HasSubstr("f32[1,4,3]"));
  EXPECT_THAT(refusal_of([&] { network(memory); }), HasSubstr("has to be f32[any,2,3]"));
}

TEST_P(Networks, BorrowTheArenaOfEachCall) {
  Graph graph;
  const Value sums = graph.apply(Operator("cumsum"), graph.input("x", DType::f32, {3}));
  graph.output("y", graph.apply(Operator("cumsum"), sums));
  const Network network = network_of(graph);
  const Tensor x = tensor({3}, {1, 2, 3});
  const Tensor y = tensor({3}, {0, 0, 0});
  for (int call = 0; call < 2; ++call) {
    std::shared_ptr<void> memory;
    network.run({&x, 1}, {&y, 1}, {}, [&](Device home, int64_t bytes) {
      return memory = home.internal()->allocate(bytes).memory();
    });
    EXPECT_THAT(y.values(), ElementsAre(1, 4, 10));
    ASSERT_NE(memory, nullptr);
    EXPECT_THAT(Tensor::view(memory.get(), x.spec(), device()).values(), ElementsAre(1, 3, 6));
  }
}

TEST_P(Networks, ACaptureKeepsWhatItNeedsEvenOfAFirstCall) {
  const Tensor x = filled(1, 1);
  const Tensor y = tensor({1, 4, 3}, std::vector(12, 0.0F));
  const Stream stream = Stream::create(device());
  std::optional<Network> network = network_of(two_branches());
  const core::Recording recording = core_device().record(
      core::handle_of(stream), [&] { network->run({&x, 1}, {&y, 1}, stream); });
  network.reset();
  EXPECT_THAT(y.values(stream), Each(0));
  x.copy_from(filled(1, 2));
  core_device().replay(core::handle_of(stream), recording);
  EXPECT_THAT(y.values(stream), Each(12));
}

TEST_P(Networks, WhatADestroyedCaptureHeldGoesWithTheNetwork) {
  std::weak_ptr<void> arena;
  const Runtime watched({.tuning = TuningMode::off, .allocator = [&](Device home, int64_t bytes) {
                           auto memory = home.internal()->allocate(bytes).memory();
                           arena = memory;
                           return memory;
                         }});
  const Tensor x = filled(1, 1);
  const Tensor y = Tensor::empty(DType::f32, {1, 4, 3}, device());
  const Stream stream = Stream::create(device());
  std::optional<Network> network = network_of(two_branches(), watched);
  core::Recording recording = core_device().record(core::handle_of(stream),
                                                   [&] { network->run({&x, 1}, {&y, 1}, stream); });
  ASSERT_FALSE(arena.expired());
  recording.reset();
  core_device().synchronize(core::handle_of(stream));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // a driver's thread may report it
  network.reset();
  EXPECT_TRUE(arena.expired());
}

TEST_P(Networks, FollowTheBackgroundWorkerAndKeepOneArena) {
  int allocations = 0;
  const Runtime tuning({.tuning = TuningMode::background,
                        .allocator =
                            [&](Device home, int64_t bytes) {
                              ++allocations;
                              return home.internal()->allocate(bytes).memory();
                            },
                        .budget_seconds = 0});
  const Network network = network_of(two_branches(), tuning);
  const Tensor x = filled(1, 1);
  const Tensor y = Tensor::empty(DType::f32, {1, 4, 3}, device());
  for (int round = 0; round < 3; ++round) {
    network.run({&x, 1}, {&y, 1});
    EXPECT_THAT(y.values(), Each(8));
    tuning.wait_for_tuning();
  }
  EXPECT_GT(tuning.statistics().problems_tuned, 0);
  EXPECT_EQ(allocations, 1);
}

TEST_P(Networks, AWarmCallAllocatesNothingEvenOnOtherTensors) {
  const int64_t at_first = heap_allocations();
  const Network network = network_of(two_branches());
  const Stream stream = Stream::create(device());
  const Tensor inputs[] = {filled(1, 1), filled(1, 2)};
  const Tensor y = Tensor::empty(DType::f32, {1, 4, 3}, device());
  const auto allocations_of_a_round = [&] {
    int64_t count = 0;
    for (const Tensor& x : inputs) {
      count -= heap_allocations();
      network.run({&x, 1}, {&y, 1}, stream);
      count += heap_allocations();
      stream.synchronize(device());
    }
    return count;
  };
  for (int round = 0; round < 3; ++round) allocations_of_a_round();
  EXPECT_GT(heap_allocations(), at_first);
  EXPECT_EQ(allocations_of_a_round(), 0);
  EXPECT_THAT(y.values(stream), Each(12));
}

TEST_P(Networks, RunAnOwnKernelOnContiguousTensors) {
  const OwnKernel reverse(
      {.name = "reverse",
       .source = R"(KERNEL {
         idx i = global_thread_id(), count = X_SHAPE(0) * X_SHAPE(1);
         if (i < count) store_element(Y_DTYPE, Y, i, load_element(X_DTYPE, X, count - 1 - i));
       })",
       .inputs = {"x"},
       .outputs = {{"y",
                    [](const ReferenceTensors& tensors, const Dims& at) {
                      const Dims& shape = tensors.tensor("x").shape;
                      return tensors.at("x", {shape[0] - 1 - at[0], shape[1] - 1 - at[1]});
                    }}},
       .grid = [](const KernelCase&) { return KernelDefinition::Grid{1, 64}; }});
  Graph graph;
  const Value x = graph.input("x", DType::f32, {kFree, 3});
  const Value turned = permute(x, {1, 0});
  graph.output("y", graph.call(reverse, {turned}, {{DType::f32, {3, x.size(0)}}}).at(0) + turned);
  EXPECT_THAT(network_of(graph)(tensor({2, 3}, {1, 2, 4, 8, 16, 32})).values(),
              ElementsAre(33, 12, 18, 18, 12, 33));
  EXPECT_THAT(refusal_of([&] { graph.text(); }), HasSubstr("own kernel"));
}

TEST_P(Networks, AnEmptyBatchRunsNothing) {
  EXPECT_EQ(network_of(two_branches())(filled(0, 0)).shape(), (Dims{0, 4, 3}));
}

TILEWRIGHT_ON_EACH_BACKEND(Networks);

}  // namespace
}  // namespace tilewright::test
