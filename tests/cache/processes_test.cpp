#include <sys/wait.h>
#include <unistd.h>
#include <tilewright/cache.hpp>

#include <csignal>
#include <functional>
#include <random>

#include "tests/cache/fixture.hpp"

namespace tilewright::cache {
namespace {

using testing::IsEmpty;

pid_t in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

bool succeeds(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::string line_of(int process, int number) {
  return std::to_string(process) + "-" + std::to_string(number);
}

class ProcessesTest : public CacheFixture {
 protected:
  static constexpr int kProcesses = 16;
  static constexpr int kResults = 6;

  void expect_sixteen_lose_nothing() {
    std::vector<pid_t> children(kProcesses);
    for (int process = 0; process < kProcesses; ++process) {
      children[process] = in_child([&] {
        Cache::Options patient = options(path);
        patient.busy_timeout_ms = 60'000;
        Cache cache(patient);
        bool stored = true;
        for (int i = 0; i < kResults; ++i) {
          stored &= !has_result(cache, line_of(process, i));
          stored &= cache.store(result_for(line_of(process, i)));
        }
        return stored;
      });
    }
    for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
    EXPECT_EQ(list_cache(path).size(), kProcesses * kResults);
    EXPECT_THAT(verify_cache(path), IsEmpty());
  }
};

TEST_F(ProcessesTest, SixteenShareANewFile) {
  expect_sixteen_lose_nothing();
  EXPECT_THAT(folder.names(), testing::ElementsAre("cache.sqlite"));
}

TEST_F(ProcessesTest, SixteenShareAFileThatWasLeftInWalMode) {
  store_in(path, {});
  leave_in_log({.ranges = {{"family", kScope, "1", "9"}}});
  expect_sixteen_lose_nothing();
  EXPECT_EQ(Cache(options(path)).ranges("family", kScope).size(), 1);
}

TEST_F(ProcessesTest, SixteenSetADamagedFileAsideOnce) {
  test::write_file(path, std::string(9000, 'x'));
  expect_sixteen_lose_nothing();
  EXPECT_THAT(folder.names(), testing::ElementsAre("cache.sqlite", testing::HasSubstr("damaged")));
}

TEST_F(ProcessesTest, TwoHundredKillsLoseNoCommittedWinner) {
  std::mt19937 random(1);
  std::vector<std::string> committed;
  for (int process = 0; process < 200; ++process) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    const pid_t child = in_child([&] {
      Cache cache(options(path));
      for (int i = 0; cache.store(result_for(line_of(process, i))); ++i) {
        if (write(ends[1], "+", 1) != 1) break;
      }
      return false;
    });
    close(ends[1]);

    // Every other child gets past opening the file, however slow the machine is.
    char mark = 0;
    int commits = process % 2 == 1 ? static_cast<int>(read(ends[0], &mark, 1)) : 0;
    usleep(random() % 4000);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status)) << "a store failed in process " << process;
    while (read(ends[0], &mark, 1) == 1) ++commits;
    close(ends[0]);
    for (int i = 0; i < commits; ++i) committed.push_back(line_of(process, i));
  }

  EXPECT_GE(committed.size(), 100);
  Cache cache(options(path));
  for (const std::string& line : committed) EXPECT_TRUE(has_result(cache, line)) << line;
  EXPECT_THAT(verify_cache(path), IsEmpty());
  EXPECT_THAT(warnings, IsEmpty());
}

}  // namespace
}  // namespace tilewright::cache
