// Builds a small classifier with random weights, runs it, and saves it for the command line.
//
//   example_small_network FILE.safetensors
#include <tilewright/tilewright.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

namespace tw = tilewright;

namespace {

class Classifier {
 public:
  Classifier() {
    const tw::Value image = graph.input("image", tw::DType::f16, {tw::kFree, 3, 64, 64});
    const tw::Value stem = tw::relu(convolve({.stride = 2, .padding = 1}, image, {16, 3, 3, 3}));
    const tw::Value features = inverted_residual(stem, 16, 64);
    const tw::Value pooled = graph.apply(tw::Mean({.dim = {2, 3}}), features);
    const tw::Value logits = graph.apply(tw::Linear(), pooled, weight({10, 16}));
    graph.output("chances", graph.apply(tw::Softmax({.dim = 1}), logits));
  }

  tw::Tensor uniform(const tw::Dims& shape, float low, float high) {
    std::vector<float> values(shape.product());
    for (float& value : values) value = std::uniform_real_distribution(low, high)(random_);
    return tw::Tensor::from_values(values, tw::DType::f16, shape, tw::Device());
  }

  tw::Graph graph;

 private:
  tw::Value weight(const tw::Dims& shape) {
    const float bound = 2 / std::sqrt(static_cast<float>(shape.from(1).product()));
    return graph.constant(uniform(shape, -bound, bound));
  }

  /// With a batch norm, which the network folds into the weight.
  tw::Value convolve(const tw::ConvOptions& options, const tw::Value& x, const tw::Dims& shape) {
    const tw::Value y = graph.apply(tw::Conv2d(options), x, weight(shape));
    const tw::Value mean = graph.constant(uniform({shape[0]}, -1, 1));
    return graph.apply(tw::BatchNorm(), y, mean, graph.constant(uniform({shape[0]}, 1, 2)));
  }

  tw::Value inverted_residual(const tw::Value& x, int64_t channels, int64_t expanded) {
    tw::Value y = tw::relu(convolve({}, x, {expanded, channels, 1, 1}));
    y = tw::relu(convolve({.padding = 1, .groups = expanded}, y, {expanded, 1, 3, 3}));
    return convolve({}, y, {channels, expanded, 1, 1}) + x;
  }

  std::mt19937 random_{1};
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tw::InvalidArgument("give the FILE.safetensors to write");
  Classifier classifier;
  classifier.graph.save(argv[1]);

  const tw::Network network(classifier.graph);
  const std::vector<double> chances = network(classifier.uniform({1, 3, 64, 64}, 0, 1)).values();
  const auto likeliest = std::ranges::max_element(chances);
  std::cout << "Class " << likeliest - chances.begin() << " has the greatest chance: " << *likeliest
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
