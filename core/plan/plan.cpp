#include "core/plan/plan.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "core/base/math.hpp"

namespace tilewright::core {
namespace {

constexpr int64_t kRegionAlignment = 256;

bool fits_i32(int64_t value) { return std::abs(value) <= std::numeric_limits<int32_t>::max(); }

std::string integer_literal(int64_t value) {
  const std::string digits = fmt::format("{}{}", value, fits_i32(value) ? "" : "L");
  return value < 0 ? fmt::format("({})", digits) : digits;
}

Place add_region(Place::Memory memory, int64_t& total, int64_t bytes, int64_t alignment) {
  const Place place(memory, 0, total);
  total += round_up(bytes, alignment);
  return place;
}

}  // namespace

Launch& Launch::text(const KernelText& text) {
  text_ = &text;
  return *this;
}

Launch& Launch::grid(int64_t workgroups, int workgroup_size) {
  if (!fits_i32(workgroups)) {
    throw InvalidArgument(fmt::format("{} would need {} workgroups", text_->name, workgroups));
  }
  workgroups_ = workgroups;
  workgroup_size_ = workgroup_size;
  return *this;
}

Launch& Launch::resident_workgroups(int count) {
  resident_workgroups_ = count;
  return *this;
}

Launch& Launch::dynamic_shared(int bytes) {
  dynamic_shared_bytes_ = bytes;
  return *this;
}

Launch& Launch::cluster(int workgroups) {
  cluster_size_ = workgroups;
  return *this;
}

Launch& Launch::matrix(const MatrixShape& shape) {
  return constant("MATRIX_TYPE", shape.operand_type)
      .constant("MATRIX_M", shape.m)
      .constant("MATRIX_N", shape.n)
      .constant("MATRIX_K", shape.k);
}

Launch& Launch::constant(std::string_view name, int64_t value) {
  return define(name, integer_literal(value));
}

Launch& Launch::constant(std::string_view name, DType dtype) {
  return constant(name, static_cast<int64_t>(info_of(dtype).dtype));
}

Launch& Launch::constants(std::string_view name, std::span<const int64_t> values) {
  std::vector<std::string> literals;
  for (const int64_t value : values) literals.push_back(integer_literal(value));
  return define_list(name, literals);
}

Launch& Launch::extent(std::string_view name, int64_t value) {
  return define(name, extent_expression(value));
}

Launch& Launch::extents(std::string_view name, std::span<const int64_t> values) {
  std::vector<std::string> expressions;
  for (const int64_t value : values) expressions.push_back(extent_expression(value));
  return define_list(name, expressions);
}

Launch& Launch::real(std::string_view name, double value) {
  const auto single = static_cast<float>(value);
  if (binding_ == Binding::generic) {
    return define(name, fmt::format("argument_f32({})", append_argument(&single, 4, 4)));
  }
  if (std::isfinite(single)) return define(name, fmt::format("({:.9e}f)", single));
  return define(name, fmt::format("bits_f32({:#x}u)", std::bit_cast<uint32_t>(single)));
}

Launch& Launch::address(std::string_view name, const Place& place) {
  return define(name, address_expression(place));
}

Launch& Launch::address_list(std::string_view name, std::span<const Place> places) {
  std::vector<std::string> expressions;
  for (const Place& place : places) expressions.push_back(address_expression(place));
  return define_list(name, expressions);
}

Launch& Launch::tensor_map(std::string_view name, const Place& place, TwTensorMap map) {
  map.struct_size = sizeof map;
  map.argument_offset = append_argument(nullptr, TW_TENSOR_MAP_BYTES, TW_TENSOR_MAP_BYTES);
  tensor_maps_.push_back({map, place});
  return constant(name, map.argument_offset);
}

Launch& Launch::redirect(const Operand& operand, const Place& place) {
  for (AddressArgument& address : addresses_) {
    if (address.place.memory != Place::Memory::operand || address.place.slot != operand.slot)
      continue;
    address.place = {place.memory, place.slot, place.offset + address.place.offset};
  }
  return *this;
}

// All of it is arguments, so that a shape-generic binary stays one binary.
Launch& Launch::prefetch(std::vector<Region> regions, int64_t limit) {
  if (regions.empty()) return *this;
  std::ranges::stable_sort(regions, {}, &Region::bytes);
  std::vector<std::string> addresses, sizes;
  for (const Region& region : regions) {
    const auto bytes = static_cast<int32_t>(std::min(region.bytes, limit) / 16 * 16);
    limit -= bytes;
    addresses.push_back(address_expression(region.start));
    sizes.push_back(fmt::format("argument_i32({})", append_argument(&bytes, 4, 4)));
  }
  return constant("PREFETCH_COUNT", std::ssize(regions))
      .define_list("PREFETCH_ADDRESS", addresses)
      .define_list("PREFETCH_BYTES", sizes);
}

std::string Launch::definitions(const Target& target) const {
  return fmt::format(
      "#define KERNEL_NAME {}\n#define WORKGROUP_SIZE {}\n#define SUBGROUP_SIZE {}\n"
      "#define RESIDENT_WORKGROUPS {}\n#define CLUSTER_SIZE {}\n#define ARGUMENT_BYTES {}\n"
      "#define INDEX_BITS {}\n{}",
      text_->name, workgroup_size_, target.subgroup_size, resident_workgroups_, cluster_size_,
      argument_bytes(), wide_indices_ ? 64 : 32, definitions_);
}

int Launch::argument_bytes() const {
  return static_cast<int>(round_up(std::max<int64_t>(std::ssize(arguments_), 1), 8));
}

Launch& Launch::define(std::string_view name, std::string_view value) {
  definitions_ += fmt::format("#define {} {}\n", name, value);
  return *this;
}

Launch& Launch::define_list(std::string_view name, const std::vector<std::string>& values) {
  std::string choices;
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    if (values[i] != values.back()) choices += fmt::format("(i) == {} ? {} : ", i, values[i]);
  }
  return define(fmt::format("{}(i)", name),
                fmt::format("({}{})", choices, values.empty() ? "0" : values.back()));
}

