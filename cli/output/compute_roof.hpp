// What a device's arithmetic comes to when memory does not hold it back.
#pragma once

#include <optional>
#include <string>

#include "cli/results.hpp"

namespace tilewright::cli {

/// The numbers that a convolution or a matrix product multiplies.
struct Arithmetic {
  DType dtype = DType::f32;
  bool allows_tf32 = false;

  friend auto operator<=>(const Arithmetic&, const Arithmetic&) = default;
};

/// Nothing for the other operators, which memory bounds.
std::optional<Arithmetic> arithmetic_of(const ProblemResult& result);

struct ComputeRoof {
  std::string source;           ///< "f16 GEMM of 4096³"
  double flops_per_second = 0;  ///< 0 if it could not be measured
};

/// Times the best guess for a large GEMM. No cache is touched.
ComputeRoof measure_compute_roof(Device device, Arithmetic arithmetic);

}  // namespace tilewright::cli
