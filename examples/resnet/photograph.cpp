#include "photograph.hpp"

#include <turbojpeg.h>

#include <fstream>
#include <iterator>

namespace tw = tilewright;

namespace {

constexpr int kSide = 224;
constexpr int kColours = 3;
// Of ImageNet, as the weights were trained.
constexpr float kMean[kColours] = {0.485F, 0.456F, 0.406F};
constexpr float kDeviation[kColours] = {0.229F, 0.224F, 0.225F};

struct Pixels {
  int width = 0, height = 0;
  std::vector<unsigned char> rgb;
};

Pixels decode(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw tw::InvalidArgument("cannot open " + path);
  const std::vector<unsigned char> bytes(std::istreambuf_iterator<char>(file), {});
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto check = [&](int status) {
    if (status != 0) throw tw::InvalidArgument(path + ": " + tjGetErrorStr2(decoder.get()));
  };
  Pixels pixels;
  int subsampling = 0;
  int colour_space = 0;
  check(tjDecompressHeader3(decoder.get(), bytes.data(), bytes.size(), &pixels.width,
                            &pixels.height, &subsampling, &colour_space));
  pixels.rgb.resize(size_t{kColours} * pixels.width * pixels.height);
  check(tjDecompress2(decoder.get(), bytes.data(), bytes.size(), pixels.rgb.data(), pixels.width, 0,
                      pixels.height, TJPF_RGB, 0));
  return pixels;
}

}  // namespace

tw::Tensor load_photograph(const std::string& path, tw::Device device) {
  const auto [width, height, rgb] = decode(path);
  std::vector<float> values(rgb.size());
  for (size_t i = 0; i < rgb.size(); ++i) {
    values[i] = (rgb[i] / 255.0F - kMean[i % kColours]) / kDeviation[i % kColours];
  }
  const tw::Tensor whole =
      tw::Tensor::from_values(values, tw::DType::f16, {height, width, kColours}, device);

  // The crop is a view, and the resize a pooling.
  const int64_t side = std::min(width, height);
  const int64_t row = int64_t{kColours} * width;
  const int64_t corner = (height - side) / 2 * row + (width - side) / 2 * kColours;
  const tw::Tensor square =
      whole.as_strided({1, kColours, side, side}, {0, 1, row, kColours}, corner);
  return tw::AdaptiveAvgPool2d({.output_size = kSide})(square);
}
