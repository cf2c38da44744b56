// What becomes of stored winners when the kernels change.
#include <tilewright/cache.hpp>

#include <fmt/format.h>

#include <random>

#include "tests/tuner/doubling.hpp"
#include "tests/tuner/fixture.hpp"
#include "tuner/offline.hpp"

namespace tilewright::tuner {
namespace {

using enum TuningMode;
using test::config_with;
using test::Doubling;
using test::Flaw;
using testing::HasSubstr;
using testing::ThrowsMessage;

const core::Config kFast = config_with(Flaw::none);
const core::Config kSlow = config_with(Flaw::none, 60'000);
const core::Config kSlower = config_with(Flaw::none, 600'000);

/// The same configurations with other kernels. That of `kFast` has the given flaw.
class Edited : public Doubling {
 public:
  Edited(std::vector<core::Config> configs, std::string fingerprint, Flaw flaw = Flaw::none)
      : Doubling(std::move(configs), std::move(fingerprint)), flaw_(flaw) {}

  core::Plan plan(const core::Problem& problem, const core::Target& target,
                  const core::Config& config, core::Binding binding) const override {
    const Flaw flaw = config == kFast ? flaw_ : Flaw::none;
    return Doubling::plan(problem, target, config_with(flaw, config["delay"] + 1), binding);
  }

 private:
  Flaw flaw_;
};

class OlderWinnersTest : public test::TuningFixture {
 protected:
  ProblemReport tuned(const Doubling& kind, const TuneOptions& options = {.exhaustive = true}) {
    Tuner tuner(settings());
    const core::Request request = kind.request();
    const ProblemReport report = tune(tuner, core_device(), {&request, 1}, options).at(0);
    statistics = tuner.statistics();
    return report;
  }
  /// The older cache becomes read-only, beneath a new one.
  Settings above_older_cache(TuningMode mode) {
    Settings layered = settings(mode);
    layered.readonly_caches = {cache_path};
    layered.cache_path = folder / std::to_string(layers_++);
    return layered;
  }
  std::string chosen(const Doubling& kind, const Settings& with) {
    Tuner tuner(with);
    const Tuner::Choice choice = tuner.choose({kind.request(), core_device()}, core_device(), true);
    statistics = tuner.statistics();
    return choice.candidate.config.text();
  }

  const std::vector<core::Config> both = {kSlow, kFast};
  Statistics statistics;

 private:
  int layers_ = 0;
};

TEST_P(OlderWinnersTest, IsCheckedAndStoredAgainWithNoSearch) {
  tuned(Doubling(both));
  // With the same fingerprint, it is the code that makes plans that has changed.
  for (const char* fingerprint : {"1", "2"}) {
    const Edited kind(both, fingerprint);
    EXPECT_THAT([&] { chosen(kind, above_older_cache(cache_only)); },
                ThrowsMessage<CacheMiss>(HasSubstr("cache upgrade --cache " + cache_path)));
    for (const TuningMode mode : {first_call, background, off}) {
      Settings layered = above_older_cache(mode);
      EXPECT_EQ(chosen(kind, layered), kFast.text());
      EXPECT_EQ(statistics.compiles, 1);
      EXPECT_EQ(statistics.timings, 0);
      layered.tuning = cache_only;
      EXPECT_EQ(chosen(kind, layered), kFast.text());
    }
  }
}

TEST_P(OlderWinnersTest, WhoseOwnKernelsAreTheSameNeedsNoCompiler) {
  tuned(Doubling(both));
  EXPECT_EQ(chosen(Doubling(both, "2"), settings(cache_only)), kFast.text());
}

TEST_P(OlderWinnersTest, ThatFailsItsCheckNeverRuns) {
  tuned(Doubling(both));
  for (const Flaw flaw : {Flaw::last_is_off, Flaw::does_not_compile}) {
    const Edited kind({kFast, kSlow}, "2", flaw);
    for (const TuningMode mode : {first_call, background, off}) {
      EXPECT_EQ(chosen(kind, above_older_cache(mode)), kSlow.text());
      EXPECT_EQ(statistics.problems_tuned, mode == first_call ? 1 : 0);
    }
  }
  EXPECT_EQ(tuned(Edited(both, "2", Flaw::last_is_off), {}).choice.config, kSlow.text());
}

TEST_P(OlderWinnersTest, InACaptureIsUsedButNotStored) {
  tuned(Doubling(both));
  const Edited kind(both, "2");
  Tuner tuner(settings(off));
  EXPECT_TRUE(tuner.select(kind.request(), core_device(), /*capturing=*/true, {}).provisional);
  EXPECT_EQ(tuner.statistics().cache_hits, 1);
  EXPECT_THROW(chosen(kind, settings(cache_only)), CacheMiss);
}

TEST_P(OlderWinnersTest, IsChallengedOnceAndOnlyByWhatIsNew) {
  tuned(Doubling({kSlow, kSlower}), {.budget_seconds = 0});
  EXPECT_EQ(tuned(Edited({kSlow, kSlower}, "2"), {}).origin, Origin::cached);
  EXPECT_EQ(statistics.timings, 0);

  const Edited more({kSlower, kSlow, kFast}, "3");
  EXPECT_EQ(chosen(more, settings()), kSlow.text());
  EXPECT_EQ(tuned(more, {.budget_seconds = 100}).choice.config, kFast.text());
  EXPECT_EQ(statistics.timings, 2);
  EXPECT_EQ(tuned(more, {}).origin, Origin::cached);
  EXPECT_EQ(list_cache(cache_path).size(), 1);
}

TEST_P(OlderWinnersTest, GuidesItsNeighbours) {
  tuned(Doubling(both));
  Tuner tuner(settings(off));
  const Edited kind(both, "2");
  const Job job(kind.request({.count = 5000}), core_device());
  EXPECT_EQ(tuner.choose(job, core_device(), true).candidate.config, kFast);
}

TEST_P(OlderWinnersTest, AFaultBarsAKernelOnlyUntilThatChanges) {
  Tuner tuner(settings());
  const Doubling kind(both);
  const auto barred = [&](const Doubling& of) {
    return tuner.limits_for({of.request(), core_device()}).dropped.size();
  };
  tuner.context().store.store_fault({kind.request(), core_device()}, {&kind, kFast}, "faulted");
  EXPECT_EQ(barred(Doubling(both, "2")), 1);
  EXPECT_EQ(barred(Edited(both, "1")), 0);
}

TILEWRIGHT_ON_EACH_BACKEND(OlderWinnersTest);

TEST(FamilyIndex, FindsWhatComparingEveryLineWould) {
  std::mt19937 random(1);
  FamilyIndex index;
  std::vector<std::vector<int64_t>> all;
  for (int i = 0; i < 300; ++i) {
    const std::string line = fmt::format("sum input=f32[{},{}]", random() % 50, random() % 5000);
    const std::vector<int64_t> numbers = FamilyMember::of(line).numbers;
    const auto from_here = [&](const auto& other) { return distance(other, numbers); };
    if (i > 0) {
      EXPECT_EQ(from_here(FamilyMember::of(index.nearest(numbers).value()).numbers),
                from_here(std::ranges::min(all, {}, from_here)));
    }
    index.add(line);
    all.push_back(numbers);
  }
}

TEST(FamilyMember, TakesNoNumberOfAnExpressionForAnExtent) {
  EXPECT_EQ(FamilyMember::of("f x=f16[3] epilogue=clamp(acc,0,6) n=2").family,
            "f x=f16[#] epilogue=clamp(acc,0,6) n=#");
}

}  // namespace
}  // namespace tilewright::tuner
