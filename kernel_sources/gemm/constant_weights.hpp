#pragma once

#include "kernel_sources/library.hpp"

namespace tilewright::kernels::gemm {

/// Lets the plan's launches read constant weights, packed or not, before they await earlier
/// launches. It ends the plan's packing.
///
/// A launch overlaps only the one just before it, which on a first call may be writing the weights.
/// So the packing gets an empty launch to stand between them. With packed memory to its name, that
/// runs once for each weight.
inline void settle_constant_weights(Plan& plan) {
  if (plan.packed_bytes == 0) plan.add_packed(kFullAlignment);
  plan.packing.emplace_back(kernel_text("gemm/empty.kernel"), Binding::specialized, false)
      .grid(1, 32);
}

}  // namespace tilewright::kernels::gemm
