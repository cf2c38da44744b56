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

Launch matmul::start_batch(std::string_view path, const Matmul& problem, Binding binding) {
  Launch launch = start_launch(path, problem, binding);
  launch.constant("BATCH_RANK", problem.batch.size())
      .extents("BATCH", problem.batch)
      .extent("GEMM_M", problem.m);
  return launch;
}

const core::Kind& Matmul::kind() const {
  using gemm::Engine, matmul::portable_variant;
  static const auto& kind =
      *new core::Kind{"matmul",
                      folder_fingerprint("matmul"),
                      {matmul::skinny_variant(), matmul::hopper_variant(),
                       portable_variant("gemm_matrix", Engine::matrix),
                       portable_variant("gemm_pipelined", Engine::pipelined),
                       portable_variant("gemm_registers", Engine::registers)}};
  return kind;
}

}  // namespace tilewright::kernels
