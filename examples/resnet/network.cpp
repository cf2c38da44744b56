#include "network.hpp"

#include <cmath>

namespace {

constexpr double kBatchNormEpsilon = 1e-5;
constexpr int kStages = 4;

class Loader {
 public:
  Loader(const tw::SafetensorsFile& file, tw::Device device) : file_(file), device_(device) {}

  Layer folded(const std::string& conv, const std::string& norm, int stride,
               tw::Activation activation = tw::Activation::relu) const {
    const tw::Tensor stored = file_.read(conv + ".weight");
    const tw::Dims& shape = stored.shape();
    if (shape.size() != 4) throw tw::InvalidArgument(conv + ".weight must have 4 axes");
    const std::vector<double> gain = per_channel(norm + ".weight", shape[0]);
    const std::vector<double> mean = per_channel(norm + ".running_mean", shape[0]);
    const std::vector<double> variance = per_channel(norm + ".running_var", shape[0]);
    std::vector<double> bias = per_channel(norm + ".bias", shape[0]);
    std::vector<double> weight = stored.values();

    const int64_t filter = shape.from(1).product();
    for (int64_t channel = 0; channel < shape[0]; ++channel) {
      const double scale = gain[channel] / std::sqrt(variance[channel] + kBatchNormEpsilon);
      bias[channel] -= mean[channel] * scale;
      for (double& value : std::span(weight).subspan(channel * filter, filter)) value *= scale;
    }
    return layer(weight, bias, shape, stride, activation);
  }

  /// The fully connected layer is a 1x1 convolution of a single pixel.
  Layer classifier() const {
    const tw::Tensor weight = file_.read("fc.weight");
    const int64_t classes = weight.shape()[0];
    return layer(weight.values(), per_channel("fc.bias", classes),
                 {classes, weight.shape()[1], 1, 1}, 1, tw::Activation::none);
  }

  /// The first 3x3 convolution has the stride: that is the second of a bottleneck's three.
  Block block(const std::string& name, int stride) const {
    const int depth = file_.contains(name + ".conv3.weight") ? 3 : 2;
    Block block;
    for (int i = 1; i <= depth; ++i) {
      block.layers.push_back(folded(name + ".conv" + std::to_string(i),
                                    name + ".bn" + std::to_string(i), i == depth - 1 ? stride : 1));
    }
    if (file_.contains(name + ".downsample.0.weight")) {
      block.downsample =
          folded(name + ".downsample.0", name + ".downsample.1", stride, tw::Activation::none);
    }
    return block;
  }

 private:
  std::vector<double> per_channel(const std::string& name, int64_t channels) const {
    std::vector<double> values = file_.read(name).values();
    if (std::ssize(values) == channels) return values;
    throw tw::InvalidArgument(name + " must have " + std::to_string(channels) + " elements");
  }

  tw::Tensor upload(const std::vector<double>& values, const tw::TensorSpec& spec) const {
    const std::vector<float> floats(values.begin(), values.end());
    tw::Tensor tensor = tw::Tensor::empty(spec, device_);
    tensor.copy_from(tw::Tensor::from_values(floats, spec.dtype, spec.shape, tw::Device()));
    return tensor;
  }

  Layer layer(const std::vector<double>& weight, const std::vector<double>& bias,
              const tw::Dims& shape, int stride, tw::Activation activation) const {
    return {tw::Conv2d({.stride = stride,
                        .padding = shape[2] / 2,
                        .activation = activation,
                        .constant_weight = true}),
            upload(weight, tw::TensorSpec::channels_last(tw::DType::f16, shape)),
            upload(bias, tw::TensorSpec::contiguous(tw::DType::f16, {shape[0]}))};
  }

  const tw::SafetensorsFile& file_;
  tw::Device device_;
};

}  // namespace

tw::Tensor Block::operator()(const tw::Tensor& x) const {
  tw::Tensor y = x;
  for (const Layer& layer : std::span(layers).first(layers.size() - 1)) y = layer(y);
  return layers.back()(y, downsample ? (*downsample)(x) : x);
}

ResNet::ResNet(const tw::SafetensorsFile& weights, tw::Device device)
    : stem_(Loader(weights, device).folded("conv1", "bn1", 2)),
      classifier_(Loader(weights, device).classifier()) {
  const Loader loader(weights, device);
  for (int stage = 1; stage <= kStages; ++stage) {
    for (int index = 0;; ++index) {
      const std::string name = "layer" + std::to_string(stage) + "." + std::to_string(index);
      if (!weights.contains(name + ".conv1.weight")) break;
      blocks_.push_back(loader.block(name, stage > 1 && index == 0 ? 2 : 1));
    }
  }
}

tw::Tensor ResNet::operator()(const tw::Tensor& images) const {
  tw::Tensor x = shrink_(stem_(images));
  for (const Block& block : blocks_) x = block(x);
  return softmax_(classifier_(average_(x)));
}
