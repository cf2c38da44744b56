#include <gmock/gmock.h>

#include "tests/support/devices.hpp"
#include "tests/tuner/doubling.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/check/guarded_buffers.hpp"

namespace tilewright::tuner {
namespace {

using test::config_with;
using test::Doubling;
using test::Flaw;
using testing::HasSubstr;

class CheckerTest : public test::DeviceTest {
 protected:
  /// A right candidate follows the flawed one, and must not suffer from it.
  std::string failure_of(Flaw flaw, const Doubling::Shape& shape = {}) {
    const Doubling kind({config_with(flaw), config_with(Flaw::none, 1)});
    const core::Request request = kind.request(shape);
    const auto results = check(core_device(), {&request, 1}, {}, /*with_generic=*/false);
    EXPECT_EQ(results.at(1).failure, "");
    return results.at(0).failure;
  }
};

TEST_P(CheckerTest, PassesARightKernelOnAnyLayout) {
  EXPECT_EQ(failure_of(Flaw::none, {.count = 1}), "");
  EXPECT_EQ(failure_of(Flaw::none, {.output_stride = 3, .alignment = 4}), "");
  EXPECT_EQ(failure_of(Flaw::none, {.count = 2 * Inputs::kLongPeriod + 77}), "");
}

TEST_P(CheckerTest, NamesEachKindOfFlaw) {
  const std::pair<Flaw, const char*> flaws[] = {
      {Flaw::does_not_compile, "did not compile"},
      {Flaw::last_is_off, "output[4098] of [4099]"},
      {Flaw::one_unwritten, "1 elements of output are unwritten"},
      {Flaw::one_nan, "output[1366] of [4099] is nan"},
      {Flaw::writes_past_end, "outside output in 1 places, such as at byte 16396"},
      {Flaw::writes_before_start, "at byte -4"},
      {Flaw::changes_input, "changed input"},
      {Flaw::reads_past_end, "poisoned"},
      {Flaw::leaves_counter, "left counter 0 at 2"},
      {Flaw::overruns_scratch, "outside scratch"},
      {Flaw::varies, "a second run gave other bits"},
      {Flaw::loses_infinity, "on hostile inputs"},
      {Flaw::reads_after_writing, "other bits when it wrote over input"},
  };
  for (const auto& [flaw, words] : flaws) EXPECT_THAT(failure_of(flaw), HasSubstr(words));
}

TEST_P(CheckerTest, TellsAStridedOutputsElementsFromItsGaps) {
  const Doubling::Shape strided{.output_stride = 3, .alignment = 4};
  EXPECT_THAT(failure_of(Flaw::writes_in_gap, strided), HasSubstr("at byte 16396"));
  EXPECT_THAT(failure_of(Flaw::one_nan, strided), HasSubstr("output[1366]"));
}

TEST_P(CheckerTest, AnnouncesEachCandidateAndResumesAtAnyOfThem) {
  const Doubling kind({config_with(Flaw::none), config_with(Flaw::none, 1)});
  const core::Request requests[] = {kind.request({.count = 9}), kind.request({.count = 9})};
  std::vector<std::string> events;
  const CheckOptions options{
      .start = {0, 3},
      .on_start = [&](CheckPosition, const CandidateName& name) { events.push_back(name.text()); },
      .on_result = [&](const CheckResult& result) { events.push_back("done" + result.failure); }};

  const std::vector<CheckResult> results = check(core_device(), requests, options);
  ASSERT_EQ(results.size(), 5);
  EXPECT_EQ(results[1].position.problem, 1);
  events.resize(4);
  EXPECT_THAT(events, testing::ElementsAre("doubling flaw=0 delay=1 (generic)", "done",
                                           "doubling flaw=0 delay=0", "done"));
}

TILEWRIGHT_ON_EACH_BACKEND(CheckerTest);

}  // namespace
}  // namespace tilewright::tuner
