#pragma once

#include <tilewright/plugin.h>
#include <tilewright/dtype.hpp>

#include <optional>
#include <string>
#include <vector>

namespace tilewright::core {

using MatrixShape = TwMatrixShape;

/// What a variant plans for: an open device, or a family of devices that are not there.
struct Target {
  std::string backend;  ///< "cuda"
  std::string name;     ///< "sm_90a"
  uint64_t features = 0;
  int compute_units = 1;
  int subgroup_size = 32;
  int max_workgroup_size = 0;
  int shared_bytes = 0;
  int dynamic_shared_bytes = 0;
  int64_t cache_bytes = 0;
  int64_t max_unrolled_products = 0;  ///< 0 for no limit
  std::vector<MatrixShape> matrix_shapes;
  int max_cluster_size = 16;  ///< with TW_FEATURE_CLUSTERS

  static Target from_abi(std::string backend, const TwTarget& target);

  bool has(uint64_t feature) const { return (features & feature) == feature; }
  /// The matrix tile for operands of `dtype`; for f32 that is TF32.
  std::optional<MatrixShape> matrix_shape(DType dtype) const;
  /// 90 for sm_90a, and 0 on other backends.
  int cuda_architecture() const;
  bool is_hopper() const { return backend == "cuda" && name == "sm_90a"; }
};

}  // namespace tilewright::core
