#include <tilewright/dims.hpp>
#include <tilewright/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tilewright {

Dims::Dims(std::span<const int64_t> values) {
  for (const int64_t value : values) push_back(value);
}

Dims Dims::filled(int size, int64_t value) {
  Dims dims;
  for (int axis = 0; axis < size; ++axis) dims.push_back(value);
  return dims;
}

void Dims::push_back(int64_t value) {
  if (size_ == kMaxRank)
    throw InvalidArgument(fmt::format("at most {} axes are allowed", kMaxRank));
  values_[size_++] = value;
}

int64_t Dims::product() const {
  if (std::find(begin(), end(), 0) != end()) return 0;
  int64_t result = 1;
  for (const int64_t value : *this) {
    if (__builtin_mul_overflow(result, value, &result)) {
      throw InvalidArgument(fmt::format("the product of [{}] overflows 64 bits", text()));
    }
  }
  return result;
}

std::string Dims::text() const { return fmt::to_string(fmt::join(begin(), end(), ",")); }

}  // namespace tilewright
