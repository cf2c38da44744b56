// What the host knows of each fold.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/plan/problem.hpp"

namespace tilewright::kernels {

class LineInputs;

/// Each has a row in folds.cpp and its kernel text in folds/.
enum class Fold {
  sum,
  mean,
  prod,
  amax,
  amin,
  var,  ///< with a second output, which takes the mean, it is var_mean
  std,
  argmax,
  argmin,
  logsumexp,
  norm_0,
  norm_1,
  norm_2,
  norm_p,
  norm_inf,
  norm_minus_inf,
  all,
  any,
  count_nonzero,
};

/// One result's elements, as a reference reads them.
struct ReducedLine {
  int64_t length;
  DType dtype;  ///< that they have been cast to
  double correction;
  double order;
  /// Hands them over in order.
  std::function<void(const std::function<void(double)>&)> for_each;
};

struct FoldTraits {
  Fold fold;
  std::string_view name;  ///< in folds/names.kernel
  bool is_exact;
  double (*reference)(const ReducedLine& line);
  void (*draw)(LineInputs& inputs, DType cast, bool hostile);
};

const FoldTraits& traits_of(Fold fold);
/// At most, the 32-bit words in the fold's state.
int state_words(Fold fold, DType input, DType cast);

}  // namespace tilewright::kernels
