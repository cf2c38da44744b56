#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

// Test programs hold the library's layers themselves, so its plugins do not lie beside them.
int main(int argc, char** argv) {
  const auto root = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  setenv("TILEWRIGHT_PLUGIN_PATH", (root / "lib" / "tilewright-plugins").c_str(), 0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
