// Real processes, which are this program again, tuning through the shared runtime.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <tilewright/cache.hpp>
#include <tilewright/tuning.hpp>

#include <csignal>
#include <random>
#include <sstream>
#include <thread>

#include "tests/tuner/fixture.hpp"
#include "tests/tuner/softmax_calls.hpp"

namespace tilewright::test {
namespace {

// Calls softmax on the lengths from FIRST to LAST, and notes each in the file DONE once it returns.
TEST(Child, DISABLED_Calls) {
  const Device device(std::getenv("DEVICE"));
  Settings settings = Settings::from_environment();
  settings.budget_seconds = settings.tuning == TuningMode::background ? 100 : 0;
  settings.neighbour_ratio = 1;
  // Like the shared runtime, it is still there at exit.
  static const Runtime* const runtime = new Runtime(settings);
  const int done = open(std::getenv("DONE"), O_WRONLY | O_CREAT | O_APPEND, 0600);
  for (int length = std::stoi(std::getenv("FIRST")); length <= std::stoi(std::getenv("LAST"));
       ++length) {
    ASSERT_TRUE(softmax_is_right(*runtime, device, length));
    dprintf(done, "%d\n", length);
  }
  if (const char* delay = std::getenv("EXIT_AFTER")) {
    std::thread([device] {
      for (int length = 100;; ++length) softmax_is_right(*runtime, device, length);
    }).detach();
    usleep(std::stoi(delay) * 1000);
  }
  if (settings.tuning == TuningMode::cache_only) {
    EXPECT_THAT(read_file("/proc/self/maps"),
                testing::Not(testing::ContainsRegex("shaderc|nvrtc")));
  }
}

class ProcessesTest : public TuningFixture {
 protected:
  pid_t start(int first, int last, const std::string& mode = "first-call") {
    std::vector<std::string> variables = {
        "DEVICE=" + device().name(),      "FIRST=" + std::to_string(first),
        "LAST=" + std::to_string(last),   "DONE=" + folder / "done",
        "TILEWRIGHT_CACHE=" + cache_path, "TILEWRIGHT_TUNING=" + mode,
        "TILEWRIGHT_VULKAN_VALIDATION=0", "GTEST_FILTER=Child.*",
        "GTEST_ALSO_RUN_DISABLED_TESTS=1"};
    std::vector<char*> environment;
    environment.reserve(variables.size());
    for (std::string& variable : variables) environment.push_back(variable.data());
    for (char** each = environ; *each != nullptr; ++each) {
      if (!std::string_view(*each).starts_with("GTEST_")) environment.push_back(*each);
    }
    environment.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    std::string program = "/proc/self/exe";
    char* const arguments[] = {program.data(), nullptr};
    pid_t child = 0;
    const int error =
        posix_spawn(&child, program.c_str(), &actions, nullptr, arguments, environment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category());
    return child;
  }
  static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }
  std::vector<int> lengths_done() const {
    std::istringstream text(read_file(folder / "done"));
    return {std::istream_iterator<int>(text), {}};
  }
  void expect_all_done_are_stored() {
    const Runtime runtime(settings(TuningMode::cache_only));
    for (const int length : lengths_done()) {
      EXPECT_TRUE(is_covered(runtime, device(), softmax_line(length))) << length;
    }
    EXPECT_THAT(verify_cache(cache_path), testing::IsEmpty());
  }
};

TEST_P(ProcessesTest, SixteenTuneIntoOneFile) {
  std::vector<pid_t> children(16);
  for (int i = 0; i < 16; ++i) children[i] = start(10 + i, 11 + i);
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  EXPECT_EQ(list_cache(cache_path).size(), 17);
  expect_all_done_are_stored();
}

TEST_P(ProcessesTest, CacheOnlyNeverOpensACompiler) {
  ASSERT_TRUE(softmax_is_right(Runtime(settings()), device(), 10));
  EXPECT_EQ(status_of(start(10, 10, "cache-only")), 0);
  EXPECT_NE(status_of(start(11, 11, "cache-only")), 0);
}

TEST_P(ProcessesTest, KillsLoseNoCommittedWinner) {
  const char* wanted = std::getenv("TILEWRIGHT_TEST_KILLS");
  std::mt19937 random(1);
  for (int round = 0; round < (wanted ? std::stoi(wanted) : 4); ++round) {
    const std::vector<int> before = lengths_done();
    const pid_t child = start(before.empty() ? 10 : before.back() + 1, 1'000'000);
    while (lengths_done().size() == before.size()) {
      ASSERT_EQ(waitpid(child, nullptr, WNOHANG), 0) << "the child has ended by itself";
      usleep(10'000);
    }
    usleep(random() % 200'000);
    kill(child, SIGKILL);
    status_of(child);
  }
  expect_all_done_are_stored();
}

TEST_P(ProcessesTest, ExitDoesNotWaitForTheBackgroundWorkersQueue) {
  EXPECT_EQ(status_of(start(100, 140, "background")), 0);
  EXPECT_EQ(lengths_done().size(), 41);
  EXPECT_LT(list_cache(cache_path).size(), 41);
}

TEST_P(ProcessesTest, ExitWaitsForAnotherThreadsFirstCall) {
  for (const char* milliseconds : {"20", "100", "300"}) {
    setenv("EXIT_AFTER", milliseconds, 1);
    EXPECT_EQ(status_of(start(1, 0)), 0) << milliseconds;
  }
  unsetenv("EXIT_AFTER");
}

TEST_P(ProcessesTest, AForkedChildGetsAnErrorThatNamesForkAndLeavesTheParentAlone) {
  std::optional<Runtime> runtime(settings(TuningMode::background));
  std::optional<Tensor> input = softmax_input(10, device());
  ASSERT_TRUE(softmax_is_right(*runtime, device(), 10));
  const pid_t child = fork();
  if (child == 0) {
    const auto names_fork = [](const auto& work) {
      return testing::Value(work, testing::ThrowsMessage<Error>(testing::HasSubstr("fork")));
    };
    const bool refused = names_fork([&] { Operator("softmax dim=-1", runtime).call(*input); }) &&
                         names_fork([&] { input->values(); }) &&
                         names_fork([&] { runtime->wait_for_tuning(); }) &&
                         names_fork([] { Device::best(); });
    input.reset();
    runtime.reset();
    _exit(refused ? 0 : 1);
  }
  EXPECT_EQ(status_of(child), 0);
  runtime->wait_for_tuning();
  EXPECT_TRUE(softmax_is_right(*runtime, device(), 10));
  EXPECT_EQ(list_cache(cache_path).size(), 1);
}

TILEWRIGHT_ON_EACH_BACKEND(ProcessesTest);

}  // namespace
}  // namespace tilewright::test
