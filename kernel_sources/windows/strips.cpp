#include "kernel_sources/windows/strips.hpp"

#include <algorithm>

namespace tilewright::kernels {

using core::power_of_two_factor;

int widest_pack(const TensorSpec& spec, int axis) {
  if (spec.strides[axis] != 1) return 1;
  int64_t count = std::min(spec.alignment, kFullAlignment) / size_of(spec.dtype);
  for (int other = 0; other < spec.rank(); ++other) {
    if (other != axis && spec.shape[other] == 1) continue;
    count = power_of_two_factor(other == axis ? spec.shape[axis] : spec.strides[other], count);
  }
  return static_cast<int>(count);
}

std::string StripTile::obstacle() const {
  constexpr int64_t kLongestStrip = 300;
  constexpr int64_t kFarthestRow = 1 << 16;
  if (std::max({width.reach(), width.step, width.padding}) > kLongestStrip) {
    return "a window reaches too far along a row";
  }
  if (std::max({height.reach(), height.step, height.padding}) > kFarthestRow) {
    return "a window reaches across too many rows";
  }
  return {};
}

int StripTile::columns_for_widest_loads(int limit) const {
  const int widest = widest_pack(input, input.rank() - 1);
  return std::min(widest / static_cast<int>(power_of_two_factor(width.step, widest)), limit);
}

int StripTile::vector() const {
  const int widest = expects_aligned_rows ? max_columns() : widest_pack(input, input.rank() - 1);
  return static_cast<int>(power_of_two_factor(columns * width.step, widest));
}

int64_t StripTile::slots() const {
  const int64_t slot_step = height.dilation == 1 ? std::min(height.step, height.taps) : height.taps;
  return (rows - 1) * slot_step + height.taps;
}

int64_t StripTile::strip_words() const {
  const int64_t used = std::min(width.reach(columns), columns * width.taps);
  return vector() > 1 && size_of(input.dtype) == 2 ? used / 2 + 1 : used;
}

double StripTile::utilization() const {
  return static_cast<double>(height.output * width.output) /
         static_cast<double>(row_tiles() * rows * column_tiles() * columns);
}

void StripTile::define_geometry(Launch& launch) const {
  launch.constant("ROWS", rows)
      .constant("COLUMNS", columns)
      .extent("INPUT_HEIGHT", height.input)
      .extent("OUTPUT_HEIGHT", height.output)
      .constant("ROW_TAPS", height.taps)
      .constant("ROW_STEP", height.step)
      .constant("ROW_PADDING", height.padding)
      .constant("ROW_DILATION", height.dilation)
      .extent("INPUT_WIDTH", width.input)
      .extent("OUTPUT_WIDTH", width.output)
      .constant("COLUMN_TAPS", width.taps)
      .constant("COLUMN_STEP", width.step)
      .constant("COLUMN_PADDING", width.padding)
      .constant("COLUMN_DILATION", width.dilation);
}

void StripTile::define(Launch& launch, bool packed_words) const {
  const int load_vector = packed_words ? 1 : vector();
  const int store_vector = std::min(widest_pack(output, output.rank() - 1), columns);
  const bool has_pairs = size_of(input.dtype) == 2 && (packed_words || load_vector > 1);
  define_geometry(launch);
  launch.constant("VECTOR", load_vector)
      .constant("PER_WORD", has_pairs ? 2 : 1)
      .constant("STORE_VECTOR", store_vector)
      .constant("REALIGNS_STORES", output.strides.back() == 1 && columns > 2 * store_vector)
      .constant("INPUT_COLUMN_STRIDE", input.strides.back())
      .constant("OUTPUT_COLUMN_STRIDE", output.strides.back());
}

}  // namespace tilewright::kernels
