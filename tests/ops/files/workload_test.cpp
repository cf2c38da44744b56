#include <tilewright/error.hpp>
#include <tilewright/workload.hpp>

#include <gmock/gmock.h>

#include <sstream>

namespace tilewright {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<WorkloadLine> read(const std::string& bytes) {
  std::istringstream text(bytes);
  return read_workload(text, "w.txt");
}

std::string refusal_of(const std::string& bytes) {
  try {
    read(bytes);
  } catch (const InvalidArgument& error) {
    return error.what();
  }
  return "accepted";
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

std::vector<std::string> shapes_of(const std::vector<ProblemLine>& problems) {
  std::vector<std::string> shapes;
  shapes.reserve(problems.size());
  for (const ProblemLine& problem : problems)
    shapes.push_back(problem.inputs()[0].spec.shape.text());
  return shapes;
}

TEST(Workload, ReadsEveryEncodingAndLineEndingAlike) {
  constexpr std::u16string_view kWide = u"\ufeff# title\r\n\r\nsum input=f32[4] # é😀\r\n";
  for (const std::string& bytes :
       {"# title\n\nsum input=f32[4] # é😀\n"s, "# title\r\rsum input=f32[4] # é😀"s,
        "\ufeff# title\r\n \t\r\n\ufeff\tsum\tinput=f32[4]\t#\té😀\r\n"s, utf16(kWide, false),
        utf16(kWide, true), utf16(kWide.substr(1), false), utf16(kWide.substr(1), true)}) {
    const auto workload = read(bytes);
    ASSERT_EQ(workload.size(), 1U);
    EXPECT_EQ(workload[0].place(), "w.txt:3");
    EXPECT_EQ(workload[0].problems()[0].text(), "sum input=f32[4]");
    EXPECT_EQ(workload[0].problems()[0].label(), "é😀");
  }
  EXPECT_EQ(read("sum input=f32[4] # caf\xe9")[0].problems()[0].label(), "café");
  EXPECT_THAT(read(""), IsEmpty());
}

TEST(Workload, NamesEachBadLine) {
  EXPECT_THAT(refusal_of("sum input=f32[4] dims=0\nsum input=f32[4]\nsun input=f32[4]"),
              AllOf(HasSubstr("w.txt:1: "), HasSubstr("'dim'"), HasSubstr("w.txt:3: ")));
  EXPECT_THAT(refusal_of("# appended to by PowerShell\n" + utf16(u"sum input=f32[4]", false)),
              AllOf(HasSubstr("w.txt:2: "), HasSubstr("UTF-8")));
  EXPECT_THAT(refusal_of(utf16(u"# cut", false) + "x"), HasSubstr("half a character"));
}

TEST(Workload, StopsReadingALineThatIsTooLong) {
  std::istringstream text("\n\n#" + std::string(1 << 20, 'x'));
  EXPECT_THAT([&] { read_workload(text, "w.txt"); },
              testing::ThrowsMessage<InvalidArgument>(HasSubstr("w.txt:3: the line is longer")));
  EXPECT_LT(text.tellg(), 66'000);
}

TEST(Workload, CutsARangeIntoBuckets) {
  const WorkloadLine line("sum input=f16[80, 100 .. 600] # 1..2", "here");
  EXPECT_THAT(shapes_of(line.problems()),
              ElementsAre("80,100", "80,128", "80,256", "80,512", "80,600"));
  EXPECT_EQ(line.problems()[0].label(), "1..2 [80,100]");
  EXPECT_EQ(line.members().size(), 501U);
  EXPECT_FALSE(WorkloadLine("sum input=f16[7..7]", "here").is_range());
}

TEST(Workload, MovesEqualRangesTogetherAndCombinesOthers) {
  const WorkloadLine line("sum input=f16[1..2,5..6,5..6]", "here");
  EXPECT_THAT(shapes_of(line.problems()), ElementsAre("1,5,5", "1,6,6", "2,5,5", "2,6,6"));
}

TEST(Workload, LeavesOutMembersThatNoCallCanHave) {
  const WorkloadLine line("conv1d input=f16[1,2,9] weight=f16[4..8,1,3] groups=2", "here");
  EXPECT_EQ(line.members().size(), 3U);
}

TEST(Workload, SamplesAHugeRangeWithBothEnds) {
  const auto shapes = shapes_of(WorkloadLine("sum input=f16[1..1000000000]", "here").members());
  EXPECT_THAT(shapes.size(), AllOf(testing::Gt(10'000U), testing::Le(20'000U)));
  EXPECT_EQ(shapes.front(), "1");
  EXPECT_EQ(shapes.back(), "1000000000");
}

TEST(Workload, RefusesBadRanges) {
  EXPECT_THAT(refusal_of("sum input=f16[9..3]"), HasSubstr("write 3..9"));
  EXPECT_THAT(refusal_of("sum input=f16[9..]"), HasSubstr("at each end"));
  EXPECT_THAT(refusal_of("sum input=f16[4] dim=-1..0"), HasSubstr("negative"));
  EXPECT_THAT(refusal_of("sum input=f16[1..9999,2..9999,3..9999]"), HasSubstr("more than 1024"));
  EXPECT_THAT(refusal_of("max_pool1d input=f16[1,1,2..9] kernel_size=3"),
              HasSubstr("the range includes 'max_pool1d input=f16[1,1,2]"));
}

}  // namespace
}  // namespace tilewright
