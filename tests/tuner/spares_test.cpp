// Which generic form of a winner with a cost model serves which size. It needs no device.
#include "tuner/search/spares.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/device/registry.hpp"
#include "ops/call/request.hpp"
#include "tuner/search/neighbours.hpp"

namespace tilewright::tuner {
namespace {

constexpr int kTuned = 8000;

class SparesTest : public testing::Test {
 protected:
  void SetUp() override {
    cuda_ = core::find_plugin("cuda");
    if (cuda_ == nullptr) GTEST_SKIP() << "the CUDA backend was not built";
    target_ = cuda_->find_target("sm_90a").value();
    const Job tuned = job_of(kTuned);
    winner = core::best_guess(tuned.request, target_, core::Binding::generic);
    record = tuned.record_of(winner);
    for (const int length : {kTuned + 1, kTuned / 2, kTuned * 2}) sizes.push_back(job_of(length));
    spares = spares_for(tuned, winner, sizes);
    ASSERT_FALSE(spares.empty());
  }

  Job job_of(int length) const {
    const std::string line = fmt::format(
        "conv1d input=f16[1,128,{}]:channels_last weight=f16[128,128,7]:channels_last "
        "constant_weight=true padding=3",
        length);
    return {ops::make_request(ProblemLine::parse(line)), *cuda_, target_};
  }
  core::Candidate served(const Job& job) const {
    return GenericForm::of(job, std::make_shared<cache::Winner>(record)).value().candidate;
  }

  core::Candidate winner;
  cache::Winner record;
  std::vector<Job> sizes;
  std::vector<Spare> spares;

 private:
  const core::Plugin* cuda_ = nullptr;
  core::Target target_;
};

TEST_F(SparesTest, OneServesItsSizeOnlyWhileItsBinariesHavePassed) {
  const auto& [job, spare] = spares.back();
  record.measurements.push_back(record_of_spare(spare));
  EXPECT_EQ(served(*job).text(), winner.text());

  for (const std::string& key : job->binary_keys(spare)) record.binary_keys.push_back(key);
  EXPECT_EQ(served(*job).text(), spare.text());
  EXPECT_EQ(served(job_of(kTuned - 1)).text(), winner.text());

  record.measurements.back().failure = "it is wrong";
  EXPECT_EQ(served(*job).text(), winner.text());
}

TEST_F(SparesTest, NoneIsKeptForWhatTheWinnerServesAsWell) {
  EXPECT_TRUE(spares_for(job_of(kTuned), winner, std::span(sizes).first(1)).empty());
  EXPECT_TRUE(spares_for(job_of(kTuned), spares.back().candidate, {spares.back().job, 1}).empty());
}

}  // namespace
}  // namespace tilewright::tuner
