#include <fmt/format.h>

#include "cache/sqlite.hpp"
#include "core/dispatch/dispatcher.hpp"
#include "tests/tuner/doubling.hpp"
#include "tests/tuner/fixture.hpp"
#include "tuner/offline.hpp"
#include "tuner/report.hpp"

namespace tilewright::tuner {
namespace {

using test::config_with;
using test::Doubling;
using test::Flaw;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using Status = CandidateReport::Status;

const core::Config kFast = config_with(Flaw::none);
const core::Config kSlow = config_with(Flaw::none, 1'000'000);
const core::Config kWrong = config_with(Flaw::last_is_off);
const core::Config kBroken = config_with(Flaw::does_not_compile);

auto has_status(Status status, const std::string& reason = "") {
  return testing::AllOf(Field(&CandidateReport::status, status),
                        Field(&CandidateReport::reason, HasSubstr(reason)));
}

/// Each of its functions has a tuner of its own, as a new process would.
class SearchTest : public test::TuningFixture {
 protected:
  ProblemReport tuned(const Doubling& kind, const TuneOptions& options = {.exhaustive = true}) {
    Tuner tuner(settings());
    const core::Request request = kind.request();
    return tune(tuner, core_device(), {&request, 1}, options).at(0);
  }
  Tuner::Choice chosen(const core::Request& request, TuningMode mode) {
    Tuner tuner(settings(mode));
    Tuner::Choice choice = tuner.choose({request, core_device()}, core_device(), true);
    statistics = tuner.statistics();
    return choice;
  }
  void edit_cache(const char* sql) { cache::Database(cache_path, "mode=rw").run_script(sql); }

