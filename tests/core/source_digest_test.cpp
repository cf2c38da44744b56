#include "core/base/source_digest.hpp"

#include <gtest/gtest.h>

#include <string_view>
#include <utility>
#include <vector>

namespace tilewright::core {
namespace {

using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;

TEST(SourceDigest, IgnoresCommentsAndLayout) {
  for (const auto& [a, b] : Pairs{
           {"f(a,b);", "// it's \"f\"\nf( a, /* x\n y */\r\n\tb ) ;\n\n"},
           {"#define F(x) x+1\n", "  #  define F(x) \\\n    x + 1  // one more\n"},
           {"#line 1 \"a\"\nx;\n#line 9 \"b\"\ny;", "x; y;"},
           {"a; // goes on \\\n b;", "a;"},
           {"n = 1'000; // '\n", "n=1'000;"},
       }) {
    EXPECT_EQ(source_digest(a), source_digest(b)) << b;
  }
}

TEST(SourceDigest, TellsApartWhatCompilesDifferently) {
  for (const auto& [a, b] : Pairs{
           {"a++ + b", "a + ++b"},
           {"a - -b", "a --b"},
           {"i32 x", "i32x"},
           {"#define F(x) x", "#define F (x) x"},
           {"#define A 1\n+ 2", "#define A 1 + 2"},
           {"#define A 1 /*\n*/ + 2", "#define A 1\n+ 2"},
           {"asm(\"a // b\");", "asm(\"a // c\");"},
           {"asm(\"\\\" /* a */\");", "asm(\"\\\" /* b */\");"},
           {"c = '\"'; asm(\"// a\");", "c = '\"'; asm(\"// b\");"},
           {"asm(R\"(\n// a )\"); x;", "asm(R\"(\n// a )\"); y;"},
           {"x = __LINE__;", "\nx = __LINE__;"},
           {"x; /* unended", "x;"},
       }) {
    EXPECT_NE(source_digest(a), source_digest(b)) << b;
  }
}

}  // namespace
}  // namespace tilewright::core
