// Random programs in the kernel language, against the host's run of them. They mix what a compiler
// knows with what only the device does, in every kind of branch, loop and jump.
#include <fmt/format.h>

#include <array>
#include <functional>
#include <random>

#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {
namespace {

constexpr uint32_t kWords = 4;
constexpr int kFunctions = 4;
constexpr int kDepth = 3;

/// What a function has: `v`, which it shares with its caller, a parameter, and the loops' counters.
struct Frame {
  std::array<uint32_t, kWords>& v;
  uint32_t p;
  std::array<uint32_t, kDepth + 1> counters{};
  uint32_t result = 0;
};

enum class Jump { none, breaks, continues, returns };

template <class Result>
struct Code {
  std::string text;
  std::function<Result(Frame&)> run;
};
using Value = Code<uint32_t>;
using Condition = Code<bool>;
using Statement = Code<Jump>;

class Program {
 public:
  explicit Program(unsigned seed) : random_(seed) {
    for (int i = 0; i < kFunctions; ++i) {
      const Statement body = sequence(block(kDepth, 0), returning());
      text_ += fmt::format("FN u32 f{}(INOUT_ARRAY(u32, v, {}), u32 p) {{\n{}}}\n", i, kWords,
                           body.text);
      functions_.push_back(body);
    }
    text_ += fmt::format(R"(KERNEL {{
        u32 v[{0}];
        UNROLL for (i32 i = 0; i < {0}; ++i) v[i] = i == 0 ? word(thread_id()) : u32(i);
        u32 hash = f{1}(v, 2u);
        UNROLL for (i32 i = 0; i < {0}; ++i) hash = hash * 31u + v[i];
        set_word(thread_id(), hash);
      }})",
                         kWords, kFunctions - 1);
  }

  const std::string& text() const { return text_; }

  uint32_t result_for(uint32_t word) const {
    std::array<uint32_t, kWords> v = {word, 1, 2, 3};
    Frame frame{v, 2};
    functions_.back().run(frame);
    for (const uint32_t each : v) frame.result = frame.result * 31 + each;
    return frame.result;
  }

 private:
  uint32_t below(uint32_t count) { return random_() % count; }

  Value value(int depth, int loops) {
    const uint32_t n = below(kWords);
    switch (below(depth > 0 ? 9 : 4)) {
      case 0:
        return {fmt::format("{}u", n), [=](Frame&) { return n; }};
      case 1:
        return {"p", [](Frame& f) { return f.p; }};
      case 2:
        if (loops == 0) break;
        return {fmt::format("i{}", n % loops), [=](Frame& f) { return f.counters[n % loops]; }};
      case 3:
        break;
      case 4: {
        const Value index = value(depth - 1, loops);
        return {fmt::format("v[{} % {}u]", index.text, kWords),
                [=](Frame& f) { return f.v[index.run(f) % kWords]; }};
      }
      case 5: {
        const Condition c = condition(depth - 1, loops);
        const Value a = value(depth - 1, loops), b = value(depth - 1, loops);
        return {fmt::format("({} ? {} : {})", c.text, a.text, b.text),
                [=](Frame& f) { return c.run(f) ? a.run(f) : b.run(f); }};
      }
      default: {
        const Value a = value(depth - 1, loops), b = value(depth - 1, loops);
        return {fmt::format("({} * 3u - ({} >> {}))", a.text, b.text, n),
                [=](Frame& f) { return a.run(f) * 3 - (b.run(f) >> n); }};
      }
    }
    return {fmt::format("v[{}]", n), [=](Frame& f) { return f.v[n]; }};
  }

  Condition condition(int depth, int loops) {
    if (depth == 0 || below(2) == 0) {
      const Value a = value(depth, loops);
      return {fmt::format("({} % 3u == 1u)", a.text), [=](Frame& f) { return a.run(f) % 3 == 1; }};
    }
    const Condition a = condition(depth - 1, loops), b = condition(depth - 1, loops);
    const bool both = below(2) == 0;
    return {fmt::format("(!{} {} {})", a.text, both ? "&&" : "||", b.text),
            [=](Frame& f) { return both ? !a.run(f) && b.run(f) : !a.run(f) || b.run(f); }};
  }

  static Statement sequence(const Statement& a, const Statement& b) {
    return {a.text + b.text, [=](Frame& f) {
              const Jump jump = a.run(f);
              return jump == Jump::none ? b.run(f) : jump;
            }};
  }

  Statement returning(int loops = 0) {
    const Value a = value(1, loops);
    return {fmt::format("return {};\n", a.text), [=](Frame& f) {
              f.result = a.run(f);
              return Jump::returns;
            }};
  }

  Statement jump(int loops) {
    if (loops == 0 || below(4) == 0) return returning(loops);
    const Jump kind = below(2) == 0 ? Jump::breaks : Jump::continues;
    return {kind == Jump::breaks ? "break;\n" : "continue;\n", [=](Frame&) { return kind; }};
  }

  Statement assignment(int loops) {
    const Value index = value(0, loops), a = value(2, loops);
    return {fmt::format("v[{} % {}u] += {};\n", index.text, kWords, a.text), [=](Frame& f) {
              f.v[index.run(f) % kWords] += a.run(f);
              return Jump::none;
            }};
  }

  Statement call(int loops) {
    const size_t callee = functions_.size() - 1;
    const Value argument = value(1, loops);
    return {fmt::format("p = f{}(v, {});\n", callee, argument.text), [=, this](Frame& f) {
              Frame inner{f.v, argument.run(f)};
              functions_[callee].run(inner);
              f.p = inner.result;
              return Jump::none;
            }};
  }

  Statement selection(const Statement& a, const Statement& b, int loops) {
    const Condition c = condition(1, loops);
    return {fmt::format("if ({}) {{\n{}}} else {{\n{}}}\n", c.text, a.text, b.text),
            [=](Frame& f) { return c.run(f) ? a.run(f) : b.run(f); }};
  }

  /// The first case falls through.
  Statement cases(int depth, int loops) {
    const Value selector = value(1, loops);
    const Statement a = statement(depth, loops), b = statement(depth, loops), c = assignment(loops);
    return {fmt::format(
                "switch (i32({} % 3u)) {{\ncase 0: {{{}}}\ndefault: {{{}}} break;\ncase 2: {}}}\n",
                selector.text, a.text, b.text, c.text),
            [=, both = sequence(a, b)](Frame& f) {
              const uint32_t chosen = selector.run(f) % 3;
              const Jump jump = (chosen == 0 ? both : chosen == 1 ? b : c).run(f);
              return jump == Jump::breaks ? Jump::none : jump;
            }};
  }

  Statement loop(int depth, int loops) {
    const Value bound = value(0, loops);
    const Statement body = block(depth, loops + 1);
    const char* hint = below(3) == 0 ? "NO_UNROLL" : "UNROLL";
    const bool tests_first = below(4) != 0;
    return {
        fmt::format(
            fmt::runtime(
                tests_first ? "{0} for (u32 i{1} = 0u; i{1} < {2} % 4u; ++i{1}) {{\n{3}}}\n"
                            : "{{ u32 i{1} = 0u; {0} do {{\n{3}}} while (++i{1} < {2} % 4u); }}\n"),
            hint, loops, bound.text, body.text),
        [=](Frame& f) {
          uint32_t& i = f.counters[loops];
          for (i = 0; (i == 0 && !tests_first) || i < bound.run(f) % 4; ++i) {
            const Jump jump = body.run(f);
            if (jump == Jump::returns) return jump;
            if (jump == Jump::breaks) break;
          }
          return Jump::none;
        }};
  }

  Statement statement(int depth, int loops) {
    const uint32_t kind = below(depth > 0 ? 9 : 4);
    if (kind == 2 && !functions_.empty() && loops < 2) return call(loops);
    if (kind <= 2) return assignment(loops);
    if (kind == 5) return cases(depth - 1, loops);
    if (kind > 5) return loop(depth - 1, loops);
    const Statement a = kind == 3 ? jump(loops) : block(depth - 1, loops);
    return selection(a, assignment(loops), loops);
  }

  Statement block(int depth, int loops) {
    const Statement first = statement(depth, loops);
    return sequence(first, statement(depth, loops));
  }

  std::mt19937 random_;
  std::string text_;
  std::vector<Statement> functions_;
};

using ControlFlow = KernelTest;

TEST_P(ControlFlow, RandomProgramsComputeWhatTheHostDoes) {
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    const Program program(seed);
    Words words(2 * lanes()), expected;
    std::ranges::generate(words, std::mt19937(seed));
    for (const uint32_t word : words) expected.push_back(program.result_for(word));
    EXPECT_EQ(run({.text = program.text()}, words), expected) << "seed " << seed << ":\n"
                                                              << program.text();
  }
}

TILEWRIGHT_ON_EACH_BACKEND(ControlFlow);

}  // namespace
}  // namespace tilewright::test
