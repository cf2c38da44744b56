// The driver's machine code, kept between processes.
#pragma once

#include <vulkan/vulkan_core.h>

#include <span>
#include <string>

namespace tilewright::vulkan {

/// One kernel's VkPipelineCache, in a file under $XDG_CACHE_HOME/tilewright/vulkan-pipelines. Its
/// hash picks one of a fixed number of files, so the folder stays bounded without any pruning, and
/// processes need no lock. Nothing that happens to the folder is an error.
class StoredPipeline {
 public:
  StoredPipeline(const VkPhysicalDeviceProperties& device, std::span<const uint32_t> module);

  /// Empty if the file is missing, damaged or another kernel's.
  std::string read() const;
  void write(const std::string& data) const;

 private:
  uint64_t key_;
  std::string path_;  ///< empty if the user has no cache folder
};

}  // namespace tilewright::vulkan
