// Properties of plans, which need no device.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "tests/kernel_sources/rows/lines.hpp"

namespace tilewright::test {
namespace {

/// Of up to 2^34 elements, in any shape.
std::string random_line(std::mt19937& random) {
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  const char* const calls[] = {"sum", "var_mean", "argmax", "softmax", "cumsum"};
  const char* const dtypes[] = {"f16", "f32"};
  std::vector<int64_t> shape(1 + below(3));
  int bits = 34;
  for (int64_t& extent : shape) {
    const int own = below(bits + 1);
    bits -= own;
    extent = (int64_t{1} << own) - (own > 1 ? below(2) * below(4) : 0);
  }
  std::shuffle(shape.begin(), shape.end(), random);
  const char* call = calls[below(5)];
  const char* dtype = dtypes[below(2)];
  return fmt::format("{} input={}[{}] dim={}", call, dtype, fmt::join(shape, ","),
                     below(static_cast<int>(shape.size())));
}

void expect_within_limits(const core::Plan& plan, int64_t input_bytes, const core::Target& target) {
  EXPECT_LE(plan.scratch_bytes + plan.counter_bytes, input_bytes / 50 + (1 << 20));
  for (const core::Launch& launch : plan.launches) {
    EXPECT_GE(launch.workgroups(), 1);
    EXPECT_LT(launch.workgroups(), int64_t{1} << 31);
    EXPECT_LE(launch.workgroup_size(), target.max_workgroup_size);
    EXPECT_EQ(launch.workgroup_size() % target.subgroup_size, 0);
  }
}

TEST(Plans, EveryProblemHasOneAndAllKeepToTheLimits) {
  const core::Target targets[] = {hopper(),
                                  {.compute_units = 60,
                                   .subgroup_size = 64,
                                   .max_workgroup_size = 256,
                                   .shared_bytes = 16 << 10},
                                  {.compute_units = 2,
                                   .subgroup_size = 4,
                                   .max_workgroup_size = 128,
                                   .shared_bytes = 16 << 10}};
  std::mt19937 random(1);
  for (int draw = 0; draw < 600; ++draw) {
    const core::Request request = request_of(random_line(random));
    const core::Target& target = targets[draw % 3];
    SCOPED_TRACE(request.line);
    int count = 0;
    for (const core::Offer& offer : core::offers(request, target)) {
      for (const core::Config& config : offer.configs) {
        const core::Candidate candidate{offer.variant, config};
        SCOPED_TRACE(candidate.text());
        expect_within_limits(candidate.plan(*request.problem, target),
                             request.problem->operands()[0].span_bytes(), target);
        ++count;
      }
    }
    EXPECT_GT(count, 0);
  }
}

TEST(Plans, AGenericSourceDoesNotChangeWithTheLengths) {
  for (const char* call : {"var_mean", "softmax", "cumsum"}) {
    const auto request_for = [&](int rows, int length) {
      return request_of(fmt::format("{} input=f16[{},{}] dim=1", call, rows, length));
    };
    const core::Candidate candidates[] = {
        core::best_guess(request_for(3, 2000), hopper(), core::Binding::generic),
        core::find_candidate(request_for(3, 2000), hopper(), "strided",
                             {{"pack", 1}, {"team", 256}, {"packs", 4}}, core::Binding::generic)
            .value()};
    for (const core::Candidate& candidate : candidates) {
      std::set<std::string> sources;
      for (const auto& [rows, length] : {std::pair{3, 2000}, {1, 1999}, {70, 1024}}) {
        const core::Plan plan = candidate.plan(*request_for(rows, length).problem, hopper());
        sources.insert(plan.launches.at(0).definitions(hopper()));
      }
      EXPECT_EQ(sources.size(), 1U) << call << " " << candidate.text();
    }
  }
}

}  // namespace
}  // namespace tilewright::test
