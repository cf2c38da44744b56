#include "plugins/vulkan/device/features.hpp"

#include <algorithm>
#include <array>

namespace tilewright::vulkan {
namespace {

struct Switch {
  const char* name;
  VkBool32* is_on;
  bool is_essential;
};

auto switches(Features& features) {
#define TILEWRIGHT_ESSENTIAL(group, name) Switch{#name, &features.group.name, true}
#define TILEWRIGHT_OPTIONAL(group, name) \
  Switch { #name, &features.group.name, false }
  return std::array{TILEWRIGHT_ESSENTIAL(base.features, shaderInt16),
                    TILEWRIGHT_ESSENTIAL(base.features, shaderInt64),
                    TILEWRIGHT_ESSENTIAL(v11, storageBuffer16BitAccess),
                    TILEWRIGHT_ESSENTIAL(v12, storageBuffer8BitAccess),
                    TILEWRIGHT_ESSENTIAL(v12, bufferDeviceAddress),
                    TILEWRIGHT_ESSENTIAL(v12, timelineSemaphore),
                    TILEWRIGHT_ESSENTIAL(v12, vulkanMemoryModel),
                    TILEWRIGHT_ESSENTIAL(v12, vulkanMemoryModelDeviceScope),
                    TILEWRIGHT_ESSENTIAL(v13, subgroupSizeControl),
                    TILEWRIGHT_ESSENTIAL(v13, computeFullSubgroups),
                    TILEWRIGHT_OPTIONAL(v12, shaderFloat16),
                    TILEWRIGHT_OPTIONAL(v12, shaderBufferInt64Atomics),
                    TILEWRIGHT_OPTIONAL(matrix, cooperativeMatrix),
                    TILEWRIGHT_OPTIONAL(bf16, shaderBFloat16Type),
                    TILEWRIGHT_OPTIONAL(bf16, shaderBFloat16CooperativeMatrix),
                    TILEWRIGHT_OPTIONAL(reconvergence, shaderMaximalReconvergence)};
#undef TILEWRIGHT_ESSENTIAL
#undef TILEWRIGHT_OPTIONAL
}

Features with_extensions(const std::vector<std::string>& extensions) {
  return {.has_matrix_extension = contains(extensions, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME),
          .has_bf16_extension = contains(extensions, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME),
          .has_reconvergence_extension =
              contains(extensions, VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME),
          .has_budget_extension = contains(extensions, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)};
}

template <class Struct>
void copy_from_chain(const void* chain, Struct& to) {
  for (const auto* link = static_cast<const VkBaseInStructure*>(chain); link != nullptr;
       link = link->pNext) {
    if (link->sType == to.sType) std::memcpy(&to, link, sizeof(to));
  }
}

}  // namespace

std::vector<std::string> extensions_of(const Api& api, VkPhysicalDevice device) {
  const auto extensions = enumerate<VkExtensionProperties>([&](uint32_t* count, auto items) {
    check(api.vkEnumerateDeviceExtensionProperties(device, nullptr, count, items),
          "list a device's extensions");
  });
  std::vector<std::string> names;
  names.reserve(extensions.size());
  for (const auto& extension : extensions) names.emplace_back(extension.extensionName);
  return names;
}

bool contains(const std::vector<std::string>& extensions, std::string_view name) {
  return std::find(extensions.begin(), extensions.end(), name) != extensions.end();
}

Features Features::supported(const Api& api, VkPhysicalDevice device) {
  Features features = with_extensions(extensions_of(api, device));
  api.vkGetPhysicalDeviceFeatures2(device, features.link());
  return features;
}

Features Features::enabled_by(const VkDeviceCreateInfo& info) {
  Features features = with_extensions(
      {info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount});
  if (info.pEnabledFeatures != nullptr) features.base.features = *info.pEnabledFeatures;
  copy_from_chain(info.pNext, features.base);
  copy_from_chain(info.pNext, features.v11);
  copy_from_chain(info.pNext, features.v12);
  copy_from_chain(info.pNext, features.v13);
  copy_from_chain(info.pNext, features.matrix);
  copy_from_chain(info.pNext, features.bf16);
  copy_from_chain(info.pNext, features.reconvergence);
  return features;
}

Features Features::useful() const {
  Features all = *this;
  Features chosen{.has_matrix_extension = has_matrix_extension,
                  .has_bf16_extension = has_bf16_extension,
                  .has_reconvergence_extension = has_reconvergence_extension,
                  .has_budget_extension = has_budget_extension};
  const auto from = switches(all);
  const auto to = switches(chosen);
  for (size_t i = 0; i < from.size(); ++i) *to[i].is_on = *from[i].is_on;
  return chosen;
}

std::string Features::missing() const {
  Features all = *this;
  std::string names;
  for (const Switch& feature : switches(all)) {
    if (!feature.is_essential || *feature.is_on == VK_TRUE) continue;
    names += names.empty() ? "" : ", ";
    names += feature.name;
  }
  return names;
}

std::vector<const char*> Features::extensions() const {
  std::vector<const char*> names;
  if (has_matrix_extension) names.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (has_bf16_extension) names.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  if (has_reconvergence_extension) {
    names.push_back(VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME);
  }
  if (has_budget_extension) names.push_back(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  return names;
}

VkPhysicalDeviceFeatures2* Features::link() {
  base.pNext = nullptr;
  chain(base, v11);
  chain(base, v12);
  chain(base, v13);
  if (has_matrix_extension) chain(base, matrix);
  if (has_bf16_extension) chain(base, bf16);
  if (has_reconvergence_extension) chain(base, reconvergence);
  return &base;
}

}  // namespace tilewright::vulkan
