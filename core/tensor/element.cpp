#include "core/tensor/element.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tilewright::core {
namespace {

// A 16-bit floating format: a sign, an exponent, and `mantissa_bits`.
struct HalfFormat {
  int mantissa_bits;

  int bias() const { return (1 << (14 - mantissa_bits)) - 1; }
  int infinity() const { return 0x7fff >> mantissa_bits << mantissa_bits; }
  // With no payload: a kernel could negate one of all ones into the checker's poison.
  int quiet_nan() const { return infinity() | 1 << (mantissa_bits - 1); }

  double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7fff;
    const int exponent = std::max(magnitude >> mantissa_bits, 1);
    const int significand = magnitude - ((exponent - 1) << mantissa_bits);
    double value = significand * power_of_two(exponent - bias() - mantissa_bits);
    if (magnitude == infinity()) value = std::numeric_limits<double>::infinity();
    if (magnitude > infinity()) value = std::numeric_limits<double>::quiet_NaN();
    return (bits & 0x8000) != 0 ? -value : value;
  }

  uint16_t encode(double value) const {
    if (std::isnan(value)) return static_cast<uint16_t>(quiet_nan());
    const double magnitude = std::min(std::abs(value), power_of_two(bias() + 1));
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - bias());
    // A significand that rounds up to a power of two carries into the exponent by itself.
    const auto significand = std::lrint(magnitude * power_of_two(mantissa_bits - exponent));
    const auto bits = ((exponent + bias() - 1) << mantissa_bits) + significand;
    return static_cast<uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
  }

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }
};

constexpr HalfFormat kF16{info_of(DType::f16).mantissa_bits};
constexpr HalfFormat kBf16{info_of(DType::bf16).mantissa_bits};

template <class T>
T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void store(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

template <class Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(std::nearbyint(std::max<double>(value, Limits::min())));
}

}  // namespace

std::string dtype_names(std::string_view DTypeInfo::* spelling) {
  std::string names;
  for (const DTypeInfo& each : kDTypes) {
    if (!names.empty()) names += &each == std::end(kDTypes) - 1 ? " or " : ", ";
    names += each.*spelling;
  }
  return names;
}

double read_element(DType dtype, const void* address) {
  switch (dtype) {
    case DType::f32:
      return load<float>(address);
    case DType::f16:
      return kF16.decode(load<uint16_t>(address));
    case DType::bf16:
      return kBf16.decode(load<uint16_t>(address));
    case DType::boolean:
      return load<uint8_t>(address);
    case DType::i32:
      return load<int32_t>(address);
    case DType::i64:
      return static_cast<double>(load<int64_t>(address));
  }
  detail::refuse_dtype(dtype);
}

void write_element(DType dtype, void* address, double value) {
  switch (dtype) {
    case DType::f32:
      return store(address, static_cast<float>(value));
    case DType::f16:
      return store(address, kF16.encode(value));
    case DType::bf16:
      return store(address, kBf16.encode(value));
    case DType::boolean:
      return store<uint8_t>(address, value != 0 ? 1 : 0);
    case DType::i32:
      return store(address, saturate<int32_t>(value));
    case DType::i64:
      return store(address, saturate<int64_t>(value));
  }
  detail::refuse_dtype(dtype);
}

double round_to(DType dtype, double value) {
  int64_t element = 0;
  write_element(dtype, &element, value);
  return read_element(dtype, &element);
}

}  // namespace tilewright::core
