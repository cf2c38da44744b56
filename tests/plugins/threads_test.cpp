// The prelude's ids, subgroups, barriers and memory accesses.
#include <fmt/format.h>

#include <bit>
#include <cstdlib>
#include <numeric>

#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {
namespace {

using testing::Each;
using testing::ElementsAre;

Words counting(size_t count, uint32_t first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

class Threads : public KernelTest {};

TEST_P(Threads, LavapipeHasTheWidthThatWasAskedFor) {
  const char* bits = std::getenv("LP_NATIVE_VECTOR_WIDTH");
  if (bits == nullptr || device().description().is_gpu) GTEST_SKIP() << "no width was asked for";
  EXPECT_EQ(32 * lanes(), std::stoi(bits));
}

TEST_P(Threads, IdsNumberEveryThreadOnce) {
  const int threads = 3 * lanes();
  const Words results = run({R"(KERNEL {
    i32 own = workgroup_id() * WORKGROUP_SIZE + thread_id();
    set_word(own, word(own) + u32(workgroup_id() << 16 | subgroup_id() << 8 | lane_id()));
  })",
                             3},
                            Words(5 * threads), 5);
  for (int i = 0; i < 5 * threads; ++i) {
    ASSERT_EQ(results[i], (i / threads) << 16 | (i % threads / lanes()) << 8 | i % lanes());
  }
}

TEST_P(Threads, TheLargestWorkgroupRuns) {
  const int threads = core_device().target().max_workgroup_size;
  EXPECT_EQ(run({"KERNEL { set_word(thread_id(), u32(thread_id())); }", threads / lanes()},
                Words(threads)),
            counting(threads));
}

TEST_P(Threads, AGridOverOneAxisLimitRunsEachWorkgroupOnce) {
  constexpr uint32_t kWorkgroups = 2 * 65535 + 2;  // three rows, with a spare workgroup
  Words results = run({"KERNEL { if (thread_id() == 0) atomic_add_u32("
                       "word_address(workgroup_id()), 1u); }",
                       1},
                      Words(kWorkgroups + 8), kWorkgroups);
  EXPECT_THAT(std::span(results).last(8), Each(0U));
  EXPECT_EQ(std::count(results.begin(), results.end(), 1U), kWorkgroups);
}

TEST_P(Threads, ShufflesAndVotesStayInTheSubgroup) {
  const int threads = 2 * lanes();
  const Words results = run({R"(KERNEL {
    u32 own = u32(thread_id());
    u64 ballot = subgroup_ballot(thread_id() % 3 == 0);
    set_word(8 * thread_id(), shuffle(own, (lane_id() * 3 + 1) % SUBGROUP_SIZE));
    set_word(8 * thread_id() + 1, shuffle_xor(own, SUBGROUP_SIZE / 2 + 1));
    set_word(8 * thread_id() + 2, shuffle_up(own, 2));
    set_word(8 * thread_id() + 3, shuffle_down(own, 1));
    set_word(8 * thread_id() + 4, u32(ballot));
    set_word(8 * thread_id() + 5, u32(ballot >> 32));
    set_word(8 * thread_id() + 6, subgroup_any(thread_id() == SUBGROUP_SIZE + 1) ? 1u : 0u);
  })"},
                            Words(8 * threads));
  for (int thread = 0; thread < threads; ++thread) {
    const uint32_t* own = &results[8 * static_cast<size_t>(thread)];
    const int lane = thread % lanes();
    const int first = thread - lane;
    uint64_t ballot = 0;
    for (int i = 0; i < lanes(); ++i) ballot |= uint64_t{(first + i) % 3 == 0} << i;
    EXPECT_EQ(own[0], first + (lane * 3 + 1) % lanes());
    EXPECT_EQ(own[1], thread ^ (lanes() / 2 + 1));
    EXPECT_TRUE(lane < 2 || std::cmp_equal(own[2], thread - 2));
    EXPECT_TRUE(lane + 1 == lanes() || std::cmp_equal(own[3], thread + 1));
    EXPECT_EQ(uint64_t{own[5]} << 32 | own[4], ballot);
    EXPECT_EQ(own[6], first > 0 ? 1 : 0);
  }
}

