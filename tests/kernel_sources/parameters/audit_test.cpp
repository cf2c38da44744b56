// Plants each kind of fault in a small kernel or its launch.
#include "tests/kernel_sources/parameters/audit.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace tilewright::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr std::string_view kTile = R"(// A tile.
//
// Parameters
//   constant  ROWS, COLUMNS  of a tile
//   macro     PITCH(row)     the includer's
//   function  load           the includer's
//   require   ROWS % 4 == 0 &&
//             is_power_of_two(AREA); an area is a mask
CONST i32 AREA = ROWS * COLUMNS;
FN f32 first() { return load(PITCH(0)); }
)";

constexpr std::string_view kMain = R"(// A kernel.
//
// Parameters
//   flag     HAS_BIAS   whether there is one
//   dtype    DTYPE      of the bias
//   address  BIAS       if HAS_BIAS: one value,
//                       which is added
//   extent   STRIDE(i)  in elements
//   real     SCALE      a factor
//   require  if HAS_BIAS: STRIDE(1) == 1
#define PITCH(row) ((row) * STRIDE(0))
FN f32 load(i32 offset) { return SCALE * offset; }
#include "tile.kernel"
KERNEL {
#if HAS_BIAS
  store_element(DTYPE, BIAS, 0, first() * AREA);
#endif
}
)";

struct Example {
  void edit(std::string_view from, std::string_view to) {
    main.replace(main.find(from), from.size(), to);
  }

  Faults audit() const {
    KernelFiles files;
    files.try_emplace("tile.kernel", "tile.kernel", std::string(kTile));
    files.try_emplace("main.kernel", "main.kernel", main);
    const core::KernelText text{.name = "main", .text = "#line 1 \"main.kernel\"\n"};
    core::Launch launch(text, core::Binding::generic, false);
    launch.constant("ROWS", rows).constant("COLUMNS", 2).constant("DTYPE", dtype);
    launch.constant("HAS_BIAS", has_bias).extents("STRIDE", strides).real("SCALE", 0.5);
    if (gives_bias) launch.address("BIAS", {core::Place::Memory::operand, 0, 0});
    if (!extra.empty()) launch.constant(extra, 1);

    std::set<const KernelFile*> reached;
    Faults faults = audit_plan(files, {.launches = {launch}}, {}, reached);
    for (const auto& [path, file] : files) {
      for (const std::string& fault : audit_file(files, file)) faults.push_back(fault);
    }
    return faults;
  }

  std::string main{kMain};
  int rows = 8;
  int dtype = 0;
  int has_bias = 1;
  bool gives_bias = true;
  std::vector<int64_t> strides{5, 1};
  std::string extra;
};

auto has_fault(const char* text) { return Contains(HasSubstr(text)); }

TEST(Audit, PassesWhatIsRight) {
  EXPECT_EQ(Example{}.audit(), Faults{});
  EXPECT_EQ((Example{.has_bias = 0, .gives_bias = false, .strides = {5, 2}}.audit()), Faults{});
}

TEST(Audit, FindsFaultsOfALaunch) {
  EXPECT_THAT(Example{.gives_bias = false}.audit(), has_fault("BIAS is not given"));
  EXPECT_THAT(Example{.extra = "DEPTH"}.audit(), has_fault("DEPTH is given, but no file lists"));
  EXPECT_THAT(Example{.has_bias = 2}.audit(), has_fault("HAS_BIAS is not of the kind"));
  EXPECT_THAT(Example{.dtype = 99}.audit(), has_fault("DTYPE is not of the kind"));
  EXPECT_THAT(Example{.rows = 2}.audit(), has_fault("tile.kernel: 'ROWS % 4 == 0"));
  EXPECT_THAT(Example{.rows = 12}.audit(), has_fault("does not hold"));
  EXPECT_THAT((Example{.strides = {5, 2}}.audit()), has_fault("STRIDE(1) == 1' does not hold"));
}

TEST(Audit, FindsFaultsOfAFile) {
  const struct {
    const char* from;
    const char* to;
    const char* fault;
  } edits[] = {
      {"#if HAS_BIAS", "#if HAS_BAIS", "HAS_BAIS is used, but neither listed nor defined"},
      {"#if HAS_BIAS", "#if AREA > 1", "AREA is not defined"},
      {"#if HAS_BIAS", "#if STRIDE(0) > 1", "reads STRIDE, no constant"},
      {"first() * AREA", "MATRIX_M", "MATRIX_M is used, but not defined"},
      {"SCALE * offset", "offset", "SCALE is never used"},
      {"#define PITCH(row)", "#define STEP(row)", "PITCH is not given"},
      {"f32 load(", "f32 fetch(", "load is not given"},
      {"extent   STRIDE(i)", "constant STRIDE(i)", "STRIDE is not of the kind"},
      {"extent   STRIDE(i)", "extent   STRIDE", "STRIDE is not of the kind"},
      {"real     SCALE", "extent   SCALE", "SCALE is not of the kind"},
      {"address  BIAS", "real  BIAS", "BIAS is not of the kind"},
      {"dtype    DTYPE", "address  DTYPE", "DTYPE is not of the kind"},
      {"dtype    DTYPE", "tensor_map  DTYPE", "DTYPE is not of the kind"},
      {"real     SCALE", "float    SCALE", "'float' is no kind"},
      {"      a factor", "", "gives no meaning"},
      {"STRIDE(1) == 1", "STRIDE(1) = 1", "no integer expression"},
  };
  for (const auto& [from, to, fault] : edits) {
    Example example;
    example.edit(from, to);
    EXPECT_THAT(example.audit(), has_fault(fault));
  }
}

TEST(Audit, EvaluatesAsCDoes) {
  const std::pair<const char*, int64_t> cases[] = {{"2 + 3 * 4 - 10 / 3 % 2", 13},
                                                   {"1 << 2 + 1 | 1", 9},
                                                   {"8 - 2 - 1", 5},
                                                   {"0 ? X : 1 ? 0x10u : Y", 16},
                                                   {"0 && X || 3", 1},
                                                   {"-i64(5L) < ~0 == !0", 1},
                                                   {"(3 <= 3) + (3 >= 4) + (2 != 2) + (5 > 4)", 2}};
  for (const auto& [text, number] : cases) {
    const Value value = evaluate(tokenize(text));
    EXPECT_EQ(value.error, "") << text;
    EXPECT_EQ(value.number, number) << text;
  }
}

}  // namespace
}  // namespace tilewright::test
