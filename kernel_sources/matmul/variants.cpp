// The matmul variants, in order of preference.
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels {

// Operands that are broadcast along K may have more terms than elements.
Launch matmul::start_launch(std::string_view path, const Matmul& problem, Binding binding) {
  Launch launch(kernel_text(path), binding,
                core::needs_wide_indices(problem) || problem.k > (1 << 30));
  launch.constant("DTYPE", problem.dtype());
  return launch;
}

const core::Kind& Matmul::kind() const {
  using gemm::Engine, matmul::portable_variant;
  static const auto& kind =
      *new core::Kind{"matmul",
                      folder_fingerprint("matmul"),
                      {portable_variant("gemm_matrix", Engine::matrix), matmul::hopper_variant(),
                       portable_variant("gemm_pipelined", Engine::pipelined),
                       portable_variant("gemm_registers", Engine::registers)}};
  return kind;
}

}  // namespace tilewright::kernels
