// The plugin's calls into the HIP runtime, against a stand-in for it.
#include <tilewright/error.hpp>
#include <tilewright/operator.hpp>

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <array>
#include <cstring>

#include "core/device/registry.hpp"
#include "tests/plugins/rocm/stand_in/hip.hpp"

namespace tilewright {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Set before any test runs, since the plugin opens its library once.
const bool uses_stand_in = [] {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&stand_in::state), &library);
  return setenv("TILEWRIGHT_HIP_LIBRARY", library.dli_fname, 1) == 0;
}();

class HipRuntime : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(uses_stand_in);
    hip.calls.clear();
    hip.launches.clear();
    live_before_ = hip.live_objects;
  }

  // Whatever happens, the application finds its thread as it left it.
  void TearDown() override {
    EXPECT_EQ(hip.device, 0);
    EXPECT_EQ(hip.capture_mode, 0);
    EXPECT_EQ(hip.last_error, 0);
    EXPECT_TRUE(hip.failures.empty());
  }

  int new_objects() const { return hip.live_objects - live_before_; }

  static core::Kernel load(core::Device& device, const char* name = "probe") {
    return device.load({sizeof(TwBinary), name, "\177ELF", 4, 1024, 8, 0, 1});
  }

  static void launch(core::Device& device, core::StreamHandle stream, const core::Kernel& kernel,
                     uint32_t workgroups, uint64_t argument = 0) {
    device.launch(stream, {sizeof(TwLaunch), kernel.get(), &argument, workgroups});
  }

  std::array<uint8_t, 4> contents(const core::Buffer& buffer) {
    std::array<uint8_t, 4> bytes{};
    cdna.download(nullptr, bytes.data(), buffer.address(), 4);
    return bytes;
  }

  stand_in::State& hip = stand_in::state();
  core::Device& cdna = core::find_device("rocm:0");
  core::Device& unknown = core::find_device("rocm:1");

 private:
  int live_before_ = 0;
};

TEST_F(HipRuntime, DescribesDevices) {
  EXPECT_EQ(cdna.description().model, "Stand-in MI300X");
  EXPECT_EQ(cdna.description().driver, "HIP 6.3");
  EXPECT_EQ(cdna.description().memory_bytes, int64_t{192} << 30);
  EXPECT_EQ(cdna.target().name, "gfx942");
  EXPECT_EQ(cdna.target().compute_units, 228);
  EXPECT_EQ(cdna.target().subgroup_size, 64);
  EXPECT_EQ(cdna.target().cache_bytes, 4 << 20);
  EXPECT_TRUE(cdna.target().matrix_shape(DType::bf16));
  EXPECT_EQ(cdna.available_memory(), 1000);

  EXPECT_EQ(unknown.target().name, "gfx1399");
  EXPECT_EQ(unknown.target().subgroup_size, 32);
  EXPECT_TRUE(unknown.target().matrix_shapes.empty());
}

TEST_F(HipRuntime, MovesBytes) {
  {
    const core::Buffer first = cdna.allocate(4);
    const core::Buffer second = cdna.allocate(4, TW_MEMORY_ZEROED);
    EXPECT_THAT(contents(second), Each(0));
    cdna.upload(nullptr, first.address(), "\1\2\3\4", 4);
    cdna.fill(nullptr, first.address() + 1, 9, 1);
    cdna.copy(nullptr, second.address() + 1, first.address(), 3);
    EXPECT_THAT(contents(second), ElementsAre(0, 1, 9, 3));
  }
  EXPECT_EQ(new_objects(), 0);
}

TEST_F(HipRuntime, UsesMemoryPoolsOnlyWhereThereAreAny) {
  cdna.allocate(4, TW_MEMORY_STREAM_ORDERED);
  unknown.allocate(4, TW_MEMORY_STREAM_ORDERED);
  EXPECT_THAT(hip.calls, ElementsAre("hipMallocAsync", "hipFreeAsync", "hipMalloc", "hipFree"));
}

TEST_F(HipRuntime, OrdersMemoryAndStreamsWithoutWaiting) {
  const Stream stream = Stream::create(Device(cdna));
  const Event event(Device(cdna), stream);
  hip.calls.clear();
  cdna.allocate_on(stream, 4);
  event.block(Stream());
  hip.failures["hipEventQuery"] = 600;
  EXPECT_FALSE(event.is_complete());
  EXPECT_TRUE(event.is_complete());
  EXPECT_THAT(hip.calls, ElementsAre("hipMallocAsync", "hipFreeAsync", "hipStreamWaitEvent",
                                     "hipEventQuery", "hipEventQuery"));
}

TEST_F(HipRuntime, LaunchesOnItsOwnDeviceAndFoldsLongGrids) {
  const core::Kernel kernel = load(unknown);
  launch(unknown, nullptr, kernel, 5'000'000, 42);
  ASSERT_EQ(hip.launches.size(), 1U);
  const stand_in::Launch& seen = hip.launches[0];
  EXPECT_EQ(seen.device, 1);
  EXPECT_EQ(seen.function, "probe");
  EXPECT_THAT(seen.grid, ElementsAre(1 << 21, 3, 1));
  EXPECT_THAT(seen.block, ElementsAre(1024, 1, 1));
  std::array<uint64_t, 2> arguments{};
  ASSERT_EQ(seen.arguments.size(), sizeof arguments);
  std::memcpy(arguments.data(), seen.arguments.data(), sizeof arguments);
  EXPECT_THAT(arguments, ElementsAre(5'000'000, 42));
}

