// Raising the clock, against a model of a GPU's governor.
#include "tuner/timing/clock.hpp"

#include <gtest/gtest.h>

namespace tilewright::test {
namespace {

constexpr int kPatience = 10;
constexpr int kLoadsToSpeedUp = 4;

class RaiseClock : public testing::Test {
 protected:
  bool raise(bool is_urgent = false) {
    waits_ = 0;
    const auto time_probe_after = [&](int others) {
      if (others > 1) ++loads_;
      return loads_ >= kLoadsToSpeedUp ? top_seconds_ : 6.0;
    };
    return gauge_.raise(
        time_probe_after, [&] { return waits_++ < kPatience; }, [&] { return is_urgent; });
  }
  void idle() { loads_ = 0; }

  tuner::ClockGauge gauge_;
  double top_seconds_ = 1;
  int loads_ = 0;
  int waits_ = 0;
};

TEST_F(RaiseClock, DoesNotTakeAnIdleClockForTheTopOne) {
  EXPECT_TRUE(raise());
  EXPECT_EQ(loads_, kPatience);

  EXPECT_FALSE(raise());
  EXPECT_EQ(waits_, 0);

  idle();
  EXPECT_TRUE(raise());
  EXPECT_EQ(loads_, kLoadsToSpeedUp);
}

TEST_F(RaiseClock, AnUrgentFirstCallDoesNotWait) {
  raise(/*is_urgent=*/true);
  EXPECT_EQ(loads_, 0);
}

TEST_F(RaiseClock, AnUrgentLaterCallDoesNotForgetTheTopClock) {
  raise();
  for (const bool is_urgent : {true, false}) {
    idle();
    EXPECT_TRUE(raise(is_urgent));
    EXPECT_EQ(loads_, kLoadsToSpeedUp);
  }
}

TEST_F(RaiseClock, WaitsOnlyOnceForADeviceThatStaysSlow) {
  raise();
  top_seconds_ = 2;
  EXPECT_TRUE(raise());
  EXPECT_GT(waits_, kPatience);

  EXPECT_FALSE(raise());
}

}  // namespace
}  // namespace tilewright::test
