#pragma once

#include "kernel_sources/gemm/portable/gemm.hpp"

namespace tilewright::kernels::weight_gradient {

const Variant* sliding_variant();
const Variant* gemm_variant(std::string_view name, gemm::Engine engine);
const Variant* direct_variant();

}  // namespace tilewright::kernels::weight_gradient
