#pragma once

#include <gmock/gmock.h>
#include <tilewright/tilewright.hpp>

#include <numeric>

#include "tests/support/devices.hpp"

namespace tilewright::test {

/// The message of the InvalidArgument that `work` throws.
template <class Work>
std::string refusal_of(const Work& work) {
  try {
    work();
  } catch (const InvalidArgument& error) {
    return error.what();
  }
  return "(not refused)";
}

/// Runs operators untuned, on a runtime that keeps nothing on disk.
class OperatorTest : public DeviceTest {
 protected:
  static const Runtime& runtime() {
    static const Runtime kRuntime(Settings{.tuning = TuningMode::off});
    return kRuntime;
  }
  static Operator make(std::string_view call) { return Operator(call, runtime()); }

  Tensor tensor(const Dims& shape, const std::vector<float>& values,
                DType dtype = DType::f32) const {
    return Tensor::from_values(values, dtype, shape, device());
  }
  /// 1, 2, 3 and so on.
  Tensor counting(const Dims& shape) const {
    std::vector<float> values(shape.product());
    std::iota(values.begin(), values.end(), 1.0F);
    return tensor(shape, values);
  }
};

}  // namespace tilewright::test
