#include "ops/call/operator_state.hpp"

#include "core/dispatch/packed_weights.hpp"
#include "ops/call/allocation.hpp"
#include "ops/call/placement.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

Device find_target(const std::string& name) {
  if (name.empty()) return {};
  const Device device = concerning("target", [&] { return Device(name); });
  if (device.is_host()) refuse("target must be a backend or device, such as vulkan, not the host");
  return device;
}

}  // namespace

OperatorState::OperatorState(BoundOperator bound, std::optional<Runtime> runtime)
    : bound_(std::move(bound)),
      description_(list_operators()[&bound_.definition() - definitions().data()]),
      runtime_(std::move(runtime)),
      target_(find_target(bound_.device_name())),
      targets_backend_(bound_.device_name().find(':') == std::string::npos),
      validates_inputs_(bound_.arguments().find<bool>("validate_inputs").value_or(false)) {
  description_.inputs = bound_.signature().inputs;
  description_.outputs = bound_.signature().outputs;
  if (bound_.constant_slot()) {
    packed_weights_ = std::make_shared<core::PackedWeights>();
  }
}

std::string_view OperatorState::slot_name(int slot) const {
  const int inputs = bound_.input_count();
  const Signature& signature = bound_.signature();
  return slot < inputs ? signature.inputs[slot] : signature.outputs[slot - inputs];
}

TensorSlots OperatorState::slots(const TensorList& inputs, const TensorList& outputs) const {
  const int input_count = bound_.input_count();
  if (inputs.size() > input_count) {
    refuse("{} inputs are given, but it takes at most {}", inputs.size(), input_count);
  }
  if (outputs.size() > bound_.output_count()) {
    refuse("{} outputs are given, but it has {}", outputs.size(), bound_.output_count());
  }
  TensorSlots tensors{};
  for (int i = 0; i < inputs.size(); ++i) tensors[i] = inputs.find(i);
  for (int i = 0; i < outputs.size(); ++i) tensors[input_count + i] = outputs.find(i);
  return tensors;
}

Device OperatorState::serving_device(const TensorSlots& tensors) const {
  ServingDevice serving;
  for (int slot = 0; slot < slot_count(); ++slot) {
    if (tensors[slot] == nullptr) continue;
    const Device place = tensors[slot]->device();
    const bool suits_target =
        place.is_host() || target_.is_host() || place == target_ ||
        (targets_backend_ && &place.internal()->plugin() == &target_.internal()->plugin());
    if (!suits_target || !serving.admit(*tensors[slot])) {
      refuse("{} is on {}, but the call runs on {}; copy it there, or to the host", slot_name(slot),
             place.name(), serving.get(target_).name());
    }
  }
  return serving.get(target_);
}

std::vector<Tensor> OperatorState::call(const TensorList& inputs, const Stream& stream) const {
  TensorSlots tensors = slots(inputs, {});
  SpecSlots specs = specs_of(tensors);
  const std::vector<TensorSpec> output_specs = bound_.output_specs(specs);
  const int first_output = bound_.input_count();
  for (size_t i = 0; i < output_specs.size(); ++i) specs[first_output + i] = &output_specs[i];
  check_fits(specs, *serving_device(tensors).internal());

  std::vector<Tensor> outputs;
  outputs.reserve(output_specs.size());
  for (const TensorSpec& spec : output_specs) {
    outputs.push_back(allocate_output(runtime(), spec, tensors.front()->device(), stream));
    tensors[first_output + outputs.size() - 1] = &outputs.back();
  }
  run(tensors, stream, Tensor());
  return outputs;
}

