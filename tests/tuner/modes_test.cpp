#include <tilewright/cache.hpp>
#include <tilewright/tuning.hpp>

#include <thread>

#include "ops/call/request.hpp"
#include "tests/tuner/fixture.hpp"
#include "tests/tuner/softmax_calls.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::test {
namespace {

using enum TuningMode;
using testing::ElementsAre;
using testing::HasSubstr;

class ModesTest : public TuningFixture {
 protected:
  void call(const Runtime& runtime, int64_t length) {
    EXPECT_TRUE(softmax_is_right(runtime, device(), length)) << length;
  }
  void tune_lengths(std::initializer_list<int64_t> lengths) {
    std::vector<ProblemLine> lines;
    for (const int64_t length : lengths) lines.push_back(softmax_line(length));
    for (const ProblemReport& report : tune(Runtime(settings()), device(), lines)) {
      EXPECT_EQ(report.error, "");
    }
  }
  static void expect_no_work(const Runtime& runtime) {
    EXPECT_EQ(runtime.statistics().compiles, 0);
    EXPECT_EQ(runtime.statistics().timings, 0);
  }
};

TEST_P(ModesTest, FirstCallTunesOnceAndEveryModeThenFindsTheWinner) {
  const Runtime first(settings());
  call(first, 100);
  call(first, 100);
  EXPECT_EQ(first.statistics().problems_tuned, 1);
  for (const TuningMode mode : {first_call, background, off, cache_only}) {
    const Runtime later(settings(mode));
    call(later, 100);
    later.wait_for_tuning();
    expect_no_work(later);
    EXPECT_EQ(later.statistics().cache_hits, 1);
  }
}

TEST_P(ModesTest, ThreadsThatMissTogetherTuneOnce) {
  const Runtime runtime(settings());
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) thread = std::jthread([&] { call(runtime, 100); });
  threads.clear();
  EXPECT_EQ(runtime.statistics().problems_tuned, 1);
}

TEST_P(ModesTest, OffTimesNothingAndLaterLengthsCompileNothing) {
  const Runtime first(settings(off));
  call(first, 101);
  EXPECT_EQ(first.statistics().timings, 0);
  const Runtime later(settings(off));
  for (const int64_t length : {101, 103, 105}) call(later, length);
  expect_no_work(later);
}

TEST_P(ModesTest, OffStopsCompilingForAnyOperatorWhoseLengthVaries) {
  for (const char* call :
       {"conv1d weight=f16[16,8,3]", "max_pool1d kernel_size=3", "cumsum dim=2"}) {
    const Runtime runtime(settings(off));
    for (int length = 101; length < 121; length += 2) {
      const auto line =
          ProblemLine::parse(call + (" input=f16[1,8," + std::to_string(length) + "]"));
      preload(runtime, device(), {&line, 1});
    }
    EXPECT_LE(runtime.statistics().compiles, 3) << call;
  }
}

TEST_P(ModesTest, CacheOnlyRefusesAMissAndSaysWhatToDo) {
  tune_lengths({101});
  const Runtime runtime(settings(cache_only));
  EXPECT_FALSE(is_covered(runtime, device(), softmax_line(103)));
  EXPECT_THAT(
      [&] { call(runtime, 103); },
      testing::ThrowsMessage<CacheMiss>(HasSubstr("tilewright tune 'softmax input=f32[3,103]")));
  expect_no_work(runtime);
}

TEST_P(ModesTest, CacheOnlyServesACoveredRangeFromAShippedCache) {
  tune_lengths({100, 140});
  std::vector<ProblemLine> members;
  for (int64_t length = 100; length <= 140; ++length) members.push_back(softmax_line(length));
  cover_range(Runtime(settings()), device(), members);
  export_cache(cache_path, folder / "shipped.sqlite");

  const Runtime runtime({.tuning = cache_only, .readonly_caches = {folder / "shipped.sqlite"}});
  for (const ProblemLine& member : members) EXPECT_TRUE(is_covered(runtime, device(), member));
  for (const int64_t length : {100, 101, 128, 139}) call(runtime, length);
  EXPECT_FALSE(is_covered(runtime, device(), softmax_line(141)));
  expect_no_work(runtime);
}

TEST_P(ModesTest, WhatWasCompiledWithNoDeviceServesOtherLengthsButIsStillTuned) {
  const ProblemLine line = softmax_line(101);
  const auto reports = compile(Runtime(settings()), device().description().target, {&line, 1});
  EXPECT_EQ(reports.at(0).origin, Origin::untimed);
  for (const TuningMode mode : {off, cache_only}) {
    const Runtime runtime(settings(mode));
    for (const int64_t length : {101, 256, 3001}) call(runtime, length);
    expect_no_work(runtime);
  }
  const Runtime tuning(settings());
  call(tuning, 101);
  EXPECT_EQ(tuning.statistics().problems_tuned, 1);
  EXPECT_THROW(compile(tuning, "sm_nothing", {&line, 1}), InvalidArgument);
}

