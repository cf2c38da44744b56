#include "plugins/vulkan/pipelines/pipeline_store.hpp"

#include <fmt/format.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace tilewright::vulkan {
namespace {

constexpr uint64_t kFiles = 2048;
constexpr size_t kChecksumDigits = 16;

std::string cache_home() {
  if (const char* home = std::getenv("XDG_CACHE_HOME"); home != nullptr && home[0] == '/') {
    return home;
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] == '/' ? std::string(home) + "/.cache" : std::string();
}

/// Drivers may crash on damaged data. With the key as its seed, this also tells kernels apart.
std::string checksum(std::string_view data, uint64_t key) {
  return fmt::format("{:016x}", XXH64(data.data(), data.size(), key));
}

}  // namespace

StoredPipeline::StoredPipeline(const VkPhysicalDeviceProperties& device,
                               std::span<const uint32_t> module) {
  const uint64_t driver = XXH64(device.pipelineCacheUUID, VK_UUID_SIZE,
                                uint64_t{device.driverVersion} << 32 | device.deviceID);
  key_ = XXH64(module.data(), module.size_bytes(), driver);
  if (const std::string home = cache_home(); !home.empty()) {
    path_ = fmt::format("{}/tilewright/vulkan-pipelines/{:03x}", home, key_ % kFiles);
  }
}

std::string StoredPipeline::read() const {
  std::ostringstream stream;
  stream << std::ifstream(path_, std::ios::binary).rdbuf();
  const std::string file = stream.str();
  if (file.size() <= kChecksumDigits) return {};
  std::string data = file.substr(kChecksumDigits);
  if (!file.starts_with(checksum(data, key_))) data.clear();
  return data;
}

void StoredPipeline::write(const std::string& data) const {
  if (path_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  const std::string draft = fmt::format("{}.{}", path_, gettid());
  std::ofstream file(draft, std::ios::binary);
  file << checksum(data, key_) << data;
  file.close();
  if (!file || std::rename(draft.c_str(), path_.c_str()) != 0) std::remove(draft.c_str());
}

}  // namespace tilewright::vulkan
