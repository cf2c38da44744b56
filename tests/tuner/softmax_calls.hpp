// A real operator, called as an application would.
#pragma once

#include <tilewright/operator.hpp>

#include <cmath>
#include <string>
#include <vector>

namespace tilewright::test {

inline constexpr int64_t kSoftmaxRows = 3;

inline ProblemLine softmax_line(int64_t length) {
  return ProblemLine::parse("softmax input=f32[3," + std::to_string(length) + "] dim=-1");
}

/// Its rows are the logarithms of 1 to `length`, whose softmax is simple.
inline Tensor softmax_input(int64_t length, Device device) {
  std::vector<float> values(kSoftmaxRows * length);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::log(float(i % length + 1));
  return Tensor::from_values(values, DType::f32, {kSoftmaxRows, length}, device);
}

inline bool is_right_softmax(const Tensor& output, const Stream& stream = {}) {
  const int64_t length = output.shape().back();
  const std::vector<double> values = output.values(stream);
  for (size_t i = 0; i < values.size(); ++i) {
    const double exact = double(i % length + 1) * 2 / double(length * (length + 1));
    if (!(std::abs(values[i] - exact) < 1e-4 * exact)) return false;
  }
  return true;
}

inline bool softmax_is_right(const Runtime& runtime, Device device, int64_t length) {
  const Operator softmax("softmax dim=-1", runtime);
  return is_right_softmax(softmax.call(softmax_input(length, device)).at(0));
}

}  // namespace tilewright::test
