#include "kernel_sources/convolution/with_moments/problem.hpp"
#include "ops/rules/convolution_window.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"
#include "ops/rules/statistics.hpp"

namespace tilewright::ops {
namespace {

constexpr int kAnyRank = 0;
enum Slot { kInput, kWeight, kBias, kResidual };

class Convolution : public Rule {
 public:
  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[kInput];
    const std::string_view name = input_size_ ? "grad_output" : "input";
    require_floating(name, input);
    require_like("weight", *inputs[kWeight], input.dtype, inputs[kWeight]->shape);
    const Geometry placed = geometry(inputs);
    const int channels = placed.channel_axis;
    if (input_size_ && !suits_as_gradient(input.shape, placed)) {
      refuse("grad_output is [{}], but input_size={} with these parameters makes [{}]",
             input.shape.text(), input_size_->text(), placed.output.text());
    }
    Dims shape = input_size_.value_or(placed.output);
    if (inputs[kBias] != nullptr) {
      require_like("bias", *inputs[kBias], input.dtype, {shape[channels]});
    }
    // As in PyTorch, an input without channels has an output without channels.
    if (input.shape[channels] == 0) shape[channels] = 0;
    if (inputs[kResidual] != nullptr) {
      require_like("residual", *inputs[kResidual], input.dtype, shape);
    }
    epilogue_.check(inputs.subspan(kBias), shape);
    statistics_.check(shape, /*has_batch=*/channels == 1);
    return laid_out_like(input, input.dtype, shape, channels);
  }

  std::optional<TensorSpec> second_output(Inputs inputs) const override {
    if (!statistics_.are_wanted()) return std::nullopt;
    return statistics_.moments_of(output(inputs).shape);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    if (inputs[kInput]->dtype != DType::f32) arguments.reset("allow_tf32");
    arguments.reset("kernel_shape");
    respell_padding(geometry(inputs), arguments);
    epilogue_.canonicalize(inputs.subspan(kBias), arguments);
  }

  bool is_known_to_plugins() const override {
    return epilogue_.is_known_to_plugins() && !statistics_.are_wanted();
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const auto optional = [](const TensorSpec* spec) {
      return spec != nullptr ? std::optional(*spec) : std::nullopt;
    };
    const Geometry placed = geometry(inputs);
    const bool has_two_results = outputs.size() > 1 && !statistics_.are_wanted();
    const kernels::ConvolutionCall call{
        .input = *inputs[kInput],
        .weight = *inputs[kWeight],
        .bias = optional(inputs[kBias]),
        .residual = optional(inputs[kResidual]),
        .operands = epilogue_.operands(inputs.subspan(kBias), outputs[0].shape),
        .output = outputs[0],
        .second_output = optional(has_two_results ? &outputs[1] : nullptr),
        .stride = placed.stride,
        .dilation = placed.dilation,
        .pad_before = placed.before,
        .pad_after = placed.after,
        .groups = window_.groups,
        .backward = input_size_.has_value(),
        .allow_tf32 = allow_tf32_,
        .epilogue = epilogue_.expression(inputs.subspan(kBias)),
        .constant_weight = constant_weight_};
    if (!statistics_.are_wanted()) return std::make_shared<kernels::Convolution>(call);
    return std::make_shared<kernels::ConvolutionWithMoments>(call, outputs[1],
                                                             statistics_.width(outputs[0].shape));
  }

 protected:
  Convolution(Window window, const Arguments& arguments)
      : window_(std::move(window)),
        allow_tf32_(arguments.get<bool>("allow_tf32")),
        constant_weight_(arguments.get<bool>("constant_weight")),
        epilogue_(arguments),
        statistics_(arguments) {
    if (const auto size = arguments.find<List>("input_size")) input_size_ = Dims(*size);
  }

  const Window& window() const { return window_; }
  /// Refuses tensors whose rank does not suit the parameters.
  virtual int spatial_rank(Inputs inputs) const = 0;
  virtual void respell_padding(const Geometry& geometry, Arguments& arguments) const = 0;

 private:
  Geometry geometry(Inputs inputs) const {
    const int axes = spatial_rank(inputs);
    if (!input_size_)
      return place_window(window_, axes, "input", *inputs[kInput], *inputs[kWeight]);
    return place_window(window_, axes, "input_size",
                        TensorSpec::contiguous(inputs[kInput]->dtype, *input_size_),
                        *inputs[kWeight]);
  }

  Window window_;
  std::optional<Dims> input_size_;  ///< only backward-input has it
  bool allow_tf32_;
  bool constant_weight_;
  EpilogueRule epilogue_;
  StatisticsRule statistics_;
};

class TorchConvolution : public Convolution {
 public:
  TorchConvolution(int axes, const Arguments& arguments)
      : Convolution(read_window(axes, arguments), arguments),
        axes_(axes),
        takes_pads_(arguments.find<List>("input_size").has_value()) {}

 private:
  static Window read_window(int axes, const Arguments& arguments) {
    Window window = read_torch_window(arguments);
    const auto size = arguments.find<List>("input_size");
    if (size && std::ssize(*size) != axes + 2 && std::ssize(*size) != axes + 1) {
      refuse("input_size={} must be the forward input's whole shape, of {} numbers", text_of(*size),
             axes + 2);
    }
    return window;
  }

