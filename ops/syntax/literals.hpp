// Reads the values in a line, from trimmed lower-case text. Each function throws InvalidArgument.
#pragma once

#include <tilewright/tensor_spec.hpp>

#include <limits>
#include <string_view>
#include <vector>

namespace tilewright::ops {

using List = std::vector<int64_t>;

/// Stands in a list for `none`.
inline constexpr int64_t kNoneEntry = std::numeric_limits<int64_t>::min();

bool parse_flag(std::string_view text);
int64_t parse_integer(std::string_view text);
double parse_real(std::string_view text);
DType parse_dtype(std::string_view text);
/// "1,2", "[1, 2]", "(1,)", "3x3", or nothing at all.
List parse_list(std::string_view text, bool allow_none = false);
/// The inverse of TensorSpec::text.
TensorSpec parse_tensor(std::string_view text);

}  // namespace tilewright::ops
