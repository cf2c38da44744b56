#include "core/device/target.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace tilewright::core {
namespace {

bool hides_hopper(const TwTarget& target) {
  const char* value = std::getenv("TILEWRIGHT_HIDE_HOPPER");
  return value != nullptr && std::string_view(value) == "1" &&
         std::string_view(target.name) == "sm_90a";
}

}  // namespace

Target Target::from_abi(std::string backend, const TwTarget& target) {
  const auto shapes = std::min<uint32_t>(target.matrix_shape_count, TW_MAX_MATRIX_SHAPES);
  // Plain sm_90 has no wgmma, and winners of its own in the caches.
  const bool hides = hides_hopper(target);
  const uint64_t hidden =
      hides ? TW_FEATURE_CLUSTERS | TW_FEATURE_TENSOR_MAPS | TW_FEATURE_EARLY_START : 0;
  return {.backend = std::move(backend),
          .name = hides ? "sm_90" : target.name,
          .features = target.features & ~hidden,
          .compute_units = std::max(static_cast<int>(target.compute_units), 1),
          .subgroup_size = static_cast<int>(target.subgroup_size),
          .max_workgroup_size = static_cast<int>(target.max_workgroup_size),
          .shared_bytes = static_cast<int>(target.shared_bytes),
          .dynamic_shared_bytes = static_cast<int>(target.dynamic_shared_bytes),
          .cache_bytes = static_cast<int64_t>(target.cache_bytes),
          .max_unrolled_products = static_cast<int64_t>(target.max_unrolled_products),
          .matrix_shapes = {target.matrix_shapes, target.matrix_shapes + shapes},
          .max_cluster_size = target.max_cluster_size > 0
                                  ? static_cast<int>(target.max_cluster_size)
                                  : Target().max_cluster_size};
}

std::optional<MatrixShape> Target::matrix_shape(DType dtype) const {
  if (!is_floating(dtype)) return std::nullopt;
  const uint32_t type = dtype == DType::f16    ? TW_MATRIX_F16
                        : dtype == DType::bf16 ? TW_MATRIX_BF16
                                               : TW_MATRIX_TF32;
  const auto shape = std::ranges::find(matrix_shapes, type, &MatrixShape::operand_type);
  if (shape == matrix_shapes.end()) return std::nullopt;
  return *shape;
}

int Target::cuda_architecture() const {
  int number = 0;
  if (backend == "cuda" && name.starts_with("sm_")) {
    std::from_chars(name.data() + 3, name.data() + name.size(), number);
  }
  return number;
}

}  // namespace tilewright::core