  int spatial_rank(Inputs /*inputs*/) const override { return axes_; }

  void respell_padding(const Geometry& geometry, Arguments& arguments) const override {
    respell_torch_padding(geometry, takes_pads_, arguments);
  }

  int axes_;
  bool takes_pads_;
};

class OnnxConvolution : public Convolution {
 public:
  explicit OnnxConvolution(const Arguments& arguments)
      : Convolution(read_window(arguments), arguments),
        kernel_shape_(arguments.find<List>("kernel_shape")) {}

 private:
  static Window read_window(const Arguments& arguments) {
    Window window{.stride = arguments.get<List>("strides"),
                  .dilation = arguments.get<List>("dilations"),
                  .pads = arguments.get<List>("pads"),
                  .groups = arguments.get<int64_t>("group")};
    const auto& auto_pad = arguments.get<std::string>("auto_pad");
    if (auto_pad != "notset" && !is_all(window.pads, 0)) {
      refuse("auto_pad={} and pads={} are both given; keep one", auto_pad, text_of(window.pads));
    }
    if (auto_pad == "same_upper") window.fill = Window::Fill::same_upper;
    if (auto_pad == "same_lower") window.fill = Window::Fill::same_lower;
    return window;
  }

  int spatial_rank(Inputs inputs) const override {
    const TensorSpec& input = *inputs[kInput];
    const TensorSpec& weight = *inputs[kWeight];
    const int axes = input.rank() - 2;
    if (axes < 1) refuse("input is {}, but must have at least 3 axes", input.text());
    const auto require_length = [&](std::string_view name, const List& values, int length) {
      if (values.size() == 1 || std::ssize(values) == length) return;
      refuse("{}={} must have {} numbers for input {}", name, text_of(values), length,
             input.text());
    };
    require_length("strides", window().stride, axes);
    require_length("dilations", window().dilation, axes);
    require_length("pads", window().pads, 2 * axes);
    if (kernel_shape_ && weight.rank() == input.rank()) {
      require_length("kernel_shape", *kernel_shape_, axes);
      if (on_axes(*kernel_shape_, axes) != weight.shape.from(2)) {
        refuse("kernel_shape={} disagrees with weight {}; leave it out", text_of(*kernel_shape_),
               weight.text());
      }
    }
    return axes;
  }

  void respell_padding(const Geometry& geometry, Arguments& arguments) const override {
    // With a stride the pads vary with the extents, and a range of shapes has to keep one spelling.
    if (window().fill != Window::Fill::as_given && !is_all(window().stride, 1)) return;
    arguments.reset("auto_pad");
    arguments.set("pads", geometry.pads());
  }

  std::optional<List> kernel_shape_;
};

Parameter keyword(std::string_view name, const std::vector<std::string_view>& keywords) {
  return {.name = name, .type = Type::keyword, .fallback = keywords.front(), .keywords = keywords};
}

Definition convolution(std::string name, std::string_view input, std::vector<Parameter> parameters,
                       bool allow_tf32, decltype(Definition::make_rule) make_rule) {
  parameters.insert(parameters.end(),
                    {flag("allow_tf32", allow_tf32),
                     keyword("activation", activation_names()),
                     flag("constant_weight"),
                     {"epilogue", Type::expression, "none"},
                     keyword("statistics", {"none", "batch", "instance", "group"}),
                     {"num_groups", Type::integer, "none", 1}});
  return {.name = std::move(name),
          .parameters = std::move(parameters),
          .make_rule = std::move(make_rule),
          .inputs = {input, "weight", "bias", "residual"},
          .required_inputs = 2,
          .computed_operand = kernels::Epilogue::kAccumulator};
}

}  // namespace

std::vector<Definition> convolution_operators() {
  std::vector<Definition> all;
  const Parameter groups{"groups", Type::integer, "1", 1};
  const Parameter input_size{"input_size", Type::list, "", 0, std::numeric_limits<int64_t>::max()};
  for (const int axes : {1, 2, 3}) {
    const Parameter stride = per_axis("stride", axes, "1", 1);
    const Parameter dilation = per_axis("dilation", axes, "1", 1);
    const Parameter pads = per_axis("pads", 2 * axes, "none", 0);
    Parameter padding = per_axis("padding", axes, "0", 0);
    padding.keywords = {"valid", "same"};
    all.push_back(convolution(fmt::format("conv{}d", axes), "input",
                              {stride, padding, dilation, groups}, true,
                              rule<TorchConvolution>(axes)));
    all.push_back(convolution(fmt::format("conv{}d_backward_input", axes), "grad_output",
                              {input_size, stride, padding, pads, dilation, groups}, true,
                              rule<TorchConvolution>(axes)));
  }
  all.push_back(convolution("onnx_conv", "input",
                            {keyword("auto_pad", {"notset", "valid", "same_upper", "same_lower"}),
                             per_axis("pads", kAnyRank, "0", 0),
                             per_axis("strides", kAnyRank, "1", 1),
                             per_axis("dilations", kAnyRank, "1", 1),
                             {"group", Type::integer, "1", 1},
                             per_axis("kernel_shape", kAnyRank, "none", 1)},
                            false, rule<OnnxConvolution>()));
  return all;
}

}  // namespace tilewright::ops