  Statistics statistics;
};

TEST_P(SearchTest, AReferenceBeyondTheBudgetLeavesTheBestGuessUnlessTheSearchIsExhaustive) {
  const Doubling kind({config_with(Flaw::one_unwritten), kSlow, kWrong, kFast});
  const core::Request request = kind.request({.reference_cost = int64_t{1} << 40});
  Tuner tuner(settings());
  const auto winner = [&](const TuneOptions& options) {
    return tune(tuner, core_device(), {&request, 1}, options).at(0).choice.config;
  };
  EXPECT_EQ(winner({.budget_seconds = 100}), kSlow.text());
  EXPECT_EQ(winner({.exhaustive = true}), kFast.text());
}

TEST_P(SearchTest, AnInterruptEndsAFirstCallWhichCanBeMadeAgain) {
  const Doubling kind({kFast});
  set_interrupt_check([] { throw std::domain_error("interrupted"); });
  EXPECT_THROW(chosen(kind.request(), TuningMode::first_call), std::domain_error);
  set_interrupt_check(nullptr);
  EXPECT_EQ(chosen(kind.request(), TuningMode::first_call).origin, Origin::tuned);
}

TEST_P(SearchTest, TheFastestRightCandidateWinsAndTheOthersKeepTheirReasons) {
  const Doubling kind({kSlow, kWrong, kBroken, kFast});
  EXPECT_EQ(tuned(kind).origin, Origin::tuned);

  Tuner later(settings());
  const ProblemReport report = explain(later.context(), {kind.request(), core_device()});
  EXPECT_EQ(report.origin, Origin::cached);
  EXPECT_EQ(report.choice.config, kFast.text());
  EXPECT_EQ(report.best_guess.config, kSlow.text());
  EXPECT_GT(report.best_guess_seconds, report.seconds);
  EXPECT_THAT(report.candidates, ElementsAre(has_status(Status::timed), has_status(Status::timed),
                                             has_status(Status::failed, "output[4098]"),
                                             has_status(Status::failed, "meant not to compile")));
}

TEST_P(SearchTest, ASpentBudgetStillFindsARightCandidateAndExhaustiveGoesFurther) {
  const Doubling kind({kWrong, kSlow, kFast});
  EXPECT_THAT(tuned(kind, {}).candidates,
              ElementsAre(has_status(Status::timed), has_status(Status::failed),
                          has_status(Status::untried, "budget")));
  EXPECT_EQ(tuned(kind, {}).origin, Origin::cached);
  EXPECT_EQ(tuned(kind).choice.config, kFast.text());
  EXPECT_EQ(tuned(kind).origin, Origin::cached);
  EXPECT_EQ(tuned(kind, {.retune = true}).origin, Origin::tuned);
}

TEST_P(SearchTest, WithNoRightCandidateACallFails) {
  const Doubling kind({kWrong, kBroken});
  EXPECT_THAT(tuned(kind).error, HasSubstr("none of the 2 candidates"));
  EXPECT_THROW(chosen(kind.request(), TuningMode::first_call), Error);
}

TEST_P(SearchTest, ADroppedCandidateNeverRuns) {
  const Doubling kind({kFast, kSlow});
  std::vector<std::string> started;
  const ProblemReport report = tuned(kind, {.exhaustive = true,
                                            .dropped = {{0, {"doubling", kFast.text()}, "it hung"}},
                                            .on_start = [&](size_t, const CandidateName& name) {
                                              started.push_back(name.config);
                                            }});
  EXPECT_THAT(started, ElementsAre(kSlow.text()));
  EXPECT_THAT(report.candidates.at(1), has_status(Status::failed, "it hung"));
}

TEST_P(SearchTest, ACancelledRunResumesWhereItStopped) {
  const Doubling kind({kFast});
  const core::Request requests[] = {kind.request(), kind.request({.count = 9}), kind.request()};
  Tuner tuner(settings());
  bool second_has_begun = false;
  const TuneOptions interrupted{
      .on_start = [&](size_t problem, const CandidateName&) { second_has_begun = problem == 1; },
      .cancelled = [&] { return second_has_begun; }};
  EXPECT_EQ(tune(tuner, core_device(), requests, interrupted).size(), 1);
  const auto from = [](Origin origin) { return Field(&ProblemReport::origin, origin); };
  EXPECT_THAT(tune(tuner, core_device(), requests, {}),
              ElementsAre(from(Origin::cached), from(Origin::tuned), from(Origin::cached)));
}

TEST_P(SearchTest, AWinnerThatIsNoLongerOnOfferIsNotUsed) {
  tuned(Doubling({kFast}));
  EXPECT_EQ(chosen(Doubling({kFast}).request(), TuningMode::cache_only).origin, Origin::cached);
  EXPECT_THROW(chosen(Doubling({kSlow}).request(), TuningMode::cache_only), CacheMiss);
  edit_cache("UPDATE winners SET config = 'flaw=2 delay=0'");
  EXPECT_EQ(chosen(Doubling({kFast}).request(), TuningMode::first_call).origin, Origin::tuned);
}

TEST_P(SearchTest, ADamagedBinaryIsCompiledAgainAndMended) {
  const Doubling kind({kFast});
  tuned(kind);
  edit_cache("UPDATE binaries SET bytes = zeroblob(length(bytes))");
  EXPECT_THROW(chosen(kind.request(), TuningMode::cache_only), CacheMiss);
  EXPECT_EQ(chosen(kind.request(), TuningMode::first_call).origin, Origin::cached);
  EXPECT_EQ(statistics.compiles, 1);
  EXPECT_EQ(chosen(kind.request(), TuningMode::cache_only).origin, Origin::cached);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("damaged binary")));
}

TEST_P(SearchTest, AnotherModelsWinnerIsBorrowedUntilTuneIsRun) {
  const Doubling kind({kFast});
  tuned(kind);
  edit_cache("UPDATE winners SET device = 'a sibling x1'");
  EXPECT_EQ(chosen(kind.request(), TuningMode::first_call).origin, Origin::borrowed);
  EXPECT_EQ(statistics.timings, 0);
  EXPECT_EQ(tuned(kind).origin, Origin::tuned);
}

TEST_P(SearchTest, AnotherCompilersWinnerServesUntilTuneIsRun) {
  const Doubling kind({kFast});
  tuned(kind);
  edit_cache("UPDATE winners SET compiler = 'older'; UPDATE binaries SET compiler = 'older'");
  EXPECT_EQ(chosen(kind.request(), TuningMode::cache_only).origin, Origin::cached);
  EXPECT_EQ(tuned(kind).origin, Origin::tuned);
  EXPECT_EQ(tuned(kind).origin, Origin::cached);
  EXPECT_EQ(cache::Database(cache_path, "mode=rw")
                .integer("SELECT count(*) FROM binaries WHERE compiler = 'older'"),
            0);
}

