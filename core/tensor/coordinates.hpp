#pragma once

#include <tilewright/dims.hpp>

namespace tilewright::core {

/// Those of the element that is number `element` in row-major order.
inline Dims coordinates_of(int64_t element, const Dims& shape) {
  Dims coordinates = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    coordinates[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return coordinates;
}

}  // namespace tilewright::core
