// What the plugin ABI promises of memory, streams, events, recordings and kernels.
#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Bytes = std::vector<uint8_t>;

/// Folds its last argument into the first word, so that the order of launches shows.
KernelSource folding_kernel(size_t arguments = 1) {
  return {
      .text = fmt::format(
          "KERNEL {{ if (thread_id() == 0) set_word(0, word(0) * 3u + u32(argument_i32({}))); }}",
          4 + 4 * arguments),
      .arguments = Words(arguments, 1)};
}

class Abi : public KernelTest {
 protected:
  Bytes download(core::Address from, int64_t count) const {
    Bytes bytes(count);
    core_device().download(nullptr, bytes.data(), from, count);
    return bytes;
  }
};

TEST_P(Abi, AllocationsAreAlignedAndZeroedOnRequest) {
  core::Device& gpu = core_device();
  for (const uint32_t flags : {0, int{TW_MEMORY_STREAM_ORDERED}}) {
    for (const int64_t bytes : {1, 7, 260, 100'001}) {
      {
        const core::Buffer dirty = gpu.allocate(bytes, flags);
        gpu.fill(nullptr, dirty.address(), 0xff, bytes);
      }
      const core::Buffer buffer = gpu.allocate(bytes, flags | TW_MEMORY_ZEROED);
      EXPECT_EQ(buffer.address() % 256, 0);
      EXPECT_EQ(download(buffer.address(), bytes), Bytes(bytes));
    }
  }
}

TEST_P(Abi, AnEventOrdersOneStreamAfterAnother) {
  constexpr int64_t kBytes = 1 << 22;
  const Stream writer = Stream::create(device());
  const core::Buffer buffer = core_device().allocate_on(writer, kBytes);
  core_device().fill(core::handle_of(writer), buffer.address(), 7, kBytes);
  const Event written(device(), writer);
  written.block(Stream());
  EXPECT_EQ(download(buffer.address() + kBytes - 2, 2), Bytes(2, 7));
  EXPECT_TRUE(written.is_complete());
}

TEST_P(Abi, TooMuchMemoryIsRefusedAndNothingIsLost) {
  EXPECT_GT(core_device().available_memory(), 0);
  EXPECT_LE(core_device().available_memory(), device().description().memory_bytes);
  EXPECT_THROW(core_device().allocate(int64_t{1} << 50), OutOfMemory);
  EXPECT_THAT(run(folding_kernel(), {1}), ElementsAre(4));
}

TEST_P(Abi, FillsCopiesAndTransfersTakeAnyAlignment) {
  core::Device& gpu = core_device();
  const core::Buffer buffer = gpu.allocate(64);
  const core::Address base = buffer.address();
  for (int first = 0; first < 5; ++first) {
    for (const int count : {0, 1, 2, 3, 4, 5, 8, 11}) {
      Bytes expected(64);
      std::iota(expected.begin(), expected.end(), 0);
      gpu.upload(nullptr, base, expected.data(), 3);
      gpu.upload(nullptr, base + 3, expected.data() + 3, 61);
      gpu.fill(nullptr, base + first, 0xa5, count);
      gpu.copy(nullptr, base + 33 + first, base + 1, count);
      std::fill_n(expected.begin() + first, count, 0xa5);
      std::copy_n(expected.begin() + 1, count, expected.begin() + 33 + first);
      ASSERT_EQ(download(base, 64), expected) << first << " " << count;
      ASSERT_EQ(download(base + 33, 3), Bytes(expected.begin() + 33, expected.begin() + 36));
    }
  }
}

TEST_P(Abi, LongTransfersArriveWhole) {
  Words words((36 << 20) / 4 + 1);
  std::iota(words.begin(), words.end(), 0);
  EXPECT_TRUE(to_host(core_device(), to_device(core_device(), words)) == words);
}

TEST_P(Abi, MemoryPastFourGibibytesIsReached) {
  constexpr int64_t kBytes = (int64_t{4} << 30) + 4096;
  core::Device& gpu = core_device();
  if (!device().description().is_gpu || gpu.available_memory() < 2 * kBytes) {
    GTEST_SKIP() << "it needs a GPU with 8 GiB free";
  }
  const core::Buffer buffer = gpu.allocate(kBytes);
  const core::Address end = buffer.address() + kBytes;
  gpu.fill(nullptr, buffer.address(), 1, kBytes);
  TestKernel(gpu, folding_kernel()).launch(nullptr, end - 4);
  EXPECT_THAT(download(end - 6, 6), ElementsAre(1, 1, 4, 3, 3, 3));
  EXPECT_THAT(download(buffer.address() + 4090, 8), Each(1));
}

TEST_P(Abi, ThousandsOfLaunchesRunInOrderEachWithItsArguments) {
  for (const size_t arguments : {1, 200}) {
    const core::Buffer data = to_device(core_device(), {0});
    const core::OwnedStream stream = core_device().create_stream();
    TestKernel kernel(core_device(), folding_kernel(arguments));
    uint32_t expected = 0;
    for (uint32_t i = 0; i < 1500; ++i) {
      kernel.set_arguments(Words(arguments, i));
      kernel.launch(stream.get(), data.address());
      expected = expected * 3 + i;
    }
    EXPECT_THAT(to_host(core_device(), data, stream.get()), ElementsAre(expected));
  }
}

TEST_P(Abi, ReleasedMemoryAndUnloadedKernelsOutliveTheirLaunches) {
  core::Device& gpu = core_device();
  const core::Buffer result = to_device(gpu, {0});
  {
    const core::Buffer temporary = to_device(gpu, {5});
    TestKernel(gpu, folding_kernel()).launch(nullptr, temporary.address());
    gpu.copy(nullptr, result.address(), temporary.address(), 4);
  }
  const core::Buffer successor = gpu.allocate(4, TW_MEMORY_ZEROED);
  EXPECT_THAT(to_host(gpu, result), ElementsAre(16));
}

TEST_P(Abi, ARecordingRunsOnlyWhenReplayedAndKeepsItsArguments) {
  core::Device& gpu = core_device();
  const core::Buffer data = to_device(gpu, {0, 0, 0});
  const core::OwnedStream stream = gpu.create_stream();
  TestKernel kernel(gpu, folding_kernel(100));
  const core::Recording recording = gpu.record(stream.get(), [&] {
    for (const uint32_t value : {1, 2}) {
      kernel.set_arguments(Words(100, value));
      kernel.launch(stream.get(), data.address());
    }
    gpu.copy(stream.get(), data.address() + 4, data.address(), 4);
    gpu.fill(stream.get(), data.address() + 9, 7, 2);
  });
  EXPECT_THAT(to_host(gpu, data, stream.get()), Each(0U));
  gpu.replay(stream.get(), recording);
  gpu.replay(stream.get(), recording);
  EXPECT_THAT(to_host(gpu, data, stream.get()), ElementsAre(50, 50, 0x070700));
}

TEST_P(Abi, StreamsAndCapturesHaveIdsOfTheirOwn) {
  core::Device& gpu = core_device();
  const core::OwnedStream stream = gpu.create_stream();
  const uint64_t id = gpu.state_of(stream.get()).id;
  EXPECT_NE(id, gpu.state_of(nullptr).id);
  EXPECT_NE(id, gpu.state_of(gpu.create_stream().get()).id);
  const core::Buffer data = gpu.allocate(4);
  std::vector<uint64_t> captures;
  for (int i = 0; i < 2; ++i) {
    gpu.record(stream.get(), [&] {
      captures.push_back(gpu.state_of(stream.get()).capture_id);
      gpu.fill(stream.get(), data.address(), 0, 4);
    });
    EXPECT_EQ(gpu.state_of(stream.get()).capture_id, 0);
  }
  EXPECT_TRUE(captures[0] != 0 && captures[1] != 0 && captures[0] != captures[1]);
}

TEST_P(Abi, ACaptureHoldsWhatWasKeptWithItAndSurvivesLoadsAndAllocations) {
  core::Device& gpu = core_device();
  const core::OwnedStream stream = gpu.create_stream();
  const core::Buffer result = gpu.allocate(4);
  std::weak_ptr<TestKernel> watched;
  core::Recording recording = gpu.record(stream.get(), [&] {
    const core::Buffer scratch = gpu.allocate(4, TW_MEMORY_ZEROED);
    const auto kernel = std::make_shared<TestKernel>(gpu, folding_kernel());
    kernel->launch(stream.get(), scratch.address());
    gpu.copy(stream.get(), result.address(), scratch.address(), 4);
    gpu.keep_with_capture(stream.get(), scratch.memory());
    gpu.keep_with_capture(stream.get(), kernel);
    watched = kernel;
  });
  gpu.replay(stream.get(), recording);
  EXPECT_THAT(to_host(gpu, result, stream.get()), ElementsAre(1));
  gpu.collect_finished_captures();
  EXPECT_FALSE(watched.expired());

  recording.reset();
  for (int tries = 0; tries < 1000 && !watched.expired(); ++tries) {  // a driver's thread may do it
    gpu.synchronize(stream.get());
    gpu.collect_finished_captures();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_TRUE(watched.expired());
}

TEST_P(Abi, EventsMeasureSecondsWithinWhatTheHostSaw) {
  core::Device& gpu = core_device();
  const core::Buffer data = gpu.allocate(1 << 20);
  const core::Event start = gpu.create_event();
  const core::Event end = gpu.create_event();
  for (int use = 0; use < 2; ++use) {
    const auto before = std::chrono::steady_clock::now();
    gpu.record_event(nullptr, start);
    gpu.fill(nullptr, data.address(), 1, data.bytes());
    gpu.record_event(nullptr, end);
    const double seconds = gpu.elapsed_seconds(start, end);
    EXPECT_GT(seconds, 1e-8);
    EXPECT_LE(seconds,
              std::chrono::duration<double>(std::chrono::steady_clock::now() - before).count());
  }
}

TEST_P(Abi, ManyThreadsCompileLoadAndLaunchAtOnce) {
  core::Device& gpu = core_device();
  std::vector<Words> results(4);
  {
    std::vector<std::jthread> threads;
    for (uint32_t i = 0; i < results.size(); ++i) {
      threads.emplace_back([&, i] {
        const core::OwnedStream stream = gpu.create_stream();
        const TestKernel kernel(gpu, folding_kernel(1 + 20 * i));
        const core::Buffer data = to_device(gpu, {i});
        const auto launch = [&] { kernel.launch(stream.get(), data.address()); };
        for (int round = 0; round < 5; ++round) {
          gpu.replay(stream.get(), gpu.record(stream.get(), launch));
          launch();
          results[i] = to_host(gpu, data, stream.get());
        }
      });
    }
  }
  for (uint32_t i = 0; i < results.size(); ++i) {
    EXPECT_THAT(results[i], ElementsAre(i * 59049 + 29524));
  }
}

TEST_P(Abi, ACompileErrorNamesTheFileAndLine) {
  const auto compile = [&] {
    TestKernel(core_device(), {"#line 41 \"folder/file.kernel\"\nKERNEL { no_such_function(); }"});
  };
  EXPECT_THAT(compile, ThrowsMessage<CompileError>(testing::AllOf(
                           testing::ContainsRegex("folder/file.kernel.41"), HasSubstr("no_such"))));
}

TEST_P(Abi, ABinaryThatIsNoKernelIsRefused) {
  const std::string junk(64, 'x');
  EXPECT_THROW(core_device().load({sizeof(TwBinary), "junk", junk.c_str(), junk.size(),
                                   static_cast<uint32_t>(lanes()), 8, 0, 1}),
               Error);
}

TEST_P(Abi, TargetsAreDescribedByName) {
  const core::Plugin& plugin = core_device().plugin();
  EXPECT_EQ(plugin.find_target(core_device().target().name).value().name,
            core_device().target().name);
  EXPECT_FALSE(plugin.find_target("abacus").has_value());
  EXPECT_FALSE(plugin.compiler_version().value().empty());
}

TILEWRIGHT_ON_EACH_BACKEND(Abi);

}  // namespace
}  // namespace tilewright::test
