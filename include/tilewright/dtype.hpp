#pragma once

#include <tilewright/error.hpp>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

namespace tilewright {

/// The values are fixed: kernels know them as DTYPE_F32 and so on, and plugins as TW_F32.
enum class DType : uint8_t { f32 = 0, f16 = 1, bf16 = 2, boolean = 3, i32 = 4, i64 = 5 };

struct DTypeInfo {
  DType dtype;
  std::string_view name;         ///< in a problem line
  std::string_view python_name;  ///< in PyTorch and NumPy
  std::string_view safetensors_name;
  uint8_t dlpack_code;
  int bytes;
  int mantissa_bits;  ///< 0 unless it is floating
};

/// Every dtype, in the order of their values.
inline constexpr DTypeInfo kDTypes[] = {
    {DType::f32, "f32", "float32", "F32", 2, 4, 23},
    {DType::f16, "f16", "float16", "F16", 2, 2, 10},
    {DType::bf16, "bf16", "bfloat16", "BF16", 4, 2, 7},
    {DType::boolean, "bool", "bool", "BOOL", 6, 1, 0},
    {DType::i32, "i32", "int32", "I32", 0, 4, 0},
    {DType::i64, "i64", "int64", "I64", 0, 8, 0},
};

namespace detail {
[[noreturn]] inline void refuse_dtype(DType dtype) {
  throw InvalidArgument("no dtype has the value " + std::to_string(static_cast<int>(dtype)));
}
}  // namespace detail

/// Throws InvalidArgument for a value that names no dtype, and so do the functions below.
constexpr const DTypeInfo& info_of(DType dtype) {
  if (static_cast<size_t>(dtype) >= std::size(kDTypes)) detail::refuse_dtype(dtype);
  return kDTypes[static_cast<size_t>(dtype)];
}

constexpr int size_of(DType dtype) { return info_of(dtype).bytes; }
constexpr std::string_view name_of(DType dtype) { return info_of(dtype).name; }
constexpr bool is_floating(DType dtype) { return info_of(dtype).mantissa_bits > 0; }

}  // namespace tilewright