std::string Launch::extent_expression(int64_t value) {
  if (!wide_indices_ && !fits_i32(value)) {
    throw Error(fmt::format("{}: the extent {} does not fit 32-bit indices", text_->name, value));
  }
  if (binding_ == Binding::specialized) {
    return wide_indices_ ? fmt::format("i64({})", integer_literal(value)) : integer_literal(value);
  }
  if (wide_indices_) return fmt::format("argument_i64({})", append_argument(&value, 8, 8));
  const auto narrow = static_cast<int32_t>(value);
  return fmt::format("argument_i32({})", append_argument(&narrow, 4, 4));
}

std::string Launch::address_expression(const Place& place) {
  const uint32_t offset = append_argument(nullptr, sizeof(TwAddress), sizeof(TwAddress));
  addresses_.push_back({offset, place});
  return fmt::format("argument_u64({})", offset);
}

uint32_t Launch::append_argument(const void* value, size_t size, size_t alignment) {
  const auto offset = static_cast<size_t>(round_up(std::ssize(arguments_), alignment));
  if (offset + size > TW_MAX_ARGUMENT_BYTES) {
    throw InvalidArgument(fmt::format("{} would need over {} bytes of arguments", text_->name,
                                      TW_MAX_ARGUMENT_BYTES));
  }
  arguments_.resize(offset + size);
  if (value != nullptr) std::memcpy(&arguments_[offset], value, size);
  return static_cast<uint32_t>(offset);
}

Place Plan::add_scratch(int64_t bytes) {
  return add_region(Place::Memory::scratch, scratch_bytes, bytes, kRegionAlignment);
}

Place Plan::add_packed(int64_t bytes) {
  return add_region(Place::Memory::packed, packed_bytes, bytes, kRegionAlignment);
}

Place Plan::add_counters(int64_t count) {
  return add_region(Place::Memory::counters, counter_bytes, 4 * count, kFullAlignment);
}

bool needs_wide_indices(const Problem& problem) {
  static const bool is_forced = std::getenv("TILEWRIGHT_WIDE_INDICES") != nullptr;
  if (is_forced) return true;
  constexpr int64_t kMostNarrowElements = int64_t{1} << 30;
  const auto is_large = [](int64_t value) { return value > kMostNarrowElements; };
  return std::ranges::any_of(problem.operands(), [&](const Operand& operand) {
    return is_large(operand.span()) || is_large(operand.elements()) ||
           std::ranges::any_of(operand.shape, is_large) ||
           std::ranges::any_of(operand.strides, is_large);
  });
}

}  // namespace tilewright::core
