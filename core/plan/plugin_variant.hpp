// A variant that a plugin brings.
#pragma once

#include <tilewright/plugin_variants.h>

#include <memory>
#include <string>
#include <vector>

#include "core/plan/candidates.hpp"

namespace tilewright::core {

/// A problem as its caller put it. A kind's own view of it is no stable interface.
struct CallerProblem {
  std::string call;
  std::vector<std::pair<std::string, TensorSpec>> tensors;  ///< by slot
};

class PluginVariant {
 public:
  /// Throws Error if it is of another major version or lacks a required field.
  explicit PluginVariant(const TwVariant& variant);

  std::string_view backend() const { return table_.backend; }
  std::string_view kind() const { return table_.kind; }
  /// The variant for this one problem. This object has to outlive it and its plans.
  AddedVariant bind(std::shared_ptr<const CallerProblem> problem) const;

 private:
  class Bound;

  TwVariant table_;
  std::vector<KernelText> kernels_;
  std::string fingerprint_;
};

}  // namespace tilewright::core
