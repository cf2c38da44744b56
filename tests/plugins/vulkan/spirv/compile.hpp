#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "core/device/registry.hpp"

namespace tilewright::test {

/// The Vulkan plugin's binary of a kernel that has 32 threads and 16 bytes of arguments.
inline std::vector<uint32_t> compile_to_spirv(const char* text) {
  const std::string bytes = core::find_plugin("vulkan")->compile(
      {sizeof(TwSource), "spirv", "probe",
       "#define WORKGROUP_SIZE 32\n#define SUBGROUP_SIZE 32\n#define ARGUMENT_BYTES 16\n", text});
  std::vector<uint32_t> words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

}  // namespace tilewright::test
