// The operators that compute or move each element by itself, and sums of such results: see
// docs/operators.md.
#pragma once

#include <tilewright/operators.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tilewright {

struct ElementwiseOptions {
  std::string expression;  ///< "relu(add(a,b))"
  std::optional<DType> dtype{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

struct SumOfOptions {
  std::string expression;  ///< "a,mul(a,b)"
  Numbers dim{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

struct InterpolateOptions {
  enum class Mode { nearest, nearest_exact, linear };

  Numbers size{};
  std::vector<double> scale_factor{};  ///< one for all axes, or one for each
  Mode mode = Mode::nearest;
  bool align_corners = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct PadOptions {
  enum class Mode { constant, reflect, replicate, circular };

  std::vector<int64_t> pad;  ///< before and after the last axis, then the axis before, and so on
  Mode mode = Mode::constant;
  double value = 0;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

TILEWRIGHT_API std::string items_of(const ElementwiseOptions& options);
TILEWRIGHT_API std::string items_of(const SumOfOptions& options);
TILEWRIGHT_API std::string items_of(const InterpolateOptions& options);
TILEWRIGHT_API std::string items_of(const PadOptions& options);

namespace detail {

template <Name kName, class Options>
struct OfExpression : Named<kName, Options> {
  using Named<kName, Options>::Named;

  /// The `operands` are in the alphabetical order of their names. `call` gives a second result too.
  Tensor operator()(const TensorList& operands, const Stream& stream = {}) const {
    return std::move(this->call(operands, stream)[0]);
  }
};

}  // namespace detail

using Elementwise = detail::OfExpression<"elementwise", ElementwiseOptions>;
using SumOf = detail::OfExpression<"sum_of", SumOfOptions>;
using Interpolate = detail::OneOutput<"interpolate", InterpolateOptions>;
using Pad = detail::OneOutput<"pad", PadOptions>;

}  // namespace tilewright
