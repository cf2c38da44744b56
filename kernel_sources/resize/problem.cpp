#include "kernel_sources/resize/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "core/tensor/coordinates.hpp"

namespace tilewright::kernels {
namespace {

using Mode = AxisMap::Mode;

struct Tap {
  int64_t position;
  double weight;
};

/// None for constant padding.
std::vector<Tap> taps_of(const AxisMap& map, int64_t output, int64_t extent) {
  const int64_t x = output - map.shift;
  const int64_t last = map.length - 1;
  const double half = map.is_centred ? 0.5 : 0;
  switch (map.mode) {
    case Mode::same:
      return {{output, 1}};
    case Mode::constant:
      if (x < 0 || x > last) return {};
      return {{map.first + x, 1}};
    case Mode::reflect:
      return {{map.first + (x > last ? 2 * last - x : std::abs(x)), 1}};
    case Mode::replicate:
      return {{map.first + std::clamp<int64_t>(x, 0, last), 1}};
    case Mode::circular:
      return {{map.first + (x + map.length) % map.length, 1}};
    case Mode::nearest: {
      // In f32, as PyTorch defines it: the rounding decides between neighbours.
      const float position =
          (static_cast<float>(output) + static_cast<float>(half)) * static_cast<float>(map.scale);
      return {{std::min(static_cast<int64_t>(position), extent - 1), 1}};
    }
    case Mode::linear:
      break;
  }
  const double position = std::max((static_cast<double>(output) + half) * map.scale - half, 0.0);
  const int64_t low = std::min(static_cast<int64_t>(position), extent - 1);
  const double share = position - static_cast<double>(low);
  return {{low, 1 - share}, {std::min(low + 1, extent - 1), share}};
}

}  // namespace

ResizeProblem::ResizeProblem(const TensorSpec& input_spec, const TensorSpec& output_spec,
                             std::vector<AxisMap> axes, double fill,
                             std::optional<Epilogue> epilogue)
    : input(add_input("input", input_spec)),
      output(add_result(output_spec, std::move(epilogue))),
      axes(std::move(axes)),
      fill(fill) {}

int ResizeProblem::linear_axes() const {
  return static_cast<int>(std::ranges::count(axes, Mode::linear, &AxisMap::mode));
}

// A non-finite input may spread to nearby outputs, so those of a linear interpolation are finite.
void ResizeProblem::draw_own_input(const core::Operand& operand, core::InputStyle style,
                                   uint64_t seed, std::span<double> values) const {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const bool has_specials = style == core::InputStyle::hostile && linear_axes() == 0;
  for (double& value : values) {
    value = uniform(random);
    if (operand.dtype == DType::boolean) value = value > 0 ? 1 : 0;
    if (operand.dtype == DType::i32) value *= 0x1p31;
    if (operand.dtype == DType::i64) value *= 0x1p52;
    if (has_specials && is_floating(operand.dtype) && random() % 16 == 0) {
      value = value > 0 ? std::nan("") : -std::numeric_limits<double>::infinity();
    }
  }
}

void ResizeProblem::own_reference(std::span<const core::InputValues> inputs, const core::Operand&,
                                  std::span<const int64_t> elements,
                                  std::span<double> results) const {
  for (size_t i = 0; i < elements.size(); ++i) {
    const Dims at = core::coordinates_of(elements[i], output.shape);
    std::vector<Tap> terms = {{0, 1}};
    for (int axis = 0; axis < output.rank(); ++axis) {
      std::vector<Tap> extended;
      for (const Tap& tap : taps_of(axes[axis], at[axis], input.shape[axis])) {
        for (const Tap& term : terms) {
          extended.push_back(
              {term.position + tap.position * input.strides[axis], term.weight * tap.weight});
        }
      }
      terms = std::move(extended);
    }
    results[i] = terms.empty() ? fill : 0;
    for (const Tap& term : terms) results[i] += term.weight * inputs[input.slot][term.position];
  }
}

}  // namespace tilewright::kernels
