// What only the Vulkan backend has: an application's own device, buffers and command buffer.
#define VK_NO_PROTOTYPES
#include <tilewright/vulkan_device.h>
#include <tilewright/error.hpp>

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstring>

#include "core/device/registry.hpp"
#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

#define VK(name) reinterpret_cast<PFN_##name>(find_function_(instance_, #name))

/// A program that uses Vulkan by itself. Adopted devices stay open, so its device does too.
class Application {
 public:
  /// Without the essential features if `is_bare`. It enables no optional one.
  explicit Application(bool is_bare = false) {
    const VkApplicationInfo about{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                  .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &about};
    uint32_t count = 1;
    if (VK(vkCreateInstance)(&info, nullptr, &instance_) != VK_SUCCESS) return;
    VK(vkEnumeratePhysicalDevices)(instance_, &count, &physical_device_);
    if (count == 0) return;
    if (is_bare) v12_.bufferDeviceAddress = v13_.computeFullSubgroups = VK_FALSE;
    if (VK(vkCreateDevice)(physical_device_, &create_info_, nullptr, &device_) != VK_SUCCESS)
      return;
    VK(vkGetDeviceQueue)(device_, 0, 0, &queue_);
  }

  bool has_device() const { return queue_ != nullptr; }

  Device adopt() {
    TwVulkanDevice native{.struct_size = sizeof(TwVulkanDevice),
                          .get_instance_proc_addr = reinterpret_cast<void (*)()>(find_function_),
                          .instance = instance_,
                          .physical_device = physical_device_,
                          .device = device_,
                          .create_info = &create_info_,
                          .queue = queue_,
                          .lock_queue = [](void*, int locked) { ++lock_calls[locked]; }};
    return Device::adopt("vulkan", &native);
  }

  /// A buffer that the host sees as `words`.
  VkBuffer create_buffer(uint32_t*& words, size_t bytes) {
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = bytes,
                                  .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer = nullptr;
    VK(vkCreateBuffer)(device_, &info, nullptr, &buffer);
    VkMemoryRequirements needs{};
    VK(vkGetBufferMemoryRequirements)(device_, buffer, &needs);
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                          needs.size, coherent_memory_type(needs.memoryTypeBits)};
    VkDeviceMemory memory = nullptr;
    VK(vkAllocateMemory)(device_, &allocation, nullptr, &memory);
    VK(vkBindBufferMemory)(device_, buffer, memory, 0);
    VK(vkMapMemory)(device_, memory, 0, bytes, 0, reinterpret_cast<void**>(&words));
    return buffer;
  }

  VkCommandBuffer begin_commands() {
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                     .commandBufferCount = 1};
    VK(vkCreateCommandPool)(device_, &pool, nullptr, &info.commandPool);
    VkCommandBuffer commands = nullptr;
    VK(vkAllocateCommandBuffers)(device_, &info, &commands);
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkBeginCommandBuffer)(commands, &begin);
    return commands;
  }

  void end_and_run(VkCommandBuffer commands, int times) {
    VK(vkEndCommandBuffer)(commands);
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands};
    for (int i = 0; i < times; ++i) {
      ASSERT_EQ(VK(vkQueueSubmit)(queue_, 1, &info, nullptr), VK_SUCCESS);
      ASSERT_EQ(VK(vkQueueWaitIdle)(queue_), VK_SUCCESS);
    }
  }

  static inline std::atomic<int> lock_calls[2];

 private:
  uint32_t coherent_memory_type(uint32_t allowed) {
    VkPhysicalDeviceMemoryProperties memory{};
    VK(vkGetPhysicalDeviceMemoryProperties)(physical_device_, &memory);
    uint32_t type = 0;
    while ((allowed >> type & 1) == 0 ||
           (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0) {
      ++type;
    }
    return type;
  }

  // The plugin has opened the loader by now.
  PFN_vkGetInstanceProcAddr find_function_ = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
  VkInstance instance_ = nullptr;
  VkPhysicalDevice physical_device_ = nullptr;
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;

  VkPhysicalDeviceVulkan13Features v13_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  VkPhysicalDeviceVulkan12Features v12_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .pNext = &v13_,
      .storageBuffer8BitAccess = VK_TRUE,
      .timelineSemaphore = VK_TRUE,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = VK_TRUE,
      .vulkanMemoryModelDeviceScope = VK_TRUE};
  VkPhysicalDeviceVulkan11Features v11_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .pNext = &v12_,
      .storageBuffer16BitAccess = VK_TRUE};
  VkPhysicalDeviceFeatures features_{.shaderInt64 = VK_TRUE, .shaderInt16 = VK_TRUE};
  float priority_ = 1;
  VkDeviceQueueCreateInfo queue_info_{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority_};
  VkDeviceCreateInfo create_info_{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &v11_,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue_info_,
                                  .pEnabledFeatures = &features_};
};

class Vulkan : public KernelTest {};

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
  Application application(true);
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
