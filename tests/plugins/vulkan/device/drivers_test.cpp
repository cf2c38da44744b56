// Other drivers, played by this machine's with their properties in place of its own.
#include <tilewright/error.hpp>

#include <spirv/unified1/spirv.hpp>

#include <string_view>

#include "tests/plugins/vulkan/application.hpp"

namespace tilewright::test {
namespace {

constexpr auto kAllFeatures = Application::Features::with_f16_and_reconvergence;

/// Where Mesa 25.0's drivers differ. Each has every essential feature.
struct Driver {
  VkDriverId id;
  uint32_t fewest_lanes, most_lanes, most_subgroups;
  bool sets_lanes;
  VkShaderFloatControlsIndependence rounding;
  uint64_t largest_buffer;
};

constexpr auto kAll = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
constexpr auto kOnly32 = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
constexpr auto kNone = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
constexpr Driver kRadvOnRdna{VK_DRIVER_ID_MESA_RADV, 32, 64, UINT32_MAX, true, kOnly32, 0xfffffffc};
constexpr Driver kRadvOnVega{
    VK_DRIVER_ID_MESA_RADV, 64, 64, UINT32_MAX, false, kOnly32, 0xfffffffc};
constexpr Driver kAnv{VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 8, 32, 64, true, kNone, 1ULL << 32};
constexpr Driver kNvk{VK_DRIVER_ID_MESA_NVK, 32, 32, 32, false, kAll, 1ULL << 31};

Driver played;

void overwrite(VkBaseOutStructure* link) {
  if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) {
    auto& v11 = *reinterpret_cast<VkPhysicalDeviceVulkan11Properties*>(link);
    v11.subgroupSize = played.most_lanes;
    v11.maxMemoryAllocationSize = played.largest_buffer;
  } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES) {
    auto& v12 = *reinterpret_cast<VkPhysicalDeviceVulkan12Properties*>(link);
    v12.driverID = played.id;
    v12.shaderDenormPreserveFloat16 = VK_TRUE;
    v12.roundingModeIndependence = played.rounding;
  } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES) {
    auto& v13 = *reinterpret_cast<VkPhysicalDeviceVulkan13Properties*>(link);
    v13.minSubgroupSize = played.fewest_lanes;
    v13.maxSubgroupSize = played.most_lanes;
    v13.maxComputeWorkgroupSubgroups = played.most_subgroups;
    v13.requiredSubgroupSizeStages = played.sets_lanes ? VK_SHADER_STAGE_COMPUTE_BIT : 0;
    v13.maxBufferSize = played.largest_buffer;
  }
}

PFN_vkVoidFunction find_played(VkInstance instance, const char* name) {
  static PFN_vkGetPhysicalDeviceProperties2 original;
  const PFN_vkVoidFunction function = find_function(instance, name);
  if (name != std::string_view("vkGetPhysicalDeviceProperties2")) return function;
  return interpose(function, original,
                   [](VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
                     original(device, all);
                     for (auto* link = static_cast<VkBaseOutStructure*>(all->pNext);
                          link != nullptr; link = link->pNext) {
                       overwrite(link);
                     }
                   });
}

TEST_P(Vulkan, MesasDriversAreUsableWithinTheirLimits) {
  Application application(kAllFeatures);
  if (!application.has_device()) GTEST_SKIP() << "the loader finds no driver by itself";
  const auto expect = [&](const Driver& driver, const char* target, int lanes) {
    SCOPED_TRACE(driver.id);
    played = driver;
    core::Device& gpu = *application.adopt(find_played).internal();
    EXPECT_EQ(gpu.target().name, target);
    EXPECT_EQ(gpu.target().subgroup_size, lanes);
    EXPECT_EQ(gpu.target().max_workgroup_size, 1024);
    const auto bytes = static_cast<int64_t>(driver.largest_buffer);
    if (bytes > gpu.description().memory_bytes) return;
    EXPECT_THAT([&] { gpu.allocate(bytes); },
                testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("holds at most")));
  };
  expect(kRadvOnRdna, "spirv", 32);
  expect(kRadvOnVega, "spirv", 64);
  expect(kAnv, "spirv_basic", 32);
  expect(kNvk, "spirv", 32);
}

bool last_module_reconverges = false;

PFN_vkVoidFunction find_watching_modules(VkInstance instance, const char* name) {
  static PFN_vkCreateShaderModule original;
  const PFN_vkVoidFunction function = find_function(instance, name);
  if (name != std::string_view("vkCreateShaderModule")) return function;
  return interpose(
      function, original,
      [](VkDevice device, const VkShaderModuleCreateInfo* info,
         const VkAllocationCallbacks* allocator, VkShaderModule* module) {
        const uint32_t* words = info->pCode;
        last_module_reconverges = false;
        for (size_t i = 5; i < info->codeSize / 4; i += words[i] >> spv::WordCountShift) {
          last_module_reconverges |= (words[i] & spv::OpCodeMask) == spv::OpExecutionMode &&
                                     words[i + 2] == spv::ExecutionModeMaximallyReconvergesKHR;
        }
        return original(device, info, allocator, module);
      });
}

TEST_P(Vulkan, KernelsWithSubgroupOperationsAskForMaximalReconvergence) {
  Application able(kAllFeatures), unable;
  if (!able.has_device()) GTEST_SKIP() << "the loader finds no driver by itself";
  const auto reconverges = [](Application& application, const std::string& body) {
    const TestKernel loaded(*application.adopt(find_watching_modules).internal(),
                            {"KERNEL {" + body + "}"});
    return last_module_reconverges;
  };
  const std::string shuffle = "set_word(0, shuffle_xor(word(lane_id()), 1));";
  EXPECT_TRUE(reconverges(able, shuffle));
  EXPECT_TRUE(reconverges(able, "subgroup_barrier();"));
  EXPECT_FALSE(reconverges(able, "workgroup_barrier(); set_word(0, 3u);"));
  EXPECT_FALSE(reconverges(unable, shuffle));
}

}  // namespace
}  // namespace tilewright::test
