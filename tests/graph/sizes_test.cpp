// A network whose length varies, in the default mode.
#include <tilewright/cache.hpp>

#include "tests/graph/support.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tilewright::test {
namespace {

class NetworkSizes : public OperatorTest {
 protected:
  static constexpr int kProblems = 2;

  Network network_on(const Runtime& used) const {
    const Graph graph = graph_of(R"(input %x f16[1,2,40] free=2
                                    %a = conv1d input=%x weight=%w
                                    %b = conv1d input=%a weight=%v stride=2
                                    output y %b)",
                                 {{"w", {4, 2, 3}}, {"v", {2, 4, 2}}});
    return Network(graph, {.device = device(), .runtime = used});
  }
  void call(const Network& network, int64_t length) const {
    const Tensor y = network(tensor({1, 2, length}, std::vector(2 * length, 1.0F), DType::f16));
    EXPECT_EQ(y.shape().back(), (length - 2) / 2);
    EXPECT_THAT(y.values(), testing::Each(6 * 8)) << length;
  }

  TemporaryFolder folder;
  Settings settings{.cache_path = folder / "cache.sqlite", .budget_seconds = 0};
};

TEST_P(NetworkSizes, HalfToTwiceRunsAtOnceAndFurtherOutIsTunedOnce) {
  const Runtime tuning(settings);
  const Network network = network_on(tuning);
  call(network, 40);
  const Statistics tuned = tuning.statistics();
  EXPECT_EQ(tuned.problems_tuned, kProblems);

  for (int length = 20; length <= 80; ++length) call(network, length);
  EXPECT_EQ(tuning.statistics().compiles, tuned.compiles);
  EXPECT_EQ(tuning.statistics().timings, tuned.timings);

  for (const int length : {300, 200, 599, 151}) call(network, length);
  EXPECT_EQ(tuning.statistics().problems_tuned, 2 * kProblems);
  EXPECT_EQ(list_cache(settings.cache_path).size(), 2 * kProblems);
}

TILEWRIGHT_ON_EACH_BACKEND(NetworkSizes);

}  // namespace
}  // namespace tilewright::test