TEST_F(HipRuntime, RecordsReplaysAndTimes) {
  const auto keepsake = std::make_shared<int>();
  {
    const core::OwnedStream stream = cdna.create_stream();
    core::Kernel kernel;
    EXPECT_EQ(cdna.state_of(stream.get()).capture_id, 0U);
    const core::Recording recording = cdna.record(stream.get(), [&] {
      EXPECT_NE(cdna.state_of(stream.get()).capture_id, 0U);
      // Neither loading nor allocating may disturb it.
      kernel = load(cdna);
      EXPECT_THAT(contents(cdna.allocate(4, TW_MEMORY_ZEROED)), Each(0));
      cdna.keep_with_capture(stream.get(), keepsake);
      launch(cdna, stream.get(), kernel, 1);
    });
    EXPECT_TRUE(hip.launches.empty());

    const core::Event start = cdna.create_event();
    const core::Event end = cdna.create_event();
    cdna.record_event(stream.get(), start);
    cdna.replay(stream.get(), recording);
    cdna.replay(stream.get(), recording);
    cdna.record_event(stream.get(), end);
    EXPECT_DOUBLE_EQ(cdna.elapsed_seconds(start, end), 2e-3);
    cdna.collect_finished_captures();
    EXPECT_EQ(keepsake.use_count(), 2);
  }
  cdna.collect_finished_captures();
  EXPECT_EQ(keepsake.use_count(), 1);
  EXPECT_EQ(new_objects(), 0);
}

TEST_F(HipRuntime, UnloadsAndDropsRecordingsBesideACapture) {
  const core::OwnedStream stream = cdna.create_stream();
  core::Kernel kernel = load(cdna);
  core::Recording recording = cdna.record(stream.get(), [] {});
  EXPECT_NO_THROW(cdna.record(stream.get(), [&] {
    hip.calls.clear();
    kernel.reset();
    EXPECT_THAT(hip.calls, ElementsAre("hipMalloc", "hipFree", "hipModuleUnload"));
    recording.reset();
  }));
}

TEST_F(HipRuntime, AKernelThatDoesNotLoadGivesWayToAnother) {
  if (!cdna.plugin().compiler_version()) GTEST_SKIP() << "HIPRTC is not installed";
  hip.failures["hipModuleLoadData"] = 200;
  const Operator softmax("softmax dim=1", Runtime({.tuning = TuningMode::off, .cache_path = ""}));
  softmax.call(Tensor::empty(DType::f32, {3, 40}, Device(cdna)));
  EXPECT_EQ(hip.launches.size(), 1U);
}

TEST_F(HipRuntime, NeverGivesTwoStreamsOneId) {
  const uint64_t first = cdna.state_of(cdna.create_stream().get()).id;
  const uint64_t second = cdna.state_of(cdna.create_stream().get()).id;
  EXPECT_NE(first, second);
  EXPECT_NE(first, cdna.state_of(nullptr).id);
}

TEST_F(HipRuntime, TurnsErrorsIntoExceptionsAndLeaksNothing) {
  hip.failures["hipMalloc"] = 2;
  EXPECT_THAT([&] { unknown.allocate(4); },
              ThrowsMessage<OutOfMemory>(HasSubstr("hipMalloc: hipErrorOutOfMemory")));
  hip.failures["hipStreamSynchronize"] = 700;
  EXPECT_THAT([&] { cdna.allocate(4, TW_MEMORY_ZEROED); },
              ThrowsMessage<DeviceLost>(HasSubstr("hipErrorIllegalAddress")));
  EXPECT_THAT([&] { load(cdna, ""); }, ThrowsMessage<Error>(HasSubstr("hipModuleGetFunction")));
  hip.failures["hipModuleLaunchKernel"] = 719;
  EXPECT_THROW(launch(cdna, nullptr, load(cdna), 1), DeviceLost);
  hip.failures["hipGraphInstantiateWithFlags"] = 2;
  EXPECT_THROW(cdna.record(cdna.create_stream().get(), [] {}), OutOfMemory);
  EXPECT_EQ(new_objects(), 0);
}

TEST_F(HipRuntime, ServesAnOperator) {
  if (!cdna.plugin().compiler_version()) GTEST_SKIP() << "HIPRTC is not installed";
  const Operator softmax("softmax dim=1", Runtime({.tuning = TuningMode::off}));
  softmax.call(Tensor::empty(DType::f16, {4, 64}, Device(cdna)));
  EXPECT_THAT(hip.calls, Contains("hipModuleLoadData"));
  EXPECT_EQ(hip.launches.size(), 1U);
}

}  // namespace
}  // namespace tilewright
