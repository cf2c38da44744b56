// Three operators in a row. The first run compiles and tunes them. Later runs find the winners in
// the cache: they compile nothing, time nothing, and give the same bits.
//
//   example_first_call [DEVICE]
#include <tilewright/tilewright.hpp>

#include <bit>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

namespace tw = tilewright;

namespace {

tw::Tensor random_tensor(const tw::Dims& shape, tw::Device device, std::mt19937& random) {
  std::uniform_real_distribution<float> uniform(-0.5f, 0.5f);
  std::vector<float> values(shape.product());
  for (float& value : values) value = uniform(random);
  return tw::Tensor::from_values(values, tw::DType::f16, shape, device);
}

uint64_t checksum(const std::vector<tw::Tensor>& tensors) {
  uint64_t sum = 0;
  for (const tw::Tensor& tensor : tensors) {
    for (const double value : tensor.values()) {
      sum = std::rotl(sum, 7) * 0x9e3779b97f4a7c15 + std::bit_cast<uint64_t>(value);
    }
  }
  return sum;
}

}  // namespace

int main(int argc, char** argv) try {
  const tw::Device device = argc > 1 ? tw::Device(argv[1]) : tw::Device::best();
  std::mt19937 random(1);
  const tw::Tensor image = random_tensor({1, 16, 28, 28}, device, random);
  const tw::Tensor weight = random_tensor({32, 16, 3, 3}, device, random);
  const tw::Tensor bias = random_tensor({32}, device, random);

  const tw::Conv2d conv({.stride = 2, .padding = 1});
  const tw::MaxPool2d pool({.kernel_size = 2});
  const tw::Softmax softmax({.dim = 1});

  const tw::Tensor features = conv(image, weight, bias);
  const tw::Tensor pooled = pool(features);
  const tw::Tensor scores = softmax(pooled);

  const tw::Statistics statistics = tw::Runtime::shared().statistics();
  std::cout << "device: " << device.name() << "\nresult: " << scores.spec().text()
            << "\ncompiles: " << statistics.compiles << "\ntimings: " << statistics.timings
            << "\nchecksum: " << std::hex << checksum({features, pooled, scores}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
