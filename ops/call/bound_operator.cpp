#include "ops/call/bound_operator.hpp"

#include <algorithm>

#include "core/base/hash.hpp"
#include "ops/call/request.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

/// Far beyond any memory, and far enough below 2^63 that sums of sizes cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;

void check_size(std::string_view name, const TensorSpec& spec) {
  double elements = 1;
  for (const int64_t extent : spec.shape) elements *= std::max<int64_t>(extent, 1);
  if (elements > kMaxElements || spec.span() > kMaxElements) {
    refuse("{} is {}, but a tensor may span at most 2^48 elements", name, spec.text());
  }
}

/// Forgets what no element's address depends on.
TensorSpec canonical_spec(const TensorSpec& spec) {
  if (spec.elements() == 0) return TensorSpec::contiguous(spec.dtype, spec.shape);
  TensorSpec result = spec;
  if (spec.is_contiguous()) {
    result.strides = TensorSpec::contiguous(spec.dtype, spec.shape).strides;
  } else if (spec.is_channels_last()) {
    result.strides = TensorSpec::channels_last(spec.dtype, spec.shape).strides;
  } else {
    for (int axis = 0; axis < spec.rank(); ++axis) {
      if (spec.shape[axis] == 1) result.strides[axis] = 0;
    }
  }
  return result;
}

void check_output(std::string_view name, const TensorSpec& given, const TensorSpec& expected) {
  require_like(name, given, expected.dtype, expected.shape);
  check_size(name, given);
  if (given.may_overlap_itself()) {
    refuse("{} is {}, whose elements may share an address; give it strides that keep them apart",
           name, given.text());
  }
}

std::string item_text(const NamedSpec& tensor) {
  return fmt::format(" {}={}", tensor.name, tensor.spec.text());
}

}  // namespace

BoundOperator::BoundOperator(const Definition& definition, Arguments arguments)
    : definition_(&definition),
      arguments_(std::move(arguments)),
      signature_(definition, arguments_),
      rule_(definition.make_rule(arguments_)),
      text_(definition.name + arguments_.text()),
      identity_(core::digest({text_})) {
  const auto& target = arguments_.get<std::string>("target");
  is_builtin_only_ = target == "builtin";
  if (!is_builtin_only_ && target != "none") device_name_ = target;
}

std::optional<int> BoundOperator::constant_slot() const {
  if (!arguments_.find<bool>("constant_weight").value_or(false)) return std::nullopt;
  return 1;  // `weight`, or matmul's `other`
}

std::vector<TensorSpec> BoundOperator::output_specs(const SpecSlots& specs) const {
  for (int i = 0; i < input_count(); ++i) {
    const std::string_view name = signature_.inputs[i];
    if (specs[i] != nullptr) {
      check_size(name, *specs[i]);
    } else if (i < definition_->required_inputs || i >= std::ssize(definition_->inputs)) {
      refuse("the tensor '{}' is missing", name);
    }
  }
  std::vector<TensorSpec> outputs(output_count(),
                                  rule_->output(std::span(specs).first(input_count())));
  check_size("output", outputs.front());
  for (size_t i = 1; i < definition_->outputs.size(); ++i) {
    outputs[i].dtype = definition_->outputs[i].dtype.value_or(outputs[i].dtype);
  }
  if (outputs.size() > definition_->outputs.size()) {
    const auto dtype = rule_->second_dtype(std::span(specs).first(input_count()));
    outputs.back().dtype = dtype.value_or(outputs.back().dtype);
  }
  if (const auto second = rule_->second_output(std::span(specs).first(input_count()))) {
    outputs.back() = *second;
  }
  return outputs;
}

std::shared_ptr<LineState> BoundOperator::resolve(const SpecSlots& specs) const {
  const std::vector<TensorSpec> allocated = output_specs(specs);
  Arguments arguments = arguments_;
  rule_->canonicalize(std::span(specs).first(input_count()), arguments);
  arguments.shorten_lists();
  if (!is_builtin_only_) arguments.reset("target");

  auto line = std::make_shared<LineState>(LineState{.canonical = {*definition_, arguments},
                                                    .text = definition_->name,
                                                    .device_name = device_name_});
  for (int i = 0; i < input_count(); ++i) {
    if (specs[i] == nullptr) continue;
    line->inputs.push_back({signature_.inputs[i], canonical_spec(*specs[i])});
    line->text += item_text(line->inputs.back());
  }
  for (int i = 0; i < output_count(); ++i) {
    const std::string_view name = signature_.outputs[i];
    const TensorSpec* given = specs[input_count() + i];
    if (given != nullptr) check_output(name, *given, allocated[i]);
    const TensorSpec usual = canonical_spec(allocated[i]);
    line->outputs.push_back({std::string(name), given != nullptr ? canonical_spec(*given) : usual});
    if (line->outputs.back().spec != usual) line->text += item_text(line->outputs.back());
  }
  line->text += arguments.text();
  return line;
}

core::Request BoundOperator::lower(std::span<const Tensor* const> tensors) const {
  return make_request(ProblemLine(resolve(specs_of(tensors))));
}

SpecSlots LineState::slots() const {
  const std::vector<std::string>& names = canonical.signature().inputs;
  SpecSlots specs{};
  for (const NamedSpec& input : inputs) {
    specs[std::ranges::find(names, input.name) - names.begin()] = &input.spec;
  }
  for (size_t i = 0; i < outputs.size(); ++i) specs[names.size() + i] = &outputs[i].spec;
  return specs;
}

SpecSlots specs_of(std::span<const Tensor* const> tensors) {
  SpecSlots specs{};
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr) specs[i] = &tensors[i]->spec();
  }
  return specs;
}

void check_fits(const SpecSlots& specs, const core::Device& device) {
  int64_t bytes = 0;
  for (const TensorSpec* spec : specs) bytes += spec != nullptr ? spec->span_bytes() : 0;
  if (bytes <= device.description().memory_bytes) return;
  refuse("the tensors take {} bytes, but {} has {}; split the problem", bytes, device.name(),
         device.description().memory_bytes);
}

StandIns::StandIns(const BoundOperator& bound, const SpecSlots& specs, core::Device& device)
    : views_(bound.input_count() + bound.output_count()), tensors_(views_.size()) {
  check_fits(specs, device);
  for (size_t i = 0; i < views_.size(); ++i) {
    if (specs[i] == nullptr) continue;
    // A view takes its alignment from its address, and this one is never followed.
    void* const address = reinterpret_cast<void*>(static_cast<uintptr_t>(specs[i]->alignment));
    views_[i] = Tensor::view(address, *specs[i], Device(device));
    tensors_[i] = &views_[i];
  }
}

}  // namespace tilewright::ops
