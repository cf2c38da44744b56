#pragma once

#include <tilewright/safetensors.hpp>
#include <tilewright/tilewright.hpp>

namespace tw = tilewright;

/// A convolution with its batch norm folded in, and with the residual and ReLU after it fused.
struct Layer {
  tw::Conv2d conv;
  tw::Tensor weight, bias;

  tw::Tensor operator()(const tw::Tensor& x, const tw::Tensor& residual = {}) const {
    return conv(x, weight, bias, residual);
  }
};

struct Block {
  std::vector<Layer> layers;
  std::optional<Layer> downsample;

  tw::Tensor operator()(const tw::Tensor& x) const;
};

/// A ResNet of any depth, from weights with timm's or torchvision's names. It computes in f16.
class ResNet {
 public:
  ResNet(const tw::SafetensorsFile& weights, tw::Device device);

  /// From images [N, 3, H, W] to probabilities [N, classes, 1, 1].
  tw::Tensor operator()(const tw::Tensor& images) const;

 private:
  Layer stem_;
  tw::MaxPool2d shrink_{{.kernel_size = 3, .stride = 2, .padding = 1}};
  std::vector<Block> blocks_;
  tw::AdaptiveAvgPool2d average_{{.output_size = 1}};
  Layer classifier_;
  tw::Softmax softmax_{{.dim = 1, .dtype = tw::DType::f32}};
};
