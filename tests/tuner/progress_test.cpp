// The line that a network's first call shows on a terminal.
#include <fcntl.h>
#include <unistd.h>
#include <tilewright/network.hpp>

#include <array>
#include <cstdlib>

#include "tests/tuner/fixture.hpp"

namespace tilewright::test {
namespace {

using testing::HasSubstr;

class ProgressTest : public TuningFixture {
 protected:
  /// What a first call writes to standard error while that is `to`, whose other end is `from`.
  std::string shown(int to, int from) {
    const Network network(Graph::parse(R"(input %x f32[1,4]
                                          %a = cumsum input=%x dim=1
                                          %b = sum input=%a dim=1
                                          output y %b)",
                                       {}),
                          {.device = device(), .runtime = Runtime(settings())});
    const Tensor x = Tensor::from_values(std::vector(4, 1.0F), DType::f32, {1, 4}, device());
    const int saved = dup(STDERR_FILENO);
    dup2(to, STDERR_FILENO);
    EXPECT_NO_THROW(network(x));
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(to);

    std::string text;
    std::array<char, 256> part{};
    for (ssize_t count = 0; (count = read(from, part.data(), part.size())) > 0;) {
      text.append(part.data(), count);
    }
    close(from);
    return text;
  }
  std::string shown_on_terminal() {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    return shown(open(ptsname(terminal), O_WRONLY | O_NOCTTY), terminal);
  }
};

TEST_P(ProgressTest, ATerminalSeesTheProblemsCountedAndTheLineErased) {
  const std::string text = shown_on_terminal();
  for (const char* count : {"0/2 problems", "1/2 problems", "2/2 problems"}) {
    EXPECT_THAT(text, HasSubstr(count));
  }
  EXPECT_THAT(text, testing::EndsWith("\r\033[K"));
  EXPECT_EQ(shown_on_terminal(), "") << "with nothing left to tune";
}

TEST_P(ProgressTest, APipeGetsNothing) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(shown(ends[1], ends[0]), "");
}

TILEWRIGHT_ON_EACH_BACKEND(ProgressTest);

}  // namespace
}  // namespace tilewright::test
