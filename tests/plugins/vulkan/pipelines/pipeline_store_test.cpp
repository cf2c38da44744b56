// Lavapipe keeps nothing in a pipeline cache, so the files are tested without a driver.
#include "plugins/vulkan/pipelines/pipeline_store.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "tests/support/temporary_folder.hpp"

namespace tilewright::vulkan {
namespace {

namespace fs = std::filesystem;

class PipelineStore : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* home = std::getenv("XDG_CACHE_HOME")) old_home_ = home;
    setenv("XDG_CACHE_HOME", (folder_ / "home").c_str(), 1);
  }
  void TearDown() override {
    old_home_ ? setenv("XDG_CACHE_HOME", old_home_->c_str(), 1) : unsetenv("XDG_CACHE_HOME");
  }

  static StoredPipeline stored(uint32_t kernel, uint32_t driver_version = 1) {
    return {VkPhysicalDeviceProperties{.driverVersion = driver_version}, {&kernel, 1}};
  }
  fs::directory_iterator files() const {
    return fs::directory_iterator(folder_ / "home/tilewright/vulkan-pipelines");
  }

  test::TemporaryFolder folder_;

 private:
  std::optional<std::string> old_home_;
};

TEST_F(PipelineStore, GivesBackOnlyWhatThisDriverWroteForThisKernel) {
  const std::string data("machine\0code", 12);
  EXPECT_EQ(stored(1).read(), "");
  stored(1).write(data);
  EXPECT_EQ(stored(1).read(), data);
  EXPECT_EQ(stored(2).read(), "");
  EXPECT_EQ(stored(1, 2).read(), "");
}

TEST_F(PipelineStore, IgnoresADamagedFile) {
  stored(1).write("machine code");
  const fs::path file = files()->path();
  std::fstream(file, std::ios::in | std::ios::out).seekp(-1, std::ios::end) << '!';
  EXPECT_EQ(stored(1).read(), "");
  fs::resize_file(file, 5);
  EXPECT_EQ(stored(1).read(), "");
}

TEST_F(PipelineStore, StaysBoundedAndNeverMixesKernelsUp) {
  constexpr uint32_t kKernels = 5000;
  for (uint32_t i = 0; i < kKernels; ++i) stored(i).write(std::to_string(i));
  const auto count = std::distance(files(), {});
  EXPECT_LE(count, 2048);
  int found = 0;
  for (uint32_t i = 0; i < kKernels; ++i) {
    const std::string data = stored(i).read();
    if (data.empty()) continue;
    EXPECT_EQ(data, std::to_string(i));
    ++found;
  }
  EXPECT_EQ(found, count);
}

TEST_F(PipelineStore, DoesWithoutAFolderThatCannotBeMade) {
  std::ofstream(folder_ / "home") << "a file";
  stored(1).write("machine code");
  EXPECT_EQ(stored(1).read(), "");
}

}  // namespace
}  // namespace tilewright::vulkan
