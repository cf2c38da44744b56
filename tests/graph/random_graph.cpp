#include "tests/graph/random_graph.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace tilewright::test {
namespace {

/// A value of the graph, and what it is worth. All that nodes choose from have four axes.
struct Twin {
  Value value;
  Tensor tensor;

  const Dims& shape() const { return tensor.shape(); }
};

Tensor copy_of(const Tensor& tensor, const TensorSpec& spec) {
  const Tensor copy = Tensor::empty(spec, Device());
  copy.copy_from(tensor);
  return copy;
}

Tensor contiguous(const Tensor& tensor) {
  return copy_of(tensor, TensorSpec::contiguous(tensor.dtype(), tensor.shape()));
}

class Builder {
 public:
  Builder(unsigned seed, RandomGraph& result, const RunOperator& run)
      : random_(seed), result_(result), run_(run) {}

  void build(int nodes, int64_t batch) {
    const Dims shape = {batch, pick({3, 4, 8}), 4, 6};
    Tensor input = numbers(shape, -1, 1);
    if (below(2) == 0) input = copy_of(input, TensorSpec::channels_last(DType::f32, shape));
    result_.inputs = {input};
    twins_ = {{result_.graph.input("x", DType::f32, {kFree, shape[1], 4, 6}), input}};

    using Maker = Twin (Builder::*)(const Twin&);
    for (int i = 0; i < nodes; ++i) {
      const Maker make = pick<Maker>(
          {&Builder::convolution, &Builder::convolution, &Builder::unary,     &Builder::unary,
           &Builder::binary,      &Builder::binary,      &Builder::scaled,    &Builder::normalized,
           &Builder::other,       &Builder::joined,      &Builder::shuffled,  &Builder::sliced,
           &Builder::permuted,    &Builder::reshaped,    &Builder::gated,     &Builder::padded,
           &Builder::upsampled,   &Builder::excited,     &Builder::projected, &Builder::inverted,
           &Builder::standardized});
      twins_.push_back(
          (this->*make)(Twin(twins_[twins_.size() - 1 - below(3) * below(2) % twins_.size()])));
    }
    for (const size_t index : {twins_.size() - 1, twins_.size() - 2, below(twins_.size())}) {
      result_.graph.output(fmt::format("y{}", result_.outputs.size()), twins_[index].value);
      result_.outputs.push_back(twins_[index].tensor);
    }
  }

 private:
  size_t below(size_t count) { return random_() % count; }
  template <class Choice>
  Choice pick(std::initializer_list<Choice> choices) {
    return choices.begin()[below(choices.size())];
  }

  Tensor numbers(const Dims& shape, float low, float high) {
    std::mt19937 values_random(random_());
    std::vector<float> values(shape.product());
    for (float& value : values) value = std::uniform_real_distribution(low, high)(values_random);
    return Tensor::from_values(values, DType::f32, shape, Device());
  }

  Twin constant(const Dims& shape, float low = -1, float high = 1) {
    const Tensor tensor = numbers(shape, low, high);
    const Twin plain{result_.graph.constant(tensor), tensor};
    return below(4) == 0 ? apply("elementwise expression=mul(a,0.5)", {{"a", plain}}) : plain;
  }

