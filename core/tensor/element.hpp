// Dtypes, and single elements on the host.
#pragma once

#include <tilewright/dtype.hpp>

#include <string>
#include <string_view>

namespace tilewright::core {

/// "f32, f16, bf16, bool, i32 or i64", for a message.
std::string dtype_names(std::string_view DTypeInfo::* spelling = &DTypeInfo::name);

double read_element(DType dtype, const void* address);
/// Rounds to nearest even.
void write_element(DType dtype, void* address, double value);
/// The nearest value that `dtype` holds.
double round_to(DType dtype, double value);

}  // namespace tilewright::core
