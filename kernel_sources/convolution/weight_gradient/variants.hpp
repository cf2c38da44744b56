#pragma once

#include "kernel_sources/gemm/portable/gemm.hpp"

namespace tilewright::kernels::weight_gradient {

const Variant* sliding_variant();
const Variant* diagonals_variant();
const Variant* hopper_variant();
const Variant* as_matmul(const Variant* matmul);
const Variant* gemm_variant(std::string_view name, gemm::Engine engine);
const Variant* direct_variant();

}  // namespace tilewright::kernels::weight_gradient
