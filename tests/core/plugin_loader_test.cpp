#include "core/device/plugin_loader.hpp"

#include <tilewright/error.hpp>

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "core/device/registry.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tilewright::core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const PluginFile& a_plugin() {
  return *std::ranges::find_if(plugin_files(),
                               [](const auto& file) { return file.plugin != nullptr; });
}

TEST(PluginLoader, SkipsWhatIsNoPluginAndSaysWhy) {
  const test::TemporaryFolder folder;
  test::write_file(folder / "a.so", "not a library");
  std::filesystem::create_symlink(a_plugin().path, folder / "b.so");
  std::filesystem::copy_file(a_plugin().path, folder / "c.so");
  const std::vector<PluginFile> files = load_plugins({folder.path(), folder / "missing"});
  ASSERT_EQ(files.size(), 3);
  EXPECT_FALSE(files[0].plugin);
  EXPECT_THAT(files[0].problem, HasSubstr("a.so"));
  EXPECT_TRUE(files[1].plugin);
  EXPECT_THAT(files[2].problem, HasSubstr("is already the"));
}

TEST(PluginLoader, AnEmptyItemIsNotTheWorkingDirectory) {
  const std::string before = std::getenv("TILEWRIGHT_PLUGIN_PATH");
  setenv("TILEWRIGHT_PLUGIN_PATH", ":/one::/two:", 1);
  const std::vector<std::string> folders = plugin_folders();
  setenv("TILEWRIGHT_PLUGIN_PATH", before.c_str(), 1);
  EXPECT_THAT(folders,
              testing::ElementsAre("/one", "/two", testing::EndsWith("/tilewright-plugins")));
}

TEST(Plugin, TakesALongerTableButNoOtherMajorVersion) {
  struct {
    TwPlugin table = a_plugin().plugin->table();
    void* later_entry = nullptr;
  } longer;
  longer.table.struct_size = sizeof longer;
  EXPECT_EQ(Plugin(&longer.table).name(), a_plugin().plugin->name());

  const auto open = [&] { return Plugin(&longer.table); };
  longer.table.struct_size = offsetof(TwPlugin, launch);
  EXPECT_THAT(open, ThrowsMessage<Error>(HasSubstr("lacks a required entry")));
  longer.table.abi_major = TW_ABI_MAJOR + 1;
  EXPECT_THAT(open, ThrowsMessage<Error>(HasSubstr("plugin ABI 2")));
  EXPECT_THAT([] { return Plugin(nullptr); }, ThrowsMessage<Error>(HasSubstr("start-up failed")));
}

TEST(Registry, AnUnknownDeviceIsBadInput) {
  for (const char* name : {"metal", "vulkan:99", "vulkan:", "vulkan:0x", ""}) {
    EXPECT_THAT([&] { find_device(name); },
                ThrowsMessage<InvalidArgument>(HasSubstr("the usable devices are")));
  }
}

}  // namespace
}  // namespace tilewright::core
