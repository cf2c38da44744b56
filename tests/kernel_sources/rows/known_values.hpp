// A fixture that holds the reference and every variant against results that the test spells out.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/tensor/element.hpp"
#include "tests/kernel_sources/rows/lines.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {

using Values = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kTiny = 0x1p-149;

inline void expect_near(const Values& results, const Values& expected, double tolerance) {
  ASSERT_EQ(results.size(), expected.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (std::isnan(expected[i])) {
      EXPECT_TRUE(std::isnan(results[i])) << "result " << i << " is " << results[i];
    } else if (std::isinf(expected[i])) {
      EXPECT_EQ(results[i], expected[i]) << "result " << i;
    } else {
      EXPECT_NEAR(results[i], expected[i], tolerance * std::abs(expected[i])) << "result " << i;
    }
  }
}

class KnownValuesTest : public DeviceTest {
 protected:
  /// `memory` repeats if the input is longer.
  void expect(std::string_view line, const Values& memory, const Values& expected) {
    SCOPED_TRACE(line);
    const core::Request request = request_of(line);
    const core::Problem& problem = *request.problem;
    const double tolerance = problem.tolerance(problem.operands()[1]);
    Values exact = reference_results(problem, memory);
    for (double& value : exact) {
      if (is_floating(problem.operands()[1].dtype)) value = core::round_to(DType::f32, value);
    }
    expect_near(exact, expected, std::min(tolerance, 1e-6));
    for (const core::Offer& offer : core::offers(request, core_device().target())) {
      if (offer.configs.empty()) continue;
      const core::Candidate candidate{offer.variant, offer.configs.front()};
      SCOPED_TRACE(candidate.text());
      const core::Plan plan = candidate.plan(problem, core_device().target());
      expect_near(device_results(problem, memory, plan, core_device()), expected, tolerance);
    }
  }
};

}  // namespace tilewright::test
