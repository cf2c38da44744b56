// The parameters of the operator classes, as docs/operators.md describes them.
#pragma once

#include <tilewright/dtype.hpp>
#include <tilewright/export.hpp>

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tilewright {

/// One number or several: `2` or `{2, 1}`. `{}` leaves the parameter out.
class Numbers {
 public:
  Numbers() = default;
  Numbers(int64_t value) : values_(std::vector{value}) {}
  Numbers(std::initializer_list<int64_t> values) : values_(values) {}
  Numbers(std::vector<int64_t> values) : values_(std::move(values)) {}

  const std::optional<std::vector<int64_t>>& values() const { return values_; }

 private:
  std::optional<std::vector<int64_t>> values_;
};

/// As `dim`, this makes `all` and `any` reduce nothing.
inline Numbers no_axes() { return std::vector<int64_t>(); }
/// In an `output_size`, this keeps the input's extent.
inline constexpr int64_t kKeepExtent = std::numeric_limits<int64_t>::min();

/// Numbers, `Padding::valid` or `Padding::same`.
class Padding : public Numbers {
 public:
  enum Keyword { valid, same };

  using Numbers::Numbers;
  Padding(Keyword keyword) : Numbers(0), is_same_(keyword == same) {}

  bool is_same() const { return is_same_; }

 private:
  bool is_same_ = false;
};

/// The commonest. An `epilogue` can call any other: "hardswish(add(acc,bias))".
enum class Activation { none, relu, silu, gelu };
enum class AutoPad { notset, valid, same_upper, same_lower };

// Each struct has `target` ("cuda", "vulkan:1" or "builtin") and `scratch_limit` (bytes).
// They are in no base class, because a designated initializer could not name them there.

struct ConvOptions {
  Numbers stride = 1;
  Padding padding = 0;
  Numbers dilation = 1;
  int64_t groups = 1;
  bool allow_tf32 = true;
  Activation activation = Activation::none;
  bool constant_weight = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct OnnxConvOptions {
  AutoPad auto_pad = AutoPad::notset;
  Numbers pads = 0;
  Numbers strides = 1;
  Numbers dilations = 1;
  int64_t group = 1;
  Numbers kernel_shape{};
  bool allow_tf32 = false;
  Activation activation = Activation::none;
  bool constant_weight = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct ConvBackwardInputOptions {
  Numbers input_size;
  Numbers stride = 1;
  Padding padding = 0;
  Numbers pads{};
  Numbers dilation = 1;
  int64_t groups = 1;
  bool allow_tf32 = true;
  Activation activation = Activation::none;
  bool constant_weight = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct AvgPoolOptions {
  Numbers kernel_size;
  Numbers stride{};
  Numbers padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override{};  ///< not for one axis
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  Numbers pads{};
  std::string epilogue{};
};

struct MaxPoolOptions {
  Numbers kernel_size;
  Numbers stride{};
  Numbers padding = 0;
  Numbers dilation = 1;
  bool ceil_mode = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  Numbers pads{};
  std::string epilogue{};  ///< not with indices
};

struct AdaptivePoolOptions {
  Numbers output_size;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};  ///< not with indices
};

struct MeanPoolingOptions {
  int64_t chunk_size;
  DType accum_dtype = DType::f32;
  bool validate_inputs = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

struct ReductionOptions {
  Numbers dim{};
  bool keepdim = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};  ///< for Amax, Amin and Logsumexp
};

struct SumOptions {
  Numbers dim{};
  bool keepdim = false;
  std::optional<DType> dtype{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct VarianceOptions {
  Numbers dim{};
  double correction = 1;
  bool keepdim = false;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};  ///< not for VarMean
};

struct NormOptions {
  double ord = 2;
  Numbers dim{};
  bool keepdim = false;
  std::optional<DType> dtype{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct SoftmaxOptions {
  Numbers dim{};
  std::optional<DType> dtype{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::string epilogue{};
};

struct DimOptions {
  Numbers dim{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
  std::optional<DType> dtype{};  ///< for scans
};

/// The items of a problem line: " stride=2 padding=1".
TILEWRIGHT_API std::string items_of(const ConvOptions& options);
TILEWRIGHT_API std::string items_of(const OnnxConvOptions& options);
TILEWRIGHT_API std::string items_of(const ConvBackwardInputOptions& options);
TILEWRIGHT_API std::string items_of(const AvgPoolOptions& options);
TILEWRIGHT_API std::string items_of(const MaxPoolOptions& options);
TILEWRIGHT_API std::string items_of(const AdaptivePoolOptions& options);
TILEWRIGHT_API std::string items_of(const MeanPoolingOptions& options);
TILEWRIGHT_API std::string items_of(const ReductionOptions& options);
TILEWRIGHT_API std::string items_of(const SumOptions& options);
TILEWRIGHT_API std::string items_of(const VarianceOptions& options);
TILEWRIGHT_API std::string items_of(const NormOptions& options);
TILEWRIGHT_API std::string items_of(const SoftmaxOptions& options);
TILEWRIGHT_API std::string items_of(const DimOptions& options);

}  // namespace tilewright
