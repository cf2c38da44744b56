#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright {

/// The values are fixed: kernels know them as DTYPE_F32 and so on.
enum class DType : uint8_t { f32 = 0, f16 = 1, bf16 = 2, boolean = 3, i32 = 4, i64 = 5 };

constexpr int size_of(DType dtype) {
  constexpr int kBytes[] = {4, 2, 2, 1, 4, 8};
  return kBytes[static_cast<int>(dtype)];
}

/// As a problem line spells it.
constexpr std::string_view name_of(DType dtype) {
  constexpr std::string_view kNames[] = {"f32", "f16", "bf16", "bool", "i32", "i64"};
  return kNames[static_cast<int>(dtype)];
}

constexpr bool is_floating(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

}  // namespace tilewright
