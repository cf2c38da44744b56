// The dispatcher, with a plan that copies a word by way of packed memory and scratch.
#include <tilewright/error.hpp>

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "core/dispatch/dispatcher.hpp"
#include "core/dispatch/packed_weights.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::core {
namespace {

using testing::ElementsAre;

const KernelText kCopy{"copy", "KERNEL { if (thread_id() == 0) store_u32(TO, load_u32(FROM)); }",
                       "1"};

// output[0] = weight[0]
class Relay final : public Problem {
 public:
  explicit Relay(std::span<const Tensor* const> tensors) {
    add_input("input", tensors[0]->spec());
    add_input("weight", tensors[1]->spec());
    add_output("output", tensors[2]->spec());
  }
  const Kind& kind() const override { return kind_; }
  void draw_input(const Operand&, InputStyle, uint64_t, std::span<double>) const override {}
  void reference(std::span<const InputValues>, const Operand&, std::span<const int64_t>,
                 std::span<double>) const override {}
  int64_t reference_cost() const override { return 1; }

 private:
  Kind kind_;
};

class RelayOperator final : public Lowering, public Selector {
 public:
  const std::string& identity() const override { return identity_; }
  Request lower(std::span<const Tensor* const> tensors) const override {
    return {.line = "relay " + tensors[0]->spec().text(),
            .problem = std::make_shared<Relay>(tensors),
            .constant_slot = 1};
  }

  Selection select(const Request& request, Device& device, bool capturing, Replace) override {
    ++selections;
    const auto copy = [&](const Place& from, const Place& to) {
      return Launch(kCopy, Binding::specialized, false)
          .grid(1, device.target().subgroup_size)
          .constant("LENGTH", is_specialized ? request.problem->operands()[0].elements() : 0)
          .address("FROM", from)
          .address("TO", to);
    };
    Plan plan;
    const Place packed = plan.add_packed(4);
    const Place scratch = plan.add_scratch(4);
    const std::vector<Operand>& operands = request.problem->operands();
    plan.packing = {copy(operands[1], packed)};
    plan.launches = {copy(packed, scratch), copy(scratch, operands[2])};
    return {Executable::build(jit, device, std::move(plan)), capturing};
  }

  Jit jit{nullptr, /*retained_bytes=*/0};
  bool is_specialized = false;  ///< each length has a kernel of its own
  std::atomic<int> selections = 0;

 private:
  std::string identity_ = "relay";
};

class Dispatch : public test::DeviceTest {
 protected:
  Tensor scalar(float value) const {
    return Tensor::from_values({&value, 1}, DType::f32, {1}, device());
  }
  Tensor of_length(int64_t length) const { return Tensor::empty(DType::f32, {length}, device()); }

  struct Options {
    StreamHandle stream = nullptr;
    Tensor workspace;
    PackedWeights* packed = nullptr;
  };

  void call(Dispatcher& dispatcher, const Tensor& input, const Tensor& weight, const Tensor& output,
            const Options& options) {
    const Tensor* tensors[] = {&input, &weight, &output};
    const Tensor& workspace = options.workspace;
    dispatcher.dispatch({relay, core_device(), tensors, options.stream,
                         address_of(workspace.data()),
                         workspace.defined() ? workspace.spec().span_bytes() : 0, options.packed});
  }

