// Any bytes are either refused as an expression, or give one whose canonical spelling is stable.
#include "core/expression/expression.hpp"

#include <tilewright/error.hpp>

#include <cstdlib>
#include <string>

using tilewright::core::Expression;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  std::string text;
  try {
    text = Expression::parse(std::string(bytes, bytes + size)).text();
  } catch (const tilewright::InvalidArgument&) {
    return 0;
  }
  if (text.find_first_of(" =#") != std::string::npos) std::abort();
  if (Expression::parse(text).text() != text) std::abort();
  return 0;
}
