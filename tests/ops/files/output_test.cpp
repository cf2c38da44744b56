#include <tilewright/error.hpp>
#include <tilewright/files.hpp>

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>

#include "ops/files/file.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

class OutputDeathTest : public testing::Test {
 protected:
  OutputDeathTest() {
    test::write_file(real, "older");
    fs::permissions(real, fs::perms(0600));
    fs::create_symlink("real", link);
  }
  ~OutputDeathTest() override { EXPECT_THAT(folder.names(), testing::ElementsAre("link", "real")); }

  [[noreturn]] void exit_well_if_a_full_disk_is_an_error() const {
    signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      write_output(link, std::string(2000, 'x'));
    } catch (const Error&) {
      _exit(0);
    }
    _exit(1);
  }
  [[noreturn]] void print_to_closed_descriptors_while_writing() const {
    for (const int descriptor : {0, 1, 2}) close(descriptor);
    ops::OutputFile file(link);
    for (const int descriptor : {0, 1, 2}) {
      if (write(descriptor, "noise", 5) > 0) _exit(1);
    }
    file.write("newer", 5);
    file.commit();
    _exit(0);
  }

  test::TemporaryFolder folder;
  std::string real = folder / "real";
  std::string link = folder / "link";
};

TEST_F(OutputDeathTest, AFullDiskLeavesTheFileBehindALinkAsItWas) {
  EXPECT_EXIT(exit_well_if_a_full_disk_is_an_error(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(test::read_file(real), "older");
}

TEST_F(OutputDeathTest, KeepsItsLinkAndPermissionsAndTakesNoStandardDescriptor) {
  EXPECT_EXIT(print_to_closed_descriptors_while_writing(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(test::read_file(real), "newer");
  EXPECT_EQ(fs::status(real).permissions(), fs::perms(0600));
}

}  // namespace
}  // namespace tilewright
