#include "kernel_sources/prefetch_choice.hpp"
#include "kernel_sources/rows/line_variants.hpp"
#include "kernel_sources/softmax/problem.hpp"

namespace tilewright::kernels {

const core::Kind& SoftmaxProblem::kind() const {
  constexpr int kBandBuffers = 1;
  static const auto& kind = *new core::Kind{
      .name = "softmax",
      .fingerprint = folder_fingerprint("softmax"),
      .variants = {
          staged_row_variant("rows_in_shared", "softmax/rows_in_shared.kernel"),
          with_prefetch_choice(
              whole_row_variant("row_in_registers", "softmax/rows_in_registers.kernel")),
          cluster_row_variant("row_across_cluster", "softmax/rows_in_cluster.cu"),
          party_row_variant("row_across_party", "softmax/rows_in_party.kernel"),
          streamed_row_variant("row_online", "softmax/rows_online.kernel"),
          split_row_variant("row_across_workgroups", "softmax/rows_online.kernel"),
          held_slab_variant("columns_in_registers", "softmax/columns.kernel", kBandBuffers),
          streamed_slab_variant("columns_online", "softmax/columns.kernel", kBandBuffers),
          split_slab_variant("columns_across_workgroups", "softmax/columns.kernel", kBandBuffers),
          strided_variant("strided", "softmax/rows_online.kernel"),
      }};
  return kind;
}

}  // namespace tilewright::kernels
