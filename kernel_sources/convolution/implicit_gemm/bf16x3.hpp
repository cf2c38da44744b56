// An f32 convolution on matrix units that have no TF32, as a bf16 one with three times the
// channels: see bf16x3.kernel.
#pragma once

#include "kernel_sources/convolution/implicit_gemm/lowering.hpp"

namespace tilewright::kernels::implicit_gemm {

/// `conv` with the parts in place of its input and its weight.
Convolution on_bf16_parts(const Convolution& conv);

/// Writes the parts, and runs `of_parts`, a lowering of on_bf16_parts(conv) that copies no input.
Plan bf16x3_plan(const Convolution& conv, Lowering of_parts);

/// `of_parts` is the bf16 variant with that source.
const Variant* bf16x3_variant(std::string_view name, const ConvolutionVariant& of_parts,
                              Source source);

}  // namespace tilewright::kernels::implicit_gemm
