// The Vulkan backend's table.
#include <tilewright/vulkan_device.h>

#include <fmt/format.h>

#include "plugins/vulkan/compiler.hpp"
#include "plugins/vulkan/device/device.hpp"

namespace tilewright::vulkan {
namespace {

void count_devices(uint32_t* count) {
  *count = static_cast<uint32_t>(physical_devices(own_api()).size());
}

void describe(const Adapter& adapter, TwDeviceInfo* info, TwTarget* target) {
  plugin::copy_struct(info, adapter.info);
  plugin::copy_struct(target, adapter.target);
}

void describe_device(uint32_t index, TwDeviceInfo* info, TwTarget* target) {
  describe(Adapter::at(index), info, target);
}

void refuse_if_unusable(const Adapter& adapter) {
  if (adapter.info.unusable_reason[0] == '\0') return;
  throw Failure(TW_INVALID, fmt::format("{} cannot be used: {}", adapter.info.model,
                                        adapter.info.unusable_reason));
}

void open_device(uint32_t index, TwDevice** device) {
  const Adapter adapter = Adapter::at(index);
  refuse_if_unusable(adapter);
  Owned<VkDevice> handle = create_device(adapter);
  VkQueue queue = nullptr;
  adapter.api.vkGetDeviceQueue(handle.get(), adapter.queue_family, 0, &queue);
  *device = new TwDevice(adapter, std::move(handle), queue, {});
}

void adopt_device(void* native, TwDeviceInfo* info, TwTarget* target, TwDevice** device) {
  TwVulkanDevice given{sizeof(TwVulkanDevice)};
  if (const auto* theirs = static_cast<const TwVulkanDevice*>(native)) {
    std::memcpy(&given, theirs, std::min(theirs->struct_size, sizeof(given)));
  }
  if (given.get_instance_proc_addr == nullptr || given.instance == nullptr ||
      given.physical_device == nullptr || given.device == nullptr || given.create_info == nullptr ||
      given.queue == nullptr) {
    throw Failure(TW_INVALID,
                  "to adopt a Vulkan device, give a TwVulkanDevice with struct_size, "
                  "get_instance_proc_addr, create_info and all four handles set");
  }
  const Api api(static_cast<VkInstance>(given.instance),
                reinterpret_cast<PFN_vkGetInstanceProcAddr>(given.get_instance_proc_addr));
  const Adapter adapter = Adapter::adopt(api, static_cast<VkPhysicalDevice>(given.physical_device),
                                         *static_cast<const VkDeviceCreateInfo*>(given.create_info),
                                         given.queue_family);
  refuse_if_unusable(adapter);
  describe(adapter, info, target);
  const auto set_queue_locked = [given](bool locked) {
    if (given.lock_queue != nullptr) given.lock_queue(given.lock_context, locked ? 1 : 0);
  };
  const Owned<VkDevice> borrowed(static_cast<VkDevice>(given.device), [](VkDevice) {});
  *device = new TwDevice(adapter, borrowed, static_cast<VkQueue>(given.queue), set_queue_locked);
}

void close_device(TwDevice* device) { delete device; }

void create_graph(TwDevice* /*device*/, const TwGraphNode* const* nodes, uint32_t count,
                  TwGraph** result) {
  auto graph = std::make_unique<TwGraph>();
  for (const TwGraphNode* node : std::span(nodes, count)) {
    check_launch(*node->launch);
    graph->add(*node->launch->kernel, *node->launch, {node->dependencies, node->dependency_count});
  }
  *result = graph.release();
}

void update_graph(TwDevice* /*device*/, TwGraph* graph, uint32_t node, const TwLaunch* launch) {
  graph->set_arguments(node, launch->arguments);
}

/// A function of TwDevice as a free function.
template <auto Member>
struct Free;

template <class... Arguments, void (TwDevice::*Member)(Arguments...)>
struct Free<Member> {
  static void call(TwDevice* device, Arguments... arguments) { (device->*Member)(arguments...); }
};

template <auto Member>
constexpr auto method = plugin::entry<&Free<Member>::call>;
template <auto Member>
constexpr auto quiet_method = plugin::quiet_entry<&Free<Member>::call>;

const TwPlugin* table() {
  using plugin::entry;
  static const TwPlugin table{.struct_size = sizeof(TwPlugin),
                              .abi_major = TW_ABI_MAJOR,
                              .abi_minor = TW_ABI_MINOR,
                              .name = "vulkan",
                              .prelude = prelude(),
                              .last_error = plugin::last_error,
                              .describe_target = entry<describe_target>,
                              .compiler_version = entry<compiler_version>,
                              .compile = entry<compile>,
                              .count_devices = entry<count_devices>,
                              .describe_device = entry<describe_device>,
                              .open_device = entry<open_device>,
                              .adopt_device = entry<adopt_device>,
                              .close_device = plugin::quiet_entry<close_device>,
                              .allocate = method<&TwDevice::allocate>,
                              .release = quiet_method<&TwDevice::release>,
                              .adopt_memory = method<&TwDevice::adopt_memory>,
                              .available_memory = method<&TwDevice::available_memory>,
                              .upload = method<&TwDevice::upload>,
                              .download = method<&TwDevice::download>,
                              .copy = method<&TwDevice::copy>,
                              .fill = method<&TwDevice::fill>,
                              .create_stream = method<&TwDevice::create_stream>,
                              .adopt_stream = method<&TwDevice::adopt_stream>,
                              .destroy_stream = quiet_method<&TwDevice::destroy_stream>,
                              .synchronize = method<&TwDevice::synchronize>,
                              .describe_stream = method<&TwDevice::describe_stream>,
                              .keep_with_capture = method<&TwDevice::keep_with_capture>,
                              .create_event = method<&TwDevice::create_event>,
                              .destroy_event = quiet_method<&TwDevice::destroy_event>,
                              .record_event = method<&TwDevice::record_event>,
                              .elapsed_seconds = method<&TwDevice::elapsed_seconds>,
                              .begin_recording = method<&TwDevice::begin_recording>,
                              .end_recording = method<&TwDevice::end_recording>,
                              .replay = method<&TwDevice::replay>,
                              .destroy_recording = quiet_method<&TwDevice::destroy_recording>,
                              .load = method<&TwDevice::load>,
                              .unload = quiet_method<&TwDevice::unload>,
                              .launch = method<&TwDevice::launch>,
                              .create_graph = entry<create_graph>,
                              .update_graph = entry<update_graph>,
                              .launch_graph = method<&TwDevice::launch_graph>,
                              .destroy_graph = quiet_method<&TwDevice::destroy_graph>};
  return &table;
}

}  // namespace
}  // namespace tilewright::vulkan

const TwPlugin* tilewright_plugin() { return tilewright::vulkan::table(); }
