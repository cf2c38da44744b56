#include "cli/networks.hpp"

#include <tilewright/error.hpp>
#include <tilewright/problem_line.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <set>

#include "cli/output/progress.hpp"

namespace tilewright::cli {
namespace {

struct NamedShape {
  std::string input;
  Dims shape;
};

NamedShape parse_shape(const std::string& text) {
  const size_t equals = text.find('=');
  std::vector<int64_t> extents;
  bool is_valid = equals != std::string::npos;
  for (size_t start = equals + 1; is_valid && start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const auto parsed = std::from_chars(&text[start], &text[end], extents.emplace_back());
    is_valid = parsed.ec == std::errc() && parsed.ptr == &text[end] && extents.back() >= 0 &&
               std::ssize(extents) <= kMaxRank;
    start = end + 1;
  }
  if (!is_valid) {
    throw InvalidArgument(fmt::format(
        "--shape is '{}', but must be an input's name and extents: x=8,3,224,224", text));
  }
  NamedShape named{text.substr(0, equals)};
  for (const int64_t extent : extents) named.shape.push_back(extent);
  return named;
}

// For each of the graph's inputs, the specs that it takes in turn.
std::vector<std::vector<TensorSpec>> specs_of(const Graph& graph,
                                              std::span<const std::string> shapes) {
  const std::vector<GraphInput>& inputs = graph.inputs();
  std::vector<std::vector<TensorSpec>> specs(inputs.size());
  for (const std::string& text : shapes) {
    const NamedShape named = parse_shape(text);
    const auto input = std::ranges::find(inputs, named.input, &GraphInput::name);
    if (input == inputs.end()) {
      std::string names;
      for (const GraphInput& each : inputs) names += (names.empty() ? "" : ", ") + each.name;
      throw InvalidArgument(
          fmt::format("--shape names '{}', but the inputs are {}", named.input, names));
    }
    specs[input - inputs.begin()].push_back(
        laid_out_like(input->example, input->example.dtype, named.shape));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (specs[i].empty()) specs[i].push_back(inputs[i].example);
  }
  return specs;
}

Tensor random_tensor(const TensorSpec& spec, Device device) {
  std::mt19937 random(1);
  std::vector<float> values(spec.span());
  if (is_floating(spec.dtype)) {
    for (float& value : values) value = std::uniform_real_distribution(-1.0F, 1.0F)(random);
  }
  return Tensor::from_values(values, spec.dtype, {spec.span()}, device)
      .as_strided(spec.shape, spec.strides);
}

}  // namespace

std::string NetworkCase::title() const {
  std::string text = path;
  for (size_t i = 0; i < inputs.size(); ++i) {
    text += fmt::format(" {}={}", graph.inputs()[i].name, inputs[i].text());
  }
  return text;
}

std::vector<WorkloadLine> NetworkCase::lines() const {
  std::vector<WorkloadLine> result;
  std::set<std::string> seen;
  for (const NetworkPlan::Step& step : plan.steps_to_tune()) {
    if (!step.problem || !seen.insert(step.problem->text()).second) continue;
    const std::string name = step.nodes.empty() ? "" : step.nodes.front();
    result.emplace_back(fmt::format("{} # {}", step.problem->text(), name),
                        fmt::format("{}:{}", path, name));
  }
  return result;
}

// The header's length has 64 bits, of which the upper half is 0.
bool is_safetensors_file(const std::string& path) {
  if (path.ends_with(".safetensors")) return true;
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return false;
  std::string start(9, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with(std::string_view("\0\0\0\0{", 5));
}

std::vector<NetworkCase> read_network(const std::string& path,
                                      std::span<const std::string> shapes) {
  return plan_network(path, Graph::load(path), shapes);
}

std::vector<NetworkCase> plan_network(const std::string& path, const Graph& graph,
                                      std::span<const std::string> shapes) {
  try {
    const Network network(graph);
    const std::vector<std::vector<TensorSpec>> specs = specs_of(graph, shapes);
    size_t count = 1;
    for (const auto& turns : specs) count = std::max(count, turns.size());
    std::vector<NetworkCase> cases;
    for (size_t turn = 0; turn < count; ++turn) {
      std::vector<TensorSpec> inputs;
      inputs.reserve(specs.size());
      for (const auto& turns : specs) inputs.push_back(turns[std::min(turn, turns.size() - 1)]);
      cases.push_back({path, graph, inputs, network.plan(inputs)});
    }
    return cases;
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(fmt::format("{}: {}", path, error.what()));
  }
}

TensorSpec laid_out_like(const TensorSpec& example, DType dtype, const Dims& shape) {
  TensorSpec spec = TensorSpec::contiguous(dtype, shape);
  if (example.rank() != spec.rank() || example.is_contiguous()) return spec;
  if (example.is_channels_last()) return TensorSpec::channels_last(dtype, shape);
  std::vector<int> axes(spec.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return example.strides[axis]; });
  int64_t stride = 1;
  for (const int axis : axes) {
    spec.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return spec;
}

double time_call(const NetworkCase& network, const Runtime& runtime, Device device) {
  constexpr double kWarmUpSeconds = 1;
  constexpr int kWarmUpCalls = 8;
  constexpr double kRoundSeconds = 0.02;
  constexpr double kAllSeconds = 2;
  constexpr size_t kRounds = 10;
  const Network running(network.graph, {device, runtime});
  std::vector<Tensor> inputs;
  inputs.reserve(network.inputs.size());
  for (const TensorSpec& spec : network.inputs) inputs.push_back(random_tensor(spec, device));
  const Stream stream = Stream::create(device);
  const std::vector<Tensor> outputs = running.call(inputs, stream);
  const auto time_each_of = [&](int calls) {
    stream.synchronize(device);
    const double start = now();
    for (int call = 0; call < calls; ++call) running.run(inputs, outputs, stream);
    stream.synchronize(device);
    return (now() - start) / calls;
  };

  // An idle GPU lowers its clock, and takes most of a second under load to raise it again.
  const double warm_up_end = now() + (device.description().is_gpu ? kWarmUpSeconds : 0);
  while (now() < warm_up_end) time_each_of(kWarmUpCalls);

  const int calls = static_cast<int>(std::clamp(kRoundSeconds / time_each_of(1), 1.0, 1000.0));
  std::vector<double> times;
  for (const double start = now(); times.size() < kRounds && now() - start < kAllSeconds;) {
    times.push_back(time_each_of(calls));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace tilewright::cli