  Twin apply(const std::string& call, const std::map<std::string, Twin>& inputs) {
    std::map<std::string, Value> values;
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, twin] : inputs) {
      values[name] = twin.value;
      tensors[name] = twin.tensor;
    }
    return {result_.graph.call(call, values).at(0), run_(call, tensors)};
  }

  // One whose extents are those of `twin`, but perhaps along `free_axis`. It may be `twin`.
  Twin partner(const Twin& twin, int free_axis = 0) {
    std::vector<Twin> matches = twins_;
    std::erase_if(matches, [&](const Twin& other) {
      Dims shape = other.shape();
      shape[free_axis] = twin.shape()[free_axis];
      return shape != twin.shape();
    });
    return matches[below(matches.size())];
  }

  Twin convolution(const Twin& x) {
    const int64_t size = pick({1, 3});
    const int64_t channels = pick<int64_t>({x.shape()[1], 4, 6});
    const float scale = 2 / std::sqrt(static_cast<float>(x.shape()[1] * size * size));
    std::map<std::string, Twin> inputs = {
        {"input", x}, {"weight", constant({channels, x.shape()[1], size, size}, -scale, scale)}};
    if (below(2) == 0) inputs["bias"] = constant({channels});
    if (channels == x.shape()[1] && below(3) == 0) inputs["residual"] = partner(x);
    return apply(fmt::format("conv2d padding={} allow_tf32=false activation={}", size / 2,
                             pick({"none", "none", "relu"})),
                 inputs);
  }

  Twin filtered(const Twin& x, const std::string& window) {
    const Dims shape = {4, x.shape()[1], 3, pick({2, 3})};
    return apply("conv2d allow_tf32=false " + window,
                 {{"input", x}, {"weight", constant(shape, -0.3F, 0.3F)}, {"bias", constant({4})}});
  }

  Twin pointwise(const Twin& x, int64_t channels, const std::string& stride = "") {
    std::map<std::string, Twin> inputs = {
        {"input", x}, {"weight", constant({channels, x.shape()[1], 1, 1}, -0.5F, 0.5F)}};
    if (below(5) != 0) inputs["bias"] = constant({channels});
    return apply("conv2d allow_tf32=false " + stride, inputs);
  }

  Twin unary(const Twin& x) {
    return apply(fmt::format("elementwise expression={}",
                             pick({"relu(a)", "sigmoid(a)", "mul(a,tanh(a))", "sub(1,a)"})),
                 {{"a", x}});
  }

  Twin binary(const Twin& x) {
    const char* const operation = pick({"add", "sub", "max"});
    return apply(fmt::format("elementwise expression={}(a,b)", operation),
                 {{"a", x}, {"b", partner(x)}});
  }

  Twin scaled(const Twin& x) {
    const Dims shape = pick<Dims>({{}, {x.shape()[3]}, {x.shape()[1], 1, 1}});
    return apply("elementwise expression=mul(b,a)", {{"a", x}, {"b", constant(shape)}});
  }

  Twin normalized(const Twin& x) {
    const Dims shape = {x.shape()[1]};
    return apply("batch_norm eps=0.01", {{"input", x},
                                         {"running_mean", constant(shape)},
                                         {"running_var", constant(shape, 1, 2)},
                                         {"weight", constant(shape)}});
  }

  // A norm that gathers statistics, mostly of a convolution's result.
  Twin standardized(const Twin& x) {
    Twin y = (this->*pick({&Builder::convolution, &Builder::upsampled, &Builder::unary}))(x);
    if (y.shape().from(2).product() == 1) return y;
    const int64_t channels = y.shape()[1];
    twins_.push_back(y);
    std::map<std::string, Twin> inputs = {{"input", y}};
    if (below(3) != 0) inputs["weight"] = constant({channels});
    if (below(3) != 0) inputs["bias"] = constant({channels});
    const int64_t groups = pick<int64_t>({1, channels % 2 == 0 ? 2 : channels});
    const std::string norm =
        below(2) == 0 ? "instance_norm" : fmt::format("group_norm num_groups={}", groups);
    return apply(norm + " eps=0.05", inputs);
  }

  Twin other(const Twin& x) {
    return apply(pick({"max_pool2d kernel_size=3 stride=1 padding=1", "softmax dim=1"}),
                 {{"input", x}});
  }

  Twin gated(const Twin& x) {
    const Twin mean = apply("mean dim=2,3 keepdim=true", {{"input", x}});
    Dims strides = mean.tensor.strides();
    strides[2] = strides[3] = 0;
    const Twin spread{expand(mean.value, {-1, -1, x.value.size(2), x.value.size(-1)}),
                      mean.tensor.as_strided(x.shape(), strides)};
    return apply("elementwise expression=mul(a,sigmoid(b))",
                 {{"a", x}, {"b", below(2) == 0 ? mean : spread}});
  }

  Twin padded(const Twin& x) {
    const Twin wider = apply(fmt::format("pad pad={} {}", pick({"0,1,0,1", "1,0", "2,1,-1,1"}),
                                         pick({"", "", "value=1", "mode=replicate"})),
                             {{"input", x}});
    return filtered(wider, pick({"stride=2 padding=1", "padding=same"}));
  }

  Twin upsampled(const Twin& x) {
    if (x.shape().from(2).product() > 48) return padded(x);
    const Twin larger =
        apply(fmt::format("interpolate scale_factor={} mode={}", pick({"2", "2", "1,3", "2.2"}),
                          pick({"nearest", "nearest_exact", "linear"})),
              {{"input", x}});
    return filtered(larger, pick({"padding=1", "padding=1", "padding=2,1", "padding=1 stride=2"}));
  }

  Twin excited(const Twin& x) {
    const int64_t channels = x.shape()[1];
    const Twin mean = apply(
        pick({"mean dim=2,3 keepdim=true", "adaptive_avg_pool2d output_size=1"}), {{"input", x}});
    const Twin gates = pointwise(unary(pointwise(mean, 3)), channels);
    const Twin scaled =
        apply(fmt::format("elementwise expression={}", pick({"mul(a,sigmoid(b))", "mul(b,a)"})),
              {{"a", partner(x)}, {"b", gates}});
    return below(3) == 0 ? scaled : pointwise(scaled, pick<int64_t>({channels, 4}));
  }

  Twin projected(const Twin& x) {
    const std::string stride = pick({"stride=1", "stride=2", "stride=1,3"});
    const int64_t channels = std::min<int64_t>(2 * x.shape()[1], 12);
    const Twin shortcut = pointwise(partner(x), channels, stride);
    return apply(fmt::format("elementwise expression={}", pick({"relu(add(a,b))", "sub(a,b)"})),
                 {{"a", pointwise(unary(x), channels, stride)}, {"b", shortcut}});
  }

  Twin inverted(const Twin& x) {
    const int64_t channels = pick({5, 8});
    const Twin wide = pointwise(x, channels, pick({"", "", "", "stride=2"}));
    const int64_t filters = channels * pick({1, 1, 1, 2});
    return apply(
        fmt::format("onnx_conv group={} strides={} {}", channels, pick({"1", "2", "1,2"}),
                    pick({"pads=1", "pads=0,1,2,1", "auto_pad=same_lower", "pads=2 dilations=2"})),
        {{"input", below(4) == 0 ? wide : unary(wide)},
         {"weight", constant({filters, 1, 3, pick({2, 3})}, -0.3F, 0.3F)},
         {"bias", constant({filters})}});
  }

  Twin joined(const Twin& x) {
    const int axis = pick({1, 1, 3});
    const Twin y = partner(x, axis);
    return x.shape()[axis] + y.shape()[axis] > 24 ? unary(x) : concatenated(y, x, axis);
  }

  Twin shuffled(const Twin& x) {
    const int axis = pick({1, 1, 3});
    if (x.shape()[axis] > 12) return unary(x);
    const Twin whole = concatenated(partner(x), x, axis);
    const int64_t groups = pick<int64_t>({2, 2, x.shape()[axis]});
    std::vector<int64_t> split(whole.shape().begin(), whole.shape().end());
    split[axis] /= groups;
    split.insert(split.begin() + axis, groups);
    std::vector dims = {0, 1, 2, 3, 4};
    std::swap(dims[axis], dims[axis + 1]);
    return with_shape(with_axes(with_shape(whole, Dims(std::span(split))), dims), whole.shape());
  }

  static Twin concatenated(const Twin& y, const Twin& x, int axis) {
    Dims shape = x.shape();
    shape[axis] += y.shape()[axis];
    const Tensor whole = Tensor::empty(DType::f32, shape, Device());
    whole.as_strided(y.shape(), whole.strides()).copy_from(y.tensor);
    whole.as_strided(x.shape(), whole.strides(), y.shape()[axis] * whole.strides()[axis])
        .copy_from(x.tensor);
    return {concat({y.value, x.value}, axis), whole};
  }

  Twin sliced(const Twin& x) {
    const int axis = pick({1, 1, 3});
    const int64_t step = pick({1, 2});
    const auto start = static_cast<int64_t>(below((x.shape()[axis] + 1) / 2));
    Dims shape = x.shape(), strides = x.tensor.strides();
    shape[axis] = (shape[axis] - start + step - 1) / step;
    strides[axis] *= step;
    return {slice(x.value, axis, start, x.value.size(axis) + 5, step),
            x.tensor.as_strided(shape, strides, start * x.tensor.strides()[axis])};
  }

  Twin permuted(const Twin& x) {
    return with_axes(x, pick<std::vector<int>>({{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}}));
  }

  static Twin with_axes(const Twin& x, const std::vector<int>& dims) {
    Dims shape, strides;
    for (const int dim : dims) {
      shape.push_back(x.shape()[dim]);
      strides.push_back(x.tensor.strides()[dim]);
    }
    return {permute(x.value, dims), x.tensor.as_strided(shape, strides)};
  }

  Twin reshaped(const Twin& x) {
    const Dims& old = x.shape();
    const Dims shape = pick<Dims>({{old[0], old[2], old[1], old[3]},
                                   {old[0], old[1], old[3], old[2]},
                                   {old[0], old[1], 1, old[2] * old[3]}});
    return with_shape(x, shape);
  }

  static Twin with_shape(const Twin& x, const Dims& shape) {
    std::vector<Size> sizes(shape.begin(), shape.end());
    sizes[0] = x.value.size(0);
    sizes[2] = -1;
    return {reshape(x.value, sizes), contiguous(x.tensor).as_strided(
                                         shape, TensorSpec::contiguous(DType::f32, shape).strides)};
  }

  std::mt19937 random_;
  RandomGraph& result_;
  const RunOperator& run_;
  std::vector<Twin> twins_;
};

}  // namespace

RandomGraph::RandomGraph(unsigned seed, int nodes, int64_t batch, const RunOperator& run) {
  Builder(seed, *this, run).build(nodes, batch);
}

void expect_close(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  const std::vector<double> values = actual.values(), exact = expected.values();
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_NEAR(values[i], exact[i], 1e-4 * (1 + std::abs(exact[i]))) << "element " << i;
  }
}

}  // namespace tilewright::test
