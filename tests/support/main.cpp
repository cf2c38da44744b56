#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

// Test programs hold the library's layers themselves, so its plugins do not lie beside them.
int main(int argc, char** argv) {
  const auto root = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  setenv("TILEWRIGHT_PLUGIN_PATH", (root / "lib" / "tilewright-plugins").c_str(), 0);
  // Where the layers are installed, their first error makes every later Vulkan call fail.
  setenv("TILEWRIGHT_VULKAN_VALIDATION", "1", 0);
  if (std::filesystem::exists(TILEWRIGHT_VULKAN_LAYERS)) {
    setenv("VK_ADD_LAYER_PATH", TILEWRIGHT_VULKAN_LAYERS, 0);
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
