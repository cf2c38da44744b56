// Classifies a photograph with a saved network, such as the ResNet of save.py.
#include <tilewright/tilewright.hpp>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <numeric>

#include "photograph.hpp"

namespace tw = tilewright;

namespace {

constexpr size_t kShown = 5;

std::vector<std::string> read_labels(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw tw::InvalidArgument("cannot open " + path);
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) labels.push_back(line);
  return labels;
}

void print_likeliest(const std::vector<double>& chances, const std::vector<std::string>& labels) {
  std::vector<size_t> classes(chances.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](size_t index) { return chances[index]; });
  classes.resize(std::min(classes.size(), kShown));
  for (const size_t index : classes) {
    std::printf("%4zu  %6.2f%%  %s\n", index, 100 * chances[index],
                index < labels.size() ? labels[index].c_str() : "");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    throw tw::InvalidArgument("give NETWORK.safetensors PHOTOGRAPH.jpg [LABELS.txt]");
  }
  const auto labels = argc == 4 ? read_labels(argv[3]) : std::vector<std::string>();
  const tw::Device device = tw::Device::best();
  const tw::Tensor image = load_photograph(argv[2], device);
  const tw::Network network = tw::Network::load(argv[1]);
  const tw::Softmax softmax({.dim = 1, .dtype = tw::DType::f32});
  print_likeliest(softmax(network(image)).values(), labels);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "example_resnet: %s\n", error.what());
  return dynamic_cast<const tw::InvalidArgument*>(&error) != nullptr ? 2 : 1;
}