TEST_P(ModesTest, BackgroundServesAtOnceAndTunesOnlyWhileItMay) {
  tune_lengths({101});
  const Runtime runtime(settings(background));
  runtime.pause_tuning();
  for (const int64_t length : {103, 256, 3001}) call(runtime, length);
  runtime.wait_for_tuning();
  expect_no_work(runtime);

  // Calls go on through pauses and swaps.
  for (int i = 0; i < 20; ++i) {
    runtime.resume_tuning();
    call(runtime, 103);
    if (i % 5 == 4) runtime.pause_tuning();
  }
  runtime.resume_tuning();
  runtime.wait_for_tuning();
  EXPECT_EQ(runtime.statistics().problems_tuned, 3);
  EXPECT_EQ(explain(runtime, device(), softmax_line(3001)).origin, Origin::cached);
  call(runtime, 3001);
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_P(ModesTest, FrozenKernelsAreNeverSwappedAndNewProblemsAreTunedAtOnce) {
  tuner::Tuner tuner(settings(background));
  std::atomic<int> swaps = 0;
  const auto select = [&](int64_t length) {
    tuner.select(ops::make_request(softmax_line(length)), core_device(), /*capturing=*/false,
                 [&](const auto&) { ++swaps; });
  };
  select(10);
  tuner.background().wait();
  EXPECT_EQ(swaps, 1);

  tuner.background().pause();
  select(100);
  tuner.freeze_kernels(true);
  select(1000);
  EXPECT_EQ(tuner.statistics().problems_tuned, 2);
  tuner.background().resume();
  tuner.background().wait();
  EXPECT_EQ(tuner.statistics().problems_tuned, 3);
  EXPECT_EQ(swaps, 1);
}

TEST_P(ModesTest, BackgroundLeavesAloneWhatIsOverItsMemoryLimit) {
  Settings frugal = settings(background);
  frugal.background_memory_bytes = 1000;
  const Runtime runtime(frugal);
  call(runtime, 101);
  runtime.wait_for_tuning();
  call(runtime, 101);
  EXPECT_EQ(runtime.statistics().timings, 0);
}

TEST_P(ModesTest, ACaptureIsNotTunedAndOutlivesTheWinnerAndTheRuntime) {
  const Stream stream = Stream::create(device());
  const Tensor input = softmax_input(100, device());
  const Tensor output = Tensor::empty(input.spec(), device());
  core::Recording recording;
  {
    const Runtime runtime(settings());
    const Operator softmax("softmax dim=-1", runtime);
    recording =
        core_device().record(core::handle_of(stream), [&] { softmax.run(input, output, stream); });
    EXPECT_EQ(runtime.statistics().timings, 0);
    call(runtime, 100);
    EXPECT_EQ(runtime.statistics().problems_tuned, 1);
  }
  core_device().replay(core::handle_of(stream), recording);
  EXPECT_TRUE(is_right_softmax(output, stream));
}

TEST_P(ModesTest, ACapturedWorkloadReplaysForCacheOnlyUnalignedViewsIncluded) {
  const Tensor padded = Tensor::from_values(std::vector<float>(25), DType::f32, {25}, device());
  const auto application = [&](const Settings& with) {
    const Runtime runtime(with);
    call(runtime, 100);
    Operator("softmax dim=-1", runtime).call(padded.as_strided({3, 8}, {8, 1}, 1));
  };
  Settings capturing = settings(off);
  capturing.capture_path = folder / "workload.txt";
  application(capturing);
  application(capturing);

  std::vector<ProblemLine> lines;
  std::istringstream workload(read_file(capturing.capture_path));
  for (std::string line; std::getline(workload, line);) lines.push_back(ProblemLine::parse(line));
  EXPECT_EQ(lines.size(), 2);
  EXPECT_THROW(application(settings(cache_only)), CacheMiss);
  tune(Runtime(settings()), device(), lines);
  application(settings(cache_only));
}

TEST_P(ModesTest, APreloadedProblemsFirstCallIsWarm) {
  tune_lengths({100});
  const Runtime runtime(settings(cache_only));
  const ProblemLine line = softmax_line(100);
  preload(runtime, device(), {&line, 1});
  EXPECT_EQ(runtime.statistics().cache_hits, 1);
  call(runtime, 100);
  EXPECT_EQ(runtime.statistics().cache_hits, 1);
}

TEST_P(ModesTest, AnEvictedProblemIsNotTunedAgainEvenIfTheCacheIsOfNoUse) {
  Settings small = settings();
  small.loaded_problems = 1;
  small.cache_path = folder.path();
  const Runtime runtime(small);
  for (const int64_t length : {100, 301, 100, 301}) call(runtime, length);
  EXPECT_EQ(runtime.statistics().problems_tuned, 2);
  EXPECT_GT(runtime.statistics().cache_hits, 0);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(folder.path())));
}

TILEWRIGHT_ON_EACH_BACKEND(ModesTest);

}  // namespace
}  // namespace tilewright::test
