#include "plugins/vulkan/device/adapter.hpp"

#include <fmt/format.h>

#include <optional>
#include <thread>

#include "plugins/vulkan/compiler.hpp"

namespace tilewright::vulkan {
namespace {

constexpr int32_t kDLPackVulkan = 7;
constexpr uint32_t kPreferredSubgroupSize = 32;
constexpr uint32_t kGuessedComputeUnits = 16;

struct Properties {
  VkPhysicalDeviceProperties2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};

  explicit Properties(const Adapter& adapter) {
    const auto extensions = extensions_of(adapter.api, adapter.handle);
    chain(base, v11);
    chain(base, v12);
    chain(base, v13);
    if (contains(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(base, nvidia);
    if (contains(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(base, amd);
    adapter.api.vkGetPhysicalDeviceProperties2(adapter.handle, &base);
  }

  bool is_lavapipe() const { return v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE; }
  /// 0 if none can be relied on.
  uint32_t subgroup_size() const {
    if (is_lavapipe()) return v11.subgroupSize;  // it is told its width, and runs no other
    if (sets_subgroup_size()) {
      return std::clamp(kPreferredSubgroupSize, v13.minSubgroupSize, v13.maxSubgroupSize);
    }
    return v13.minSubgroupSize == v13.maxSubgroupSize ? v11.subgroupSize : 0;
  }
  bool sets_subgroup_size() const {
    return (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  }
};

uint32_t kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return TW_DEVICE_CPU;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? TW_DEVICE_DISCRETE_GPU
                                                      : TW_DEVICE_INTEGRATED_GPU;
}

uint64_t largest_local_heap(const Adapter& adapter) {
  VkPhysicalDeviceMemoryProperties memory{};
  adapter.api.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &memory);
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < memory.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = memory.memoryHeaps[i];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) bytes = std::max(bytes, heap.size);
  }
  return bytes;
}

uint32_t compute_units(const Properties& properties) {
  if (properties.nvidia.shaderSMCount > 0) return properties.nvidia.shaderSMCount;
  if (properties.amd.activeComputeUnitCount > 0) return properties.amd.activeComputeUnitCount;
  if (properties.is_lavapipe()) return std::max(1U, std::thread::hardware_concurrency());
  return kGuessedComputeUnits;
}

/// Whether f16 conversions round to nearest even and keep subnormals. Lavapipe keeps them although
/// it has no mode for it.
bool has_exact_f16(const Adapter& adapter, const Properties& properties) {
  const auto& v12 = properties.v12;
  return adapter.features.v12.shaderFloat16 && v12.shaderRoundingModeRTEFloat16 &&
         v12.shaderSignedZeroInfNanPreserveFloat16 &&
         (v12.shaderDenormPreserveFloat16 || properties.is_lavapipe()) &&
         v12.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE &&
         v12.roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
}

/// 0 if the prelude cannot use the shape.
uint32_t operand_type(const VkCooperativeMatrixPropertiesKHR& shape, const Features& features) {
  if (shape.scope != VK_SCOPE_SUBGROUP_KHR || shape.AType != shape.BType ||
      shape.CType != VK_COMPONENT_TYPE_FLOAT32_KHR || shape.ResultType != shape.CType) {
    return 0;
  }
  if (shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && features.v12.shaderFloat16) {
    return TW_MATRIX_F16;
  }
  const bool has_bf16 =
      features.bf16.shaderBFloat16Type && features.bf16.shaderBFloat16CooperativeMatrix;
  return shape.AType == VK_COMPONENT_TYPE_BFLOAT16_KHR && has_bf16 ? TW_MATRIX_BF16 : 0;
}

void describe_matrices(Adapter& adapter) {
  if (!adapter.features.matrix.cooperativeMatrix) return;
  auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](uint32_t* count, auto items) {
        check(adapter.api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(adapter.handle, count,
                                                                            items),
              "list a device's matrix shapes");
      },
      {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  std::stable_sort(shapes.begin(), shapes.end(), [](const auto& a, const auto& b) {
    return a.MSize * a.NSize * a.KSize > b.MSize * b.NSize * b.KSize;
  });
  TwTarget& target = adapter.target;
  for (const auto& shape : shapes) {
    const uint32_t type = operand_type(shape, adapter.features);
    if (type == 0 || target.matrix_shape_count == TW_MAX_MATRIX_SHAPES) continue;
    target.matrix_shapes[target.matrix_shape_count++] = {type, shape.MSize, shape.NSize,
                                                         shape.KSize};
  }
}

void describe_target(Adapter& adapter, const Properties& properties) {
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  TwTarget& target = adapter.target;
  plugin::copy_text(target.name, has_exact_f16(adapter, properties) ? kTarget : kBasicTarget);
  target.features = kTargetFeatures;
  target.max_unrolled_products = kMostUnrolledProducts;
  target.compute_units = compute_units(properties);
  target.subgroup_size = properties.subgroup_size();
  target.max_workgroup_size =
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  target.shared_bytes = limits.maxComputeSharedMemorySize;
  // The limit on subgroups binds only pipelines that ask for a size.
  adapter.sets_subgroup_size =
      properties.v13.minSubgroupSize != properties.v13.maxSubgroupSize && !properties.is_lavapipe();
  if (adapter.sets_subgroup_size) {
    target.max_workgroup_size = static_cast<uint32_t>(std::min<uint64_t>(
        target.max_workgroup_size,
        uint64_t{properties.v13.maxComputeWorkgroupSubgroups} * target.subgroup_size));
  }
  // Lavapipe offers its 8 x 8 matrices to wider subgroups too, and then crashes on their product.
  if (!properties.is_lavapipe() || target.subgroup_size <= 8) describe_matrices(adapter);
}

/// The first family that computes, unless `wanted` names one.
bool choose_queue_family(Adapter& adapter, std::optional<uint32_t> wanted) {
  const auto families = enumerate<VkQueueFamilyProperties>([&](uint32_t* count, auto items) {
    adapter.api.vkGetPhysicalDeviceQueueFamilyProperties(adapter.handle, count, items);
  });
  for (uint32_t i = 0; i < families.size(); ++i) {
    if (i != wanted.value_or(i) || families[i].timestampValidBits == 0) continue;
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    adapter.queue_family = i;
    adapter.timestamp_bits = families[i].timestampValidBits;
    return true;
  }
  return false;
}

std::string why_unusable(const Adapter& adapter, const Properties& properties) {
  constexpr VkSubgroupFeatureFlags kSubgroupOperations =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT |
      VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT;
  const uint32_t lanes = properties.subgroup_size();
  if (is_old_lavapipe(adapter.properties)) {
    return fmt::format("this lavapipe may cut long loops short; install Mesa {} or later",
                       kOldestLavapipe);
  }
  if (properties.is_lavapipe() && lanes > 16) {
    return "lavapipe gives wrong sums with LP_NATIVE_VECTOR_WIDTH over 512";
  }
  if (const std::string missing = adapter.features.missing(); !missing.empty()) {
    return "it lacks " + missing;
  }
  if ((properties.v11.subgroupSupportedOperations & kSubgroupOperations) != kSubgroupOperations) {
    return "it lacks subgroup votes, ballots or shuffles";
  }
  if (lanes < 4 || lanes > 64) return "it has no fixed subgroup size from 4 to 64";
  if (!properties.v12.shaderSignedZeroInfNanPreserveFloat32) {
    return "it lacks shaderSignedZeroInfNanPreserveFloat32";
  }
  return {};
}

Adapter describe(const Api& api, VkPhysicalDevice handle, const VkDeviceCreateInfo* created_with,
                 std::optional<uint32_t> queue_family) {
  Adapter adapter{.api = api, .handle = handle};
  api.vkGetPhysicalDeviceProperties(handle, &adapter.properties);
  TwDeviceInfo& info = adapter.info;
  plugin::copy_text(info.model, adapter.properties.deviceName);
  info.kind = kind_of(adapter.properties.deviceType);
  const auto devices = physical_devices(api);
  info.index = std::find(devices.begin(), devices.end(), handle) - devices.begin();
  info.dlpack_type = kDLPackVulkan;
  info.memory_bytes = largest_local_heap(adapter);
  // Lavapipe keeps every form that its compiler has passed through.
  info.binary_expansion = info.kind == TW_DEVICE_CPU ? 100 : 2;
  if (adapter.properties.apiVersion < VK_API_VERSION_1_3) {
    plugin::copy_text(info.unusable_reason, "its driver is older than Vulkan 1.3");
    return adapter;
  }

  const Properties properties(adapter);
  adapter.features = created_with != nullptr ? Features::enabled_by(*created_with).useful()
                                             : Features::supported(api, handle).useful();
  adapter.is_mesa = std::string_view(properties.v12.driverInfo).find("Mesa") != std::string::npos;
  adapter.max_buffer_bytes =
      std::min(properties.v13.maxBufferSize, properties.v11.maxMemoryAllocationSize);
  adapter.sets_f16_denormal_mode = properties.v12.shaderDenormPreserveFloat16;
  plugin::copy_text(info.driver,
                    fmt::format("{} {}", properties.v12.driverName, properties.v12.driverInfo));
  describe_target(adapter, properties);
  plugin::copy_text(info.unusable_reason, choose_queue_family(adapter, queue_family)
                                              ? why_unusable(adapter, properties)
                                              : "it has no compute queue with timestamps");
  return adapter;
}

}  // namespace

std::vector<VkPhysicalDevice> physical_devices(const Api& api) {
  return enumerate<VkPhysicalDevice>([&](uint32_t* count, auto items) {
    check(api.vkEnumeratePhysicalDevices(api.instance, count, items), "list its devices");
  });
}

Adapter Adapter::at(uint32_t index) {
  const auto devices = physical_devices(own_api());
  if (index >= devices.size()) {
    throw Failure(TW_INVALID, fmt::format("there is no Vulkan device {}", index));
  }
  return describe(own_api(), devices[index], nullptr, std::nullopt);
}

Adapter Adapter::adopt(const Api& api, VkPhysicalDevice handle,
                       const VkDeviceCreateInfo& created_with, uint32_t queue_family) {
  return describe(api, handle, &created_with, queue_family);
}

}  // namespace tilewright::vulkan
