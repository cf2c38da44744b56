// What only the Vulkan backend has: an application's own device, buffers and command buffer.
#include <tilewright/error.hpp>

#include "core/device/registry.hpp"
#include "tests/plugins/vulkan/application.hpp"

namespace tilewright::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST_P(Vulkan, RecordsIntoTheApplicationsCommandBuffer) {
  Application application;
  if (!application.has_device()) GTEST_SKIP() << "the loader finds no driver by itself";
  const Device adopted = application.adopt();
  core::Device& gpu = *adopted.internal();
  uint32_t* words = nullptr;
  const std::shared_ptr<void> memory = adopted.adopt_memory(application.create_buffer(words, 8), 8);
  const core::Address address = core::address_of(memory.get());
  words[0] = 1;

  // The argument is past those that are pushed.
  const TestKernel kernel(
      gpu,
      {.text = "KERNEL { if (thread_id() == 0) set_word(0, word(0) * u32(argument_i32(200))); }",
       .arguments = Words(50, 3)});
  VkCommandBuffer commands = application.begin_commands();
  const Stream stream = Stream::adopt(adopted, commands);
  EXPECT_NE(gpu.state_of(core::handle_of(stream)).capture_id, 0);
  kernel.launch(core::handle_of(stream), address);
  gpu.copy(core::handle_of(stream), address + 4, address, 4);
  EXPECT_THROW(stream.synchronize(adopted), Error);
  EXPECT_EQ(words[0], 1);
  application.end_and_run(commands, 2);
  EXPECT_THAT(std::span(words, 2), ElementsAre(9, 9));

  // The device's own streams go through the application's queue, under its lock.
  const int locks = Application::lock_calls[1];
  kernel.launch(nullptr, address);
  uint32_t result = 0;
  gpu.download(nullptr, &result, address, 4);
  EXPECT_EQ(result, 27);
  EXPECT_GT(Application::lock_calls[1], locks);
  EXPECT_EQ(Application::lock_calls[1], Application::lock_calls[0]);
}

TEST_P(Vulkan, ADeviceWithoutOptionalFeaturesLosesOnlyTheKernelsThatNeedThem) {
  Application application;
  if (!application.has_device()) GTEST_SKIP() << "the loader finds no driver by itself";
  core::Device& gpu = *application.adopt().internal();
  EXPECT_EQ(gpu.target().name, "spirv_basic");
  EXPECT_TRUE(gpu.target().matrix_shapes.empty());

  const std::string text = "KERNEL { set_word(0, pack_f16x2(1.0f, bits_f32(word(1)))); }";
  const core::Buffer data = to_device(gpu, {0, 0x40000000});
  TestKernel(gpu, {text}).launch(nullptr, data.address());
  EXPECT_EQ(to_host(gpu, data)[0], 0x40003c00);
  EXPECT_THAT([&] { TestKernel(gpu, {.text = text, .target = "spirv"}); },
              ThrowsMessage<Error>(HasSubstr("needs shaderFloat16")));
}

TEST_P(Vulkan, ADeviceWithoutEssentialFeaturesIsRefusedWithTheirNames) {
  Application application(Application::Features::too_few);
  if (!application.has_device()) GTEST_SKIP() << "the loader finds no driver by itself";
  EXPECT_THAT(
      [&] { application.adopt(); },
      ThrowsMessage<InvalidArgument>(HasSubstr("bufferDeviceAddress, computeFullSubgroups")));
  EXPECT_THAT([] { Device::adopt("vulkan", nullptr); },
              ThrowsMessage<InvalidArgument>(HasSubstr("TwVulkanDevice")));
}

TEST_P(Vulkan, ATransferPastItsBufferIsRefused) {
  const core::Buffer buffer = core_device().allocate(100);
  EXPECT_THAT([&] { core_device().fill(nullptr, buffer.address() + 1, 0, 100); },
              ThrowsMessage<InvalidArgument>(HasSubstr("not within one buffer")));
}

TEST_P(Vulkan, AWorkgroupOverTheLimitIsRefused) {
  const int subgroups = core_device().target().max_workgroup_size / lanes() + 1;
  EXPECT_THROW(TestKernel(core_device(), {"KERNEL {}", subgroups}), Error);
}

INSTANTIATE_TEST_SUITE_P(, Vulkan, testing::Values("vulkan"),
                         [](const auto& backend) { return backend.param; });

}  // namespace
}  // namespace tilewright::test
