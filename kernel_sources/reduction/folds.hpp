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
  norm_1,
  norm_2,
  norm_inf,
  all,
  any,
  count_nonzero,
};

/// One result's elements, as a reference reads them.
struct ReducedLine {
  int64_t length;
  double correction;
  /// Hands them over in order.
  std::function<void(const std::function<void(double)>&)> for_each;
};

struct FoldTraits {
  Fold fold;
  std::string_view file_macro;  ///< picks the file in folds.kernel
  std::string_view own_macro;   ///< tells the folds of one file apart
  int state_words;              ///< at most
  bool is_exact;
  double (*reference)(const ReducedLine& line);
  void (*draw)(LineInputs& inputs, int64_t length, bool hostile);
};

const FoldTraits& traits_of(Fold fold);

}  // namespace tilewright::kernels
