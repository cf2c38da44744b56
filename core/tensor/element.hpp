// Single elements on the host.
#pragma once

#include <tilewright/dtype.hpp>

namespace tilewright::core {

double read_element(DType dtype, const void* address);
/// Rounds to nearest even.
void write_element(DType dtype, void* address, double value);
/// The nearest value that `dtype` holds.
double round_to(DType dtype, double value);

}  // namespace tilewright::core
