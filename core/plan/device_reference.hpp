#pragma once

#include "core/plan/plan.hpp"

namespace tilewright::core {

/// A second base of a problem whose sums are so long that the host can afford only a few of them.
/// Checks hold every output against this plan's, and ask the float64 reference where they differ.
class HasDeviceReference {
 public:
  /// It follows the definition, and shares no tiling with the fast variants.
  virtual Plan device_reference(const Target& target) const = 0;

 protected:
  ~HasDeviceReference() = default;
};

}  // namespace tilewright::core