TEST_P(Threads, ASubgroupIsWholeAgainAfterItsLanesHaveParted) {
  const Words results = run({R"(KERNEL {
    if (subgroup_id() == 0) return;
    u32 steps = 0u;
    UNROLL for (i32 i = 0; i < 12; ++i) {
      if (i == lane_id() % 4) continue;
      if (i > 8 + lane_id() % 2) break;
      steps += word(0);
    }
    set_word(thread_id(), shuffle_xor(steps, 1));
  })"},
                            Words(2 * static_cast<size_t>(lanes()), 1));
  for (int lane = 0; lane < lanes(); ++lane) EXPECT_EQ(results[lanes() + lane], 9 - lane % 2);
}

TEST_P(Threads, BarriersOrderSharedMemoryOfEveryType) {
  const uint32_t threads = 4 * lanes();
  const Words results = run({R"(
    SHARED(u16, halves, WORKGROUP_SIZE + 1);
    SHARED(u32x4, packs, WORKGROUP_SIZE);
    SHARED(f32, reals, WORKGROUP_SIZE);
    KERNEL {
      i32 own = thread_id();
      halves[own] = u16(0x10000u + u32(own));
      packs[own] = u32x4(1u, 2u, 3u, 4u);
      reals[own] = f32(own);
      subgroup_barrier();
      set_word(3 * own, u32(reals[own ^ 1]));
      workgroup_barrier();
      set_word(3 * own + 1, u32(halves[WORKGROUP_SIZE - 1 - own]));
      set_word(3 * own + 2, packs[WORKGROUP_SIZE - 1 - own][own & 3]);
    })",
                             4},
                            Words(3 * threads));
  for (uint32_t own = 0; own < threads; ++own) {
    ASSERT_THAT(std::span(results).subspan(size_t{3} * own, 3),
                ElementsAre(own ^ 1, threads - 1 - own, own % 4 + 1));
  }
}

TEST_P(Threads, AllOfSharedMemoryIsThere) {
  const int words = core_device().target().shared_bytes / 4;
  const std::string text = fmt::format(R"(
    SHARED(u32, words, {0});
    KERNEL {{
      for (i32 i = thread_id(); i < {0}; i += WORKGROUP_SIZE) words[{0} - 1 - i] = u32({0} - 1 - i);
      workgroup_barrier();
      for (i32 i = thread_id(); i < {0}; i += WORKGROUP_SIZE) set_word(i, words[i]);
    }})",
                                       words);
  EXPECT_EQ(run({text}, Words(words)), counting(words));
}

TEST_P(Threads, FunctionsChangeTheirInoutParameters) {
  EXPECT_THAT(run({R"(
    CONST i32 COUNT = 1 + 2;
    struct Pair { u32 first; u32 second; };
    FN void bump(INOUT(Pair) pair, INOUT_ARRAY(u32, values, COUNT)) {
      UNROLL for (i32 i = 0; i < COUNT; ++i) values[i] += pair.first;
      NO_UNROLL for (i32 i = 0; i < COUNT; ++i) pair.second += values[i];
    }
    KERNEL {
      if (thread_id() > 0) return;
      Pair pair;
      pair.first = 10u;
      pair.second = 0u;
      u32 values[COUNT];
      UNROLL for (i32 i = 0; i < COUNT; ++i) values[i] = word(i);
      bump(pair, values);
      set_word(0, values[2]);
      set_word(1, pair.second);
    })"},
                  {1, 2, 3}),
              ElementsAre(13, 36, 3));
}

TEST_P(Threads, OnlyInoutParametersChangeTheirArguments) {
  EXPECT_THAT(run({R"(
    FN u32 add_twice(INOUT(u32) total, u32 term) {
      total += term;
      term *= 2u;
      total += term;
      return term;
    }
    FN void add_to_second(INOUT_ARRAY(u32, values, 2)) { add_twice(values[1], values[0]); }
    KERNEL {
      if (thread_id() > 0) return;
      u32 both = word(0);
      u32 copy = both;
      both = add_twice(copy, copy) + both;
      u32 values[2];
      values[0] = word(1);
      values[1] = word(2);
      add_to_second(values);
      set_word(0, 100u * both + copy);
      set_word(1, values[0]);
      set_word(2, values[1]);
    })"},
                  {1, 2, 3}),
              ElementsAre(304, 2, 9));
}

