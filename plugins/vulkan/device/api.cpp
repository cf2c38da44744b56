#include "plugins/vulkan/device/api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "plugins/common/shared_library.hpp"

namespace tilewright::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

std::atomic<const std::string*> first_validation_error;

VkBool32 on_validation_error(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                             VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                             const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*context*/) {
  std::fprintf(stderr, "tilewright: Vulkan validation: %s\n", data->pMessage);
  static const auto* const first = new std::string(data->pMessage);
  first_validation_error = first;
  return VK_FALSE;
}

void watch_validation(const Api& api) {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = on_validation_error};
  VkDebugUtilsMessengerEXT messenger = nullptr;
  check(api.vkCreateDebugUtilsMessengerEXT(api.instance, &info, nullptr, &messenger),
        "watch the validation layers");
}

bool wants_validation() {
  const char* setting = std::getenv("TILEWRIGHT_VULKAN_VALIDATION");
  return setting != nullptr && std::string_view(setting) == "1";
}

PFN_vkGetInstanceProcAddr open_loader() {
  return plugin::SharedLibrary("the Vulkan loader", {"libvulkan.so.1"})
      .find<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr");
}

enum class OldLavapipe { ignored, counted };

bool has_device(const Api& api, OldLavapipe old_lavapipe) {
  const auto devices = enumerate<VkPhysicalDevice>([&](uint32_t* count, auto items) {
    if (api.vkEnumeratePhysicalDevices(api.instance, count, items) < VK_SUCCESS) *count = 0;
  });
  return std::ranges::any_of(devices, [&](VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties{};
    api.vkGetPhysicalDeviceProperties(device, &properties);
    return old_lavapipe == OldLavapipe::counted || !is_old_lavapipe(properties);
  });
}

/// Nothing if there is no driver, or no device. `driver` is used in place of the installed ones.
std::unique_ptr<Api> try_instance(PFN_vkGetInstanceProcAddr find_function,
                                  PFN_vkGetInstanceProcAddrLUNARG driver,
                                  OldLavapipe old_lavapipe) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Tilewright",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkDirectDriverLoadingInfoLUNARG driver_info{
      .sType = VK_STRUCTURE_TYPE_DIRECT_DRIVER_LOADING_INFO_LUNARG,
      .pfnGetInstanceProcAddr = driver};
  const VkDirectDriverLoadingListLUNARG drivers{
      .sType = VK_STRUCTURE_TYPE_DIRECT_DRIVER_LOADING_LIST_LUNARG,
      .mode = VK_DIRECT_DRIVER_LOADING_MODE_EXCLUSIVE_LUNARG,
      .driverCount = 1,
      .pDrivers = &driver_info};
  std::vector<const char*> extensions;
  if (driver != nullptr) extensions.push_back(VK_LUNARG_DIRECT_DRIVER_LOADING_EXTENSION_NAME);
  if (wants_validation()) extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pNext = driver != nullptr ? &drivers : nullptr,
                            .pApplicationInfo = &application,
                            .enabledLayerCount = wants_validation() ? 1U : 0U,
                            .ppEnabledLayerNames = &kValidationLayer,
                            .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                            .ppEnabledExtensionNames = extensions.data()};

  const auto create_instance =
      reinterpret_cast<PFN_vkCreateInstance>(find_function(nullptr, "vkCreateInstance"));
  VkInstance instance = nullptr;
  VkResult result = create_instance(&info, nullptr, &instance);
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    info.enabledLayerCount = 0;
    result = create_instance(&info, nullptr, &instance);
  }
  if (result != VK_SUCCESS) return nullptr;

  auto api = std::make_unique<Api>(instance, find_function);
  if (!has_device(*api, old_lavapipe)) {
    api->vkDestroyInstance(instance, nullptr);
    return nullptr;
  }
  if (info.enabledLayerCount > 0) watch_validation(*api);
  return api;
}

/// The lavapipe that lies with our other libraries, where the loader does not look. Whoever has
/// told the loader which drivers to use does not want it.
PFN_vkGetInstanceProcAddrLUNARG unregistered_lavapipe() {
  for (const char* variable : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_LOADER_DRIVERS_DISABLE",
                               "VK_LOADER_DRIVERS_SELECT"}) {
    if (std::getenv(variable) != nullptr) return nullptr;
  }
  const auto driver = plugin::SharedLibrary::try_open(
      "lavapipe",
      {"$ORIGIN/../tilewright-libraries/lavapipe/libvulkan_lvp.so", "libvulkan_lvp.so"});
  if (!driver) return nullptr;
  return driver->find<PFN_vkGetInstanceProcAddrLUNARG>("vk_icdGetInstanceProcAddr");
}

std::unique_ptr<Api> create_instance() {
  const auto find_function = open_loader();
  if (auto api = try_instance(find_function, nullptr, OldLavapipe::ignored)) return api;
  // If there is no other, an old one is listed, with the reason that it cannot be used.
  return try_instance(find_function, unregistered_lavapipe(), OldLavapipe::counted);
}

}  // namespace

Api::Api(VkInstance instance, PFN_vkGetInstanceProcAddr find_function)
    : instance(instance), find_function(find_function) {
#define TILEWRIGHT_FIND(name) name = reinterpret_cast<PFN_##name>(find_function(instance, #name));
  TILEWRIGHT_VULKAN_FUNCTIONS(TILEWRIGHT_FIND)
#undef TILEWRIGHT_FIND
}

const Api& own_api() {
  // Never destroyed: an application's static objects may use a device until the very end.
  static const Api* const api = create_instance().release();
  if (api == nullptr) {
    throw Failure(TW_UNAVAILABLE,
                  "no Vulkan driver has a device (NVIDIA's also needs libglvnd's libEGL); "
                  "VK_LOADER_DEBUG=all shows what was tried");
  }
  return *api;
}

bool is_old_lavapipe(const VkPhysicalDeviceProperties& properties) {
  return properties.vendorID == VK_VENDOR_ID_MESA &&
         properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU &&
         VK_API_VERSION_MAJOR(properties.driverVersion) < kOldestLavapipe;
}

void check(VkResult result, const char* action) {
  if (const std::string* error = first_validation_error) {
    throw Failure(TW_FAILED, "the Vulkan validation layers reported: " + *error);
  }
  if (result >= VK_SUCCESS) return;
  const auto message = [&](std::string_view cause) {
    return fmt::format("Vulkan could not {}: {}", action, cause);
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      throw Failure(TW_OUT_OF_MEMORY, message("out of host memory"));
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      throw Failure(TW_OUT_OF_MEMORY, message("out of device memory"));
    case VK_ERROR_DEVICE_LOST:
      throw Failure(TW_DEVICE_LOST, message("the device was lost"));
    default:
      throw Failure(TW_FAILED, message(fmt::format("VkResult {}", static_cast<int>(result))));
  }
}

}  // namespace tilewright::vulkan