TEST_P(SearchTest, ANewShapeStartsFromTheNearestWinnerOnItsGenericBinary) {
  const Doubling kind({kSlow, kFast});
  tuned(kind);
  const Tuner::Choice choice = chosen(kind.request({.count = 5000}), TuningMode::off);
  EXPECT_EQ(choice.origin, Origin::nearest);
  EXPECT_EQ(choice.candidate, (core::Candidate{&kind, kFast, core::Binding::generic}));
  EXPECT_EQ(statistics.compiles, 0);
}

TEST_P(SearchTest, AGuessThatDoesNotCompileGivesWayToTheNext) {
  EXPECT_EQ(chosen(Doubling({kBroken, kFast}).request(), TuningMode::off).candidate.config, kFast);
  EXPECT_THROW(chosen(Doubling({kBroken}).request(), TuningMode::off), CompileError);
}

TEST_P(SearchTest, TheWorkerSwapsItsWinnerInAndAnEarlierWorkspaceStillServes) {
  struct Lowering : core::Lowering {
    const std::string& identity() const override { return name; }
    core::Request lower(std::span<const Tensor* const>) const override {
      return kind.request({.count = 2});
    }
    std::string name = "doubling";
    Doubling kind{{config_with(Flaw::leaves_counter, 1), kFast}};  // the check drops the guess
  } const lowering;
  const Tensor input = Tensor::from_values(std::vector<float>{1, 2}, DType::f32, {2}, device());
  const Tensor output = Tensor::empty(input.spec(), device());
  const Tensor* const tensors[] = {&input, &output};
  core::Call call{.lowering = lowering, .device = core_device(), .tensors = tensors};

  Settings patient = settings(TuningMode::background);
  patient.budget_seconds = 100;
  Tuner tuner(patient);
  core::Dispatcher dispatcher(tuner, {});
  tuner.background().pause();
  const core::Buffer workspace = core_device().allocate(dispatcher.prepare(call));
  tuner.background().resume();
  tuner.background().wait();
  EXPECT_GT(dispatcher.prepare(call), workspace.bytes());

  call.workspace = workspace.address();
  call.workspace_bytes = workspace.bytes();
  dispatcher.dispatch(call);
  EXPECT_THAT(output.values(), ElementsAre(2, 4));
}

TEST_P(SearchTest, BenchTimesWhatACallWouldRun) {
  Tuner tuner(settings(TuningMode::off));
  const ProblemReport fast = bench(tuner, core_device(), Doubling({kFast}).request());
  const ProblemReport slow = bench(tuner, core_device(), Doubling({kSlow}).request());
  EXPECT_GT(fast.seconds, 0);
  EXPECT_GT(slow.seconds, fast.seconds);
  EXPECT_EQ(fast.bytes, 4099 * 8);
}

TILEWRIGHT_ON_EACH_BACKEND(SearchTest);

TEST(Family, TakesTheNumbersButNotTheDigitsOfWords) {
  const auto layer = [](int batch, int outputs) {
    return FamilyMember::of(fmt::format(
        "conv1d input=f16[{0},8,50] weight=f16[{1},8,1] residual=f16[{0},{1},50]", batch, outputs));
  };
  EXPECT_TRUE(layer(1, 16).is_resized(layer(2, 16)));
  EXPECT_FALSE(layer(1, 16).is_resized(layer(1, 32)));
  EXPECT_FALSE(layer(1, 16).is_resized(layer(2, 32)));

  const FamilyMember member = FamilyMember::of("conv2d input=bf16[1,80,300] dim=-1 eps=0.25");
  EXPECT_EQ(member.family, "conv2d input=bf16[#,#,#] dim=-# eps=#.25");
  EXPECT_THAT(member.numbers, ElementsAre(1, 80, 300, 1, 0));
}

TEST(Family, DistanceGoesByRatios) {
  EXPECT_LT(distance({1000, 8}, {1500, 8}), distance({1000, 8}, {1000, 20}));
  EXPECT_EQ(distance({0, 8}, {0, 8}), 0);
}

}  // namespace
}  // namespace tilewright::tuner