TEST_P(Threads, UnrolledLoopsDoWhatTheySay) {
  EXPECT_THAT(run({R"(KERNEL {
    if (thread_id() > 0) return;
    u32 limit = word(0);
    u32 digits = 0u;
    UNROLL for (i32 i = 1; i < 20; ++i) {
      if (i == 2 || u32(i) == limit - 2u) continue;
      if (u32(i) > limit) break;
      digits = 10u * digits + u32(i);
    }
    set_word(0, digits);
    u32 nested = 0u;
    UNROLL for (i32 i = 2; i >= 0; --i) {
      UNROLL for (i32 j = 1; j <= 4; j *= 4) nested = 10u * nested + u32(i + j);
      UNROLL for (i32 none = 3; none < 3; ++none) nested = 0u;
    }
    set_word(1, nested);
    u32 skipping = 0u;
    UNROLL for (i32 i = 0; i < 16; ++i) skipping = 2u * skipping + u32(++i);
    set_word(2, skipping);
  })"},
                  {6, 0, 0}),
              ElementsAre(1356, 362514, 749));
}

TEST_P(Threads, LoadsAndStoresTouchOnlyTheirBytes) {
  Words data = {0x83828180, 0x87868584, 2, 3, 4, 5, 6, 7};
  data.resize(32, 0xeeeeeeee);
  const Words results = run({R"(KERNEL {
    if (thread_id() > 0) return;
    set_word(8, load_u8(DATA + u64(3)));
    set_word(9, load_u16(DATA + u64(6)));
    store_u8(word_address(10) + u64(1), 0x1234u);
    store_u16(word_address(11) + u64(2), 0x123456u);
    store_u32x2(word_address(14), load_u32x2(word_address(2)));
    store_u32x4(word_address(16), load_u32x4(word_address(4)));
    store_coherent_u32x4(word_address(20), load_once_u32x4(word_address(4)));
    store_u32x4(word_address(24), load_coherent_u32x4(word_address(20)));
    store_coherent_u32(word_address(12), load_coherent_u32(word_address(3)));
    atomic_store_u64(word_address(28), atomic_load_u64(word_address(6)));
  })"},
                            data);
  EXPECT_THAT(std::span(results).subspan(8),
              ElementsAre(0x83, 0x8786, 0xeeee34ee, 0x3456eeee, 3, 0xeeeeeeee, 2, 3, 4, 5, 6, 7, 4,
                          5, 6, 7, 4, 5, 6, 7, 6, 7, 0xeeeeeeee, 0xeeeeeeee));
}

TEST_P(Threads, TheLastWorkgroupSeesWhatAllTheOthersStored) {
  const Words results = run({R"(KERNEL {
    if (thread_id() > 0) return;
    store_coherent_u32(word_address(2 + workgroup_id()), u32(workgroup_id()));
    device_fence();
    if (atomic_add_u32(DATA, 1u) != 999u) return;
    device_fence();
    u32 sum = 0u;
    for (i32 i = 0; i < 1000; ++i) sum += load_coherent_u32(word_address(2 + i));
    set_word(1, sum);
  })"},
                            Words(1002), 1000);
  EXPECT_THAT(std::span(results).first(2), ElementsAre(1000, 999 * 1000 / 2));
}

// Old releases of lavapipe end loops after 65,535 iterations in all.
TEST_P(Threads, LongLoopsRunToTheirEnd) {
  uint32_t expected = 0;
  for (uint32_t i = 0; i < 600 * 600; ++i) expected = expected * 31 + i % 600;
  const Words results = run({R"(KERNEL {
    if (thread_id() > 0) return;
    u32 hash = 0u, count = word(0);
    for (u32 i = 0u; i < count; ++i) {
      for (u32 j = 0u; j < count; ++j) hash = hash * 31u + j;
    }
    set_word(1, hash);
  })"},
                            {600, 0});
  EXPECT_EQ(results[1], expected);
}

TEST_P(Threads, ArgumentBlocksOfEverySizeArrive) {
  for (const int bytes : {16, 120, 128, 136, 264, TW_MAX_ARGUMENT_BYTES}) {
    const Words arguments = counting(bytes / 4 - 2, 0xc0000000);
    const std::string text = fmt::format(R"(KERNEL {{
      if (thread_id() > 0) return;
      set_word(0, u32(argument_i32(8)));
      set_word(1, f32_bits(argument_f32({0} - 4)));
      set_word(2, u32(argument_u64({0} - 8)));
      set_word(3, u32(argument_i64({0} - 8) >> 36));
    }})",
                                         bytes);
    const uint32_t last = arguments.back();
    EXPECT_THAT(run({.text = text, .arguments = arguments}, Words(4)),
                ElementsAre(arguments[0], last, last - 1, last >> 4 | 0xf0000000))
        << bytes;
  }
}

TILEWRIGHT_ON_EACH_BACKEND(Threads);

}  // namespace
}  // namespace tilewright::test
