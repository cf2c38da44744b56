// A configuration that suits one size, in its generic form at others.
#include <fmt/format.h>

#include <random>

#include "core/device/registry.hpp"
#include "core/dispatch/jit.hpp"
#include "ops/call/request.hpp"
#include "tests/support/devices.hpp"
#include "tuner/check/checker.hpp"

namespace tilewright::test {
namespace {

struct Family {
  std::string line;  ///< with {0} for the length
  std::string variant;
  int length;
  bool has_one_binary = true;
};

core::Request request_of(const Family& family, int length) {
  return ops::make_request(ProblemLine::parse(fmt::format(fmt::runtime(family.line), length)));
}

core::Config best_config(const Family& family, const core::Target& target) {
  for (const core::Offer& offer : core::offers(request_of(family, family.length), target)) {
    if (offer.variant->name() == family.variant) return offer.configs.at(0);
  }
  throw std::invalid_argument(family.variant);
}

class OtherSizes : public DeviceTest {
 protected:
  /// At lengths from half to twice the family's, odd and even.
  void check(const Family& family) {
    core::Device& device = core_device();
    const core::Config config = best_config(family, device.target());
    const auto stream = device.create_stream();
    std::mt19937 random(family.length);
    const int longer = family.length + static_cast<int>(random() % family.length);
    std::string binaries;
    for (const int length : {2 * family.length, longer | 1, family.length / 2 + 1}) {
      const core::Request request = request_of(family, length);
      SCOPED_TRACE(request.line);
      const auto candidate = core::find_candidate(request, device.target(), family.variant, config,
                                                  core::Binding::generic);
      ASSERT_TRUE(candidate);
      const auto executable =
          core::Executable::build(jit_, device, candidate->plan(*request.problem, device.target()));
      tuner::GuardedBuffers buffers(device, stream.get(), *request.problem, 1);
      const auto expectation = std::make_shared<const tuner::Expectation>(
          request.problem, core::InputStyle::hostile, 0, 1 << 16);
      EXPECT_EQ(tuner::Checker(buffers).check(*executable, expectation).failure, "");

      std::string keys;
      for (const auto& module : executable->modules()) keys += module->binary.key;
      if (binaries.empty()) binaries = keys;
      EXPECT_TRUE(keys == binaries || !family.has_one_binary);
    }
  }

 private:
  core::Jit jit_{nullptr};
};

TEST_P(OtherSizes, OfElementwiseExpressions) {
  check({"elementwise a=f16[2,6,{0}] b=f16[6,1] expression=relu(add(a,b))", "runs", 200});
  check(
      {"elementwise a=f16[2,16,{0}]:channels_last b=f16[2,16,1] expression=mul(a,b)", "runs", 50});
}

TEST_P(OtherSizes, OfTransposes) {
  check(
      {"elementwise a=f16[2,67,{0}]:channels_last b=f16[67,1] output=f16[2,67,{0}] "
       "expression=mul(a,b)",
       "shared_transpose", 70});
}

TEST_P(OtherSizes, OfResizes) {
  check({"pad input=f16[2,6,{0}] pad=3,3 mode=reflect", "flat_gather", 200});
  check({"interpolate input=f16[2,3,{0}] scale_factor=3", "gather", 100});
  check({"interpolate input=f16[1,8,5,{0}]:channels_last scale_factor=2 mode=linear", "separable",
         20});
}

TEST_P(OtherSizes, OfNorms) {
  check({"group_norm input=f16[2,6,{0}] weight=f16[6] num_groups=6 epilogue=gelu(acc)",
         "row_in_registers", 400});
  check({"instance_norm input=f32[1,3,{0}]", "row_across_party", 9000});
  check(
      {"layer_norm input=f16[{0},96] weight=f16[96] normalized_shape=96", "row_in_registers", 40});
  check({"group_norm input=f16[2,32,{0}]:channels_last weight=f16[32] num_groups=8",
         "columns_across_party", 900});
}

TEST_P(OtherSizes, OfReductionsAndPooling) {
  check({"mean input=f16[2,6,{0}] dim=2", "row_in_workgroup", 3000});
  check({"adaptive_avg_pool2d input=f16[2,16,7,{0}]:channels_last output_size=1", "reduce_columns",
         20});
  check({"max_pool1d input=f16[2,16,{0}]:channels_last kernel_size=3 stride=2", "direct", 60});
  check({"max_pool2d input=f16[2,3,9,{0}] kernel_size=3 stride=2 padding=1", "register_tile", 64,
         false});
  check({"avg_pool1d input=f16[2,3,{0}] kernel_size=4 stride=2 padding=2 count_include_pad=false",
         "register_tile", 200, false});
  check({"softmax input=f16[{0},200] dim=1", "row_in_registers", 30});
}

TEST_P(OtherSizes, TakeNoDamagedConfiguration) {
  const Family families[] = {
      {"elementwise a=f16[{0}] expression=relu(a)", "runs", 200},
      {"pad input=f16[2,6,{0}] pad=3,3", "gather", 200},
      {"layer_norm input=f16[{0},96] normalized_shape=96", "row_in_registers", 40},
      {"instance_norm input=f16[2,32,{0}]:channels_last", "columns_across_party", 900},
      {"sum input=f16[{0},16] dim=0", "columns", 100},
      {"softmax input=f16[{0},200] dim=1", "row_in_registers", 30}};
  const core::Target& target = core_device().target();
  for (const Family& family : families) {
    const core::Config sound = best_config(family, target);
    for (const auto& [name, value] : sound.items()) {
      for (const int wrong : {-1, 1 << 20}) {
        core::Config damaged = sound;
        damaged.set(name, wrong);
        EXPECT_FALSE(core::find_candidate(request_of(family, family.length), target, family.variant,
                                          damaged, core::Binding::generic))
            << family.variant << " " << damaged.text();
      }
    }
  }
}

TILEWRIGHT_ON_EACH_BACKEND(OtherSizes);

}  // namespace
}  // namespace tilewright::test
