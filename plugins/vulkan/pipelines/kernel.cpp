#include "plugins/vulkan/pipelines/kernel.hpp"

#include <fmt/format.h>

#include "plugins/vulkan/pipelines/pipeline_store.hpp"
#include "plugins/vulkan/spirv/adaptation.hpp"

namespace tilewright::vulkan {
namespace {

/// The size of VkPipelineCacheHeaderVersionOne. A driver that keeps nothing returns only this.
constexpr size_t kCacheHeaderBytes = 32;

void check_limits(const TwTarget& target, const TwBinary& binary) {
  const auto refuse = [&](std::string_view reason) {
    throw Failure(TW_INVALID, fmt::format("kernel {} {}", binary.name, reason));
  };
  if (binary.workgroup_size == 0 || binary.workgroup_size > target.max_workgroup_size ||
      binary.workgroup_size % target.subgroup_size != 0) {
    refuse(fmt::format("has workgroups of {} threads; this device takes multiples of {} up to {}",
                       binary.workgroup_size, target.subgroup_size, target.max_workgroup_size));
  }
  if (binary.argument_bytes > TW_MAX_ARGUMENT_BYTES) {
    refuse(fmt::format("has {} bytes of arguments; the limit is {}", binary.argument_bytes,
                       TW_MAX_ARGUMENT_BYTES));
  }
  if (binary.dynamic_shared_bytes > 0 || binary.cluster_size > 1) {
    refuse("needs dynamic shared memory or clusters, which Vulkan does not have");
  }
}

Owned<VkPipeline> create_pipeline(const Context& context, const std::vector<uint32_t>& words,
                                  VkPipelineCache cache) {
  const Api& api = context.api;
  VkDevice device = context.device.get();
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = words.size() * sizeof(uint32_t),
                                             .pCode = words.data()};
  const auto module = create(device, api.vkCreateShaderModule, api.vkDestroyShaderModule,
                             module_info, "load a shader");
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup_size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = context.adapter.target.subgroup_size};
  const VkBool32 folds_grids =
      context.adapter.properties.limits.maxComputeWorkGroupCount[0] < INT32_MAX;
  const VkSpecializationMapEntry folds_grids_entry{.constantID = 0, .size = sizeof(folds_grids)};
  const VkSpecializationInfo constants{1, &folds_grids_entry, sizeof(folds_grids), &folds_grids};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = context.adapter.sets_subgroup_size ? &subgroup_size : nullptr,
                .flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = context.layout.get()};
  VkPipeline pipeline = nullptr;
  check(api.vkCreateComputePipelines(device, cache, 1, &info, nullptr, &pipeline),
        "create a pipeline");
  return {pipeline,
          [&api, device](VkPipeline old) { api.vkDestroyPipeline(device, old, nullptr); }};
}

std::string contents_of(const Context& context, VkPipelineCache cache) {
  const auto read = [&](size_t* size, void* data) {
    return context.api.vkGetPipelineCacheData(context.device.get(), cache, size, data) ==
           VK_SUCCESS;
  };
  size_t size = 0;
  if (!read(&size, nullptr) || size <= kCacheHeaderBytes) return {};
  std::string data(size, '\0');
  return read(&size, data.data()) ? data.substr(0, size) : std::string();
}

}  // namespace

Kernel::Kernel(const Context& context, const TwBinary& binary)
    : argument_bytes(binary.argument_bytes) {
  check_limits(context.adapter.target, binary);
  const std::vector<uint32_t> words = adapt_module(context.adapter, binary);

  const StoredPipeline stored(context.adapter.properties, words);
  const std::string known = stored.read();
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = known.size(),
                                       .pInitialData = known.data()};
  const auto cache = create(context.device.get(), context.api.vkCreatePipelineCache,
                            context.api.vkDestroyPipelineCache, info, "create a pipeline cache");
  pipeline = create_pipeline(context, words, cache.get());
  if (!known.empty()) return;
  if (const std::string data = contents_of(context, cache.get()); !data.empty()) stored.write(data);
}

}  // namespace tilewright::vulkan
