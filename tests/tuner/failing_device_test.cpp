// A real device behind a table whose entries fail when a test says so.
#include <tilewright/network.hpp>

#include "core/dispatch/dispatcher.hpp"
#include "tests/tuner/doubling.hpp"
#include "tests/tuner/fixture.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/offline.hpp"

namespace tilewright::tuner {
namespace {

using test::config_with;
using test::Doubling;
using test::Flaw;
using testing::HasSubstr;
using testing::ThrowsMessage;

const TwPlugin* real_table = nullptr;
std::atomic<TwStatus> launch_status = TW_OK;
std::atomic<TwStatus> allocate_status = TW_OK;
/// While there is one, that binary does not load. If it is empty, the next binary takes its place.
std::optional<std::string> refused_binary;
/// This many of the next launches fail.
std::atomic<int> refused_launches = 0;
/// No launch of the first succeeds.
std::atomic<const TwKernel*> refused_kernel = nullptr, last_kernel = nullptr;

core::Device& open_failing_twin(const core::Device& real) {
  TwPlugin table = real.plugin().table();
  table.last_error = [] { return "as the test wanted"; };
  table.create_graph = nullptr;  // so that a network's launches pass through here too
  table.launch = [](TwDevice* device, TwStream* stream, const TwLaunch* launch) -> TwStatus {
    last_kernel = launch->kernel;
    if (launch->kernel == refused_kernel) return TwStatus{TW_FAILED};
    if (refused_launches > 0) {
      --refused_launches;
      return TwStatus{TW_FAILED};
    }
    return launch_status != TW_OK ? launch_status.load()
                                  : real_table->launch(device, stream, launch);
  };
  table.allocate = [](TwDevice* device, uint64_t bytes, uint32_t flags, TwAddress* address) {
    return allocate_status != TW_OK ? allocate_status.load()
                                    : real_table->allocate(device, bytes, flags, address);
  };
  table.load = [](TwDevice* device, const TwBinary* binary, TwKernel** kernel) -> TwStatus {
    const std::string_view bytes(static_cast<const char*>(binary->bytes), binary->size);
    if (refused_binary == "") refused_binary = bytes;
    return refused_binary == bytes ? TwStatus{TW_FAILED} : real_table->load(device, binary, kernel);
  };
  TwDeviceInfo info{.struct_size = sizeof(info)};
  TwTarget target{.struct_size = sizeof(target)};
  TwDevice* handle = nullptr;
  real.plugin().check(table.describe_device(real.index(), &info, &target));
  real.plugin().check(table.open_device(real.index(), &handle));

  // Devices stay open for good, as the tuner's utility kernels expect.
  static auto& plugins = *new std::deque<core::Plugin>;
  static auto& devices = *new std::deque<core::Device>;
  return devices.emplace_back(plugins.emplace_back(&table), real.index(), handle, info, target);
}

class FailingDeviceTest : public test::TuningFixture {
 protected:
  core::Device& failing_device() {
    static std::map<std::string, core::Device*> twins;
    real_table = &core_device().plugin().table();
    launch_status = allocate_status = TW_OK;
    refused_binary.reset();
    refused_kernel = nullptr;
    core::Device*& twin = twins[GetParam()];
    if (twin == nullptr) twin = &open_failing_twin(core_device());
    return *twin;
  }
  /// The launches of the first candidate end with `status`.
  ProblemReport tuned(TwStatus status) {
    Tuner tuner(settings());
    const auto on_start = [&](size_t, const CandidateName& name) {
      launch_status = name.config == first.text() ? status : TW_OK;
    };
    return tune(tuner, failing_device(), {&request, 1}, {.on_start = on_start}).at(0);
  }

