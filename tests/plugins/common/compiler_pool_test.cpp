#include "plugins/common/compiler_pool.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>

namespace tilewright::plugin {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;

const std::string kLibraries =
    std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib";
const std::string kStandIn = kLibraries + "/libcompiler_stand_in.so";
const std::string kProgram = kLibraries + "/tilewright-plugins/kernel-compiler";

CompilerPool pool_of(const LibraryPaths& paths = {"/no/such.so", kStandIn},
                     const std::string& program = kProgram) {
  return CompilerPool({"Fake", "fake", paths}, program);
}

bool echoes(const std::string& text) {
  return pool_of().compile({"probe", text, "Code"}).binary == text;
}
pid_t helper_id() { return std::stoi(pool_of().compile({"probe", "text", "Code"}).log); }

template <class Exception = Failure>
auto fails_with(TwStatus status, const std::string& text) {
  return Throws<Exception>(
      AllOf(Property(&Failure::status, status), Property(&Failure::what, HasSubstr(text))));
}

bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);  // a deadlock fails
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(SharedLibrary, OpensTheFirstThatLoadsOrSaysWhyNot) {
  const LibraryPaths paths{"", "/no/such.so", kStandIn};
  const SharedLibrary library("Fake", paths);
  EXPECT_EQ(library.path(), kStandIn);
  EXPECT_THAT(loaded_first({"/no/such.so", kStandIn}),
              testing::ElementsAre(kStandIn, "/no/such.so"));
  EXPECT_THAT([&] { library.find<void (*)()>("fakeNew"); },
              fails_with(TW_UNAVAILABLE, "lacks fakeNew"));
  EXPECT_THAT([] { SharedLibrary("Fake", {"/no/such.so"}); },
              fails_with(TW_UNAVAILABLE, "Fake is not installed (/no/such.so: "));
  EXPECT_FALSE(SharedLibrary::try_open("Fake", {""}));
}

TEST(CompilerPool, CompilesInOneOtherProcess) {
  EXPECT_EQ(pool_of().library_path(), kStandIn);
  EXPECT_THAT(pool_of().compile({"probe", "text", "Code", {"-a", "-b c"}}).log,
              EndsWith(" -a -b c"));
  EXPECT_TRUE(echoes(std::string(8 << 20, 'x')));
  const pid_t helper = helper_id();
  EXPECT_NE(helper, getpid());
  EXPECT_THAT([] { pool_of().compile({"probe", "refuse", "Code", {"why"}}); },
              fails_with(TW_COMPILE_FAILED, "why"));
  EXPECT_EQ(helper_id(), helper);
}

TEST(CompilerPool, SaysWhatIsMissing) {
  EXPECT_THAT([] { pool_of({"/no/such.so"}).library_path(); },
              fails_with(TW_UNAVAILABLE, "Fake is not installed"));
  EXPECT_THAT([] { pool_of({kStandIn}, "/no/such").library_path(); },
              fails_with<HelperLost>(TW_UNAVAILABLE, "cannot start /no/such"));
}

TEST(CompilerPool, OutlivesItsHelpers) {
  EXPECT_THAT([] { echoes("crash"); },
              fails_with<HelperLost>(TW_COMPILE_FAILED, "Fake crashed with signal 6\nchatter"));
  const pid_t helper = helper_id();
  kill(helper, SIGKILL);
  EXPECT_NE(helper_id(), helper);
  EXPECT_EQ(waitpid(helper, nullptr, WNOHANG), -1) << "it is left as a zombie";
}

TEST(CompilerPool, LeavesClosedStandardDescriptorsClosed) {
  for (int closed = 1; closed < 8; ++closed) {
    EXPECT_TRUE(holds_in_a_child([&] {
      for (const int descriptor : {0, 1, 2}) {
        if ((closed >> descriptor & 1) != 0) close(descriptor);
      }
      bool is_right = echoes("first");
      for (const int descriptor : {0, 1, 2}) {
        if ((closed >> descriptor & 1) != 0) is_right &= fcntl(descriptor, F_GETFD) == -1;
      }
      return is_right && echoes("second");
    })) << closed;
  }
}

TEST(CompilerPool, WorksForAnApplicationThatIgnoresItsChildren) {
  EXPECT_TRUE(holds_in_a_child([] {
    std::signal(SIGCHLD, SIG_IGN);
    const bool is_reported = testing::Value([] { echoes("crash"); }, Throws<HelperLost>());
    return is_reported && echoes("text");
  }));
}

TEST(CompilerPool, HelpersKeepNoDescriptorOfTheApplication) {
  EXPECT_TRUE(holds_in_a_child([] {
    int ends[2];
    if (pipe(ends) != 0 || !echoes("text")) return false;
    close(ends[1]);
    pollfd reader{.fd = ends[0]};
    return poll(&reader, 1, 0) == 1 && (reader.revents & POLLHUP) != 0;
  }));
}

TEST(CompilerPool, AForkedProcessStartsItsOwnHelpers) {
  const pid_t helper = helper_id();
  EXPECT_TRUE(holds_in_a_child([&] { return helper_id() != helper; }));
  EXPECT_EQ(helper_id(), helper);
}

TEST(CompilerPool, ThreadsGetTheirOwnAnswersWhileTheProcessForks) {
  ASSERT_TRUE(echoes("first"));
  std::atomic<bool> is_done = false;
  std::vector<std::jthread> threads;
  for (const char* text : {"one", "two", "three"}) {
    threads.emplace_back([&is_done, text] {
      while (!is_done) EXPECT_TRUE(echoes(text));
    });
  }
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(holds_in_a_child([] { return echoes("child"); }));
  is_done = true;
}

}  // namespace
}  // namespace tilewright::plugin
