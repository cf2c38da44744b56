// The variants of the weight gradient, in order of preference.
#include "kernel_sources/convolution/weight_gradient/variants.hpp"

#include "kernel_sources/convolution/weight_gradient/problem.hpp"
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels {

using namespace weight_gradient;

const core::Kind& WeightGradient::kind() const {
  using gemm::Engine;
  static const auto& kind =
      *new core::Kind{"weight_gradient",
                      folder_fingerprint("weight_gradient"),
                      {diagonals_variant(), sliding_variant(), as_matmul(matmul::hopper_variant()),
                       hopper_variant(), gemm_variant("gemm_pipelined", Engine::pipelined),
                       gemm_variant("gemm_matrix", Engine::matrix),
                       gemm_variant("gemm_registers", Engine::registers), direct_variant()}};
  return kind;
}

// Generic, so that one compile serves all layers of a network.
Plan WeightGradient::device_reference(const Target& target) const {
  const Variant& direct = *direct_variant();
  return direct.plan(*this, target, direct.configs(*this, target).front(), Binding::generic);
}

}  // namespace tilewright::kernels