  RelayOperator relay;
};

TEST_P(Dispatch, ForgetsTheProblemUsedLeastLately) {
  Dispatcher dispatcher(relay, {.loaded_problems = 2});
  const Tensor output = scalar(0);
  for (const int length : {1, 2, 1, 3, 1})
    call(dispatcher, of_length(length), scalar(5), output, {});
  EXPECT_EQ(relay.selections, 3);
  call(dispatcher, of_length(2), scalar(6), output, {});
  EXPECT_EQ(relay.selections, 4);
  EXPECT_EQ(relay.jit.compile_count(), 1);
  EXPECT_THAT(output.values(), ElementsAre(6));
}

TEST_P(Dispatch, KeepsLoadedKernelsWithinTheirBytesAndPrefersThoseThatRecur) {
  relay.is_specialized = true;
  const int64_t before = core_device().loaded_kernel_bytes();
  const auto loaded = [&] { return core_device().loaded_kernel_bytes() - before; };
  const Tensor output = scalar(0);
  const auto call_each = [&](Dispatcher& dispatcher, int first, int last) {
    for (int length = first; length <= last; ++length) {
      call(dispatcher, of_length(length), scalar(static_cast<float>(length)), output, {});
      EXPECT_THAT(output.values(), ElementsAre(length));
    }
  };
  Dispatcher unlimited(relay, {});
  call_each(unlimited, 1, 1);
  const int64_t one = loaded();
  ASSERT_GT(one, 0);

  Dispatcher dispatcher(relay, {.loaded_kernel_bytes = 40 * one});
  call_each(dispatcher, 2, 9);
  EXPECT_LE(loaded(), 4 * one);  // two of them, in a sixteenth of the limit
  call_each(dispatcher, 2, 9);
  const int selections = relay.selections;
  call_each(dispatcher, 2, 9);
  EXPECT_EQ(relay.selections, selections);

  Dispatcher tight(relay, {.loaded_kernel_bytes = 3 * one});
  const int64_t others = loaded();
  for (int round = 0; round < 2; ++round) call_each(tight, 10, 15);
  EXPECT_LE(loaded() - others, 3 * one);
}

TEST_P(Dispatch, StreamsHaveScratchOfTheirOwnAndThreadsOnOneTakeTurns) {
  std::atomic<int> allocations = 0;
  const Allocator counting = [&](tilewright::Device home, int64_t bytes) {
    ++allocations;
    return home.internal()->allocate(bytes).memory();
  };
  Dispatcher dispatcher(relay, {.allocator = counting});
  const Stream streams[] = {Stream::create(device()), Stream::create(device())};
  const Tensor input = of_length(1);
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const Tensor weight = scalar(static_cast<float>(thread));
      const Tensor output = scalar(-1);
      for (int round = 0; round < 20; ++round) {
        call(dispatcher, input, weight, output, {.stream = handle_of(streams[thread % 2])});
        EXPECT_THAT(output.values(streams[thread % 2]), ElementsAre(thread));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(allocations, 2);
  EXPECT_EQ(relay.selections, 1);
}

TEST_P(Dispatch, ConstantWeightsArePackedOnce) {
  Dispatcher dispatcher(relay, {});
  PackedWeights packed;
  const Tensor input = of_length(1);
  const Tensor weight = scalar(1);
  const Tensor output = scalar(0);
  call(dispatcher, input, weight, output, {.packed = &packed});
  weight.copy_from(scalar(2));
  call(dispatcher, input, weight, output, {.packed = &packed});
  EXPECT_THAT(output.values(), ElementsAre(1));
  call(dispatcher, input, weight, output, {});
  EXPECT_THAT(output.values(), ElementsAre(2));
}

TEST_P(Dispatch, RefusesOverlapsAndASmallWorkspace) {
  Dispatcher dispatcher(relay, {});
  const Tensor input = of_length(128);
  const Tensor output = scalar(0);
  EXPECT_THROW(call(dispatcher, input, scalar(1), input.as_strided({1}, {1}, 127), {}),
               InvalidArgument);
  EXPECT_THROW(call(dispatcher, input, scalar(1), output, {.workspace = input}), InvalidArgument);
  EXPECT_THROW(call(dispatcher, input, scalar(1), output, {.workspace = of_length(127)}),
               InvalidArgument);
  EXPECT_THAT(output.values(), ElementsAre(0));
  call(dispatcher, input, scalar(1), output, {.workspace = of_length(128)});
  EXPECT_THAT(output.values(), ElementsAre(1));
}

TEST_P(Dispatch, ACaptureOutlivesTheDispatcherAndItsChoiceIsMadeAgain) {
  const Stream stream = Stream::create(device());
  const Tensor input = of_length(1);
  const Tensor weight = scalar(1);
  const Tensor output = scalar(0);
  Recording recording;
  {
    Dispatcher dispatcher(relay, {});
    const auto once = [&] {
      call(dispatcher, input, weight, output, {.stream = handle_of(stream)});
    };
    recording = core_device().record(handle_of(stream), once);
    EXPECT_THAT(output.values(stream), ElementsAre(0));
    once();
    stream.synchronize(device());
    EXPECT_EQ(relay.selections, 2);
  }
  weight.copy_from(scalar(3));
  core_device().replay(handle_of(stream), recording);
  EXPECT_THAT(output.values(stream), ElementsAre(3));
}

TILEWRIGHT_ON_EACH_BACKEND(Dispatch);

}  // namespace
}  // namespace tilewright::core