void OperatorState::run(const TensorSlots& tensors, const Stream& stream,
                        const Tensor& workspace) const {
  bool has_host_tensors = false;
  for (int slot = 0; slot < slot_count(); ++slot) {
    if (tensors[slot] != nullptr) {
      has_host_tensors |= tensors[slot]->device().is_host();
    } else if (slot >= bound_.input_count()) {
      refuse("the tensor '{}' is missing among the outputs", slot_name(slot));
    }
  }
  const Device device = serving_device(tensors);
  if (validates_inputs_) check_values(tensors, device, stream);
  if (has_host_tensors) {
    run_through_copies(tensors, device, stream, workspace);
  } else {
    dispatch(tensors, device, stream, workspace, packed_weights_.get());
  }
}

void OperatorState::check_values(const TensorSlots& tensors, Device device,
                                 const Stream& stream) const {
  if (stream.is_capturing(device)) {
    refuse("validate_inputs=true synchronises, which a graph capture forbids; set it to false");
  }
  bound_.output_specs(specs_of(tensors));
  bound_.rule().check_values(tensors, stream, true);
}

void OperatorState::run_through_copies(const TensorSlots& tensors, Device device,
                                       const Stream& stream, const Tensor& workspace) const {
  const SpecSlots specs = specs_of(tensors);
  bound_.resolve(specs);
  check_fits(specs, *device.internal());
  refuse_host_tensors_in_capture(device, stream);
  if (!validates_inputs_) bound_.rule().check_values(tensors, stream, false);
  std::array<Tensor, std::tuple_size_v<TensorSlots>> copies;
  TensorSlots on_device = tensors;
  for (int slot = 0; slot < slot_count(); ++slot) {
    const Tensor* tensor = tensors[slot];
    if (tensor == nullptr || !tensor->device().is_host()) continue;
    copies[slot] = slot < bound_.input_count() ? tensor->to(device, stream)
                                               : output_on(device, *tensor, runtime(), stream);
    on_device[slot] = &copies[slot];
  }
  // A copy's address says nothing about which weights it holds.
  const bool copies_weight = packed_weights_ && copies[*bound_.constant_slot()].defined();
  dispatch(on_device, device, stream, workspace, copies_weight ? nullptr : packed_weights_.get());
  for (int slot = bound_.input_count(); slot < slot_count(); ++slot) {
    if (copies[slot].defined()) tensors[slot]->copy_from(copies[slot], stream);
  }
}

int64_t OperatorState::prepare(const TensorSlots& tensors, const Stream& stream) const {
  const Device device = serving_device(tensors);
  core::Dispatcher& dispatcher = runtime().internal().dispatcher();
  bool is_complete = true;
  for (int slot = 0; slot < slot_count(); ++slot) {
    is_complete &=
        tensors[slot] != nullptr ? tensors[slot]->device() == device : slot < bound_.input_count();
  }
  if (is_complete) return dispatcher.prepare(make_call(tensors, device, stream));
  const auto line = bound_.resolve(specs_of(tensors));
  const StandIns stand_ins(bound_, line->slots(), *device.internal());
  return dispatcher.prepare(
      {bound_, *device.internal(), stand_ins.tensors(), core::handle_of(stream)});
}

core::Call OperatorState::make_call(const TensorSlots& tensors, Device device,
                                    const Stream& stream) const {
  return {.lowering = bound_,
          .device = *device.internal(),
          .tensors = std::span(tensors).first(slot_count()),
          .stream = core::handle_of(stream)};
}

void OperatorState::dispatch(const TensorSlots& tensors, Device device, const Stream& stream,
                             const Tensor& workspace, core::PackedWeights* packed_weights) const {
  core::Call call = make_call(tensors, device, stream);
  call.packed_weights = packed_weights;
  if (workspace.defined()) {
    if (workspace.device() != device || !workspace.spec().is_contiguous()) {
      refuse("workspace is {} on {}, but must be contiguous and on {}", workspace.spec().text(),
             workspace.device().name(), device.name());
    }
    call.workspace = core::address_of(workspace.data());
    call.workspace_bytes = workspace.spec().span_bytes();
  }
  runtime().internal().dispatcher().dispatch(call);
}

}  // namespace tilewright::ops