  const core::Config first = config_with(Flaw::none, 1);
  const core::Config second = config_with(Flaw::none, 2);
  const Doubling kind{{first, second}};
  const core::Request request = kind.request();
};

TEST_P(FailingDeviceTest, ACandidateThatDoesNotLaunchIsDropped) {
  const ProblemReport report = tuned(TW_FAILED);
  EXPECT_EQ(report.choice.config, second.text());
  EXPECT_THAT(report.candidates.at(1).reason, HasSubstr("as the test wanted"));
}

TEST_P(FailingDeviceTest, ACandidateThatFaultsIsNamedAndNeverRunAgain) {
  EXPECT_THAT([&] { tuned(TW_DEVICE_LOST); }, ThrowsMessage<DeviceLost>(HasSubstr(first.text())));
  const ProblemReport report = tuned(TW_DEVICE_LOST);
  EXPECT_EQ(report.choice.config, second.text());
  EXPECT_THAT(report.candidates.at(1).reason, HasSubstr("faulted"));
}

TEST_P(FailingDeviceTest, AStoredWinnerThatDoesNotLoadGivesWay) {
  ASSERT_EQ(tuned(TW_OK).origin, Origin::tuned);
  Tuner tuner(settings(TuningMode::off));
  core::Device& device = failing_device();
  refused_binary = "";
  const Tuner::Choice choice = tuner.choose({request, device}, device, true);
  EXPECT_NE(choice.origin, Origin::cached);
  EXPECT_NE(choice.executable, nullptr);
}

TEST_P(FailingDeviceTest, AStoredWinnerThatDoesNotLaunchGivesWay) {
  struct Lowering : core::Lowering {
    explicit Lowering(core::Request request) : request(std::move(request)) {}
    const std::string& identity() const override { return request.line; }
    core::Request lower(std::span<const Tensor* const>) const override { return request; }
    core::Request request;
  } const lowering(request);
  ASSERT_EQ(tuned(TW_OK).origin, Origin::tuned);
  core::Device& device = failing_device();
  const TensorSpec spec = request.problem->operands()[0];
  const core::Buffer input = device.allocate(spec.span_bytes());
  const core::Buffer output = device.allocate(spec.span_bytes());
  const Tensor x = Tensor::view(input.memory().get(), spec, this->device());
  const Tensor y = Tensor::view(output.memory().get(), spec, this->device());
  const Tensor* const tensors[] = {&x, &y};
  const core::Call call{.lowering = lowering, .device = device, .tensors = tensors};

  Tuner tuner(settings(TuningMode::off));
  core::Dispatcher dispatcher(tuner, {});
  refused_launches = 1;  // a passing fault is not the kernel's
  EXPECT_THROW(dispatcher.dispatch(call), Error);
  EXPECT_THAT(warnings, testing::IsEmpty());
  refused_launches = 2;
  dispatcher.dispatch(call);
  device.synchronize(nullptr);
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("gives way")));
  EXPECT_NE(tuner.choose({request, device}, device, true).origin, Origin::cached);
}

TEST_P(FailingDeviceTest, OnlyTheStepOfANetworkThatDoesNotLaunchGivesWay) {
  const Device device(failing_device());
  const Runtime runtime(settings(TuningMode::off));
  const Network network(Graph::parse(R"(input %x f32[1,4]
                                        %a = cumsum input=%x dim=1
                                        %b = sum input=%a dim=1
                                        output y %b)",
                                     {}),
                        {.device = device, .runtime = runtime});
  const Tensor x = Tensor::from_values(std::vector{1.0F, 2.0F, 3.0F, 4.0F}, DType::f32, {1, 4}, {});
  EXPECT_THAT(network(x).values(), testing::ElementsAre(20));
  const int64_t compiles = runtime.statistics().compiles;

  refused_kernel = last_kernel.load();
  for (int call = 0; call < 2; ++call) EXPECT_THAT(network(x).values(), testing::ElementsAre(20));
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("gives way")));
  EXPECT_EQ(runtime.statistics().compiles, compiles + 1);
}

TEST_P(FailingDeviceTest, CheckNamesACandidateThatFaults) {
  const CheckOptions options{.on_start = [](CheckPosition position, const CandidateName&) {
    launch_status = position.candidate == 2 ? TW_DEVICE_LOST : TW_OK;
  }};
  EXPECT_THAT([&] { check(failing_device(), {&request, 1}, options); },
              ThrowsMessage<DeviceLost>(HasSubstr(second.text())));
}

TEST_P(FailingDeviceTest, WithNoMemoryForTuningACallRunsUntuned) {
  Tuner tuner(settings());
  core::Device& device = failing_device();
  allocate_status = TW_OUT_OF_MEMORY;
  EXPECT_EQ(tuner.choose({request, device}, device, true).origin, Origin::best_guess);
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("run untuned")));
}

TILEWRIGHT_ON_EACH_BACKEND(FailingDeviceTest);

}  // namespace
}  // namespace tilewright::tuner
