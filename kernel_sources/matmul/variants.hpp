#pragma once

#include "kernel_sources/gemm/portable/gemm.hpp"
#include "kernel_sources/matmul/problem.hpp"

namespace tilewright::kernels::matmul {

const Variant* skinny_variant();
const Variant* hopper_variant();
const Variant* portable_variant(std::string_view name, gemm::Engine engine);

/// A launch of `path` with DTYPE defined, and indices that are wide enough.
Launch start_launch(std::string_view path, const Matmul& problem, Binding binding);
/// The same, with what batch.kernel reads and GEMM_M.
Launch start_batch(std::string_view path, const Matmul& problem, Binding binding);

}  // namespace tilewright::kernels::matmul
