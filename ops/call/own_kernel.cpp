#include <tilewright/own_kernel.hpp>

#include <algorithm>
#include <set>

#include "kernel_sources/own/problem.hpp"
#include "ops/call/own_kernel_request.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "ops/syntax/refusal.hpp"
#include "ops/syntax/sized_line.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/offline.hpp"
#include "tuner/report.hpp"
#include "tuner/search/generic_forms.hpp"

namespace tilewright {
namespace ops {
namespace {

constexpr size_t kMostCombinations = 4096;

void check_name(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
  if (name.empty() || name.find_first_not_of(kLetters) != std::string_view::npos ||
      name.front() < 'a') {
    refuse("the name {} must be a lower-case letter, then such letters, digits or _", quote(name));
  }
}

KernelDefinition validated(KernelDefinition definition) {
  check_name(definition.name);
  if (!definition.grid) refuse("grid is not given");
  if (definition.outputs.empty()) refuse("it needs at least one output");
  if (std::max(definition.inputs.size(), definition.outputs.size()) > TensorList::kCapacity) {
    refuse("it may have at most {} inputs, and as many outputs", TensorList::kCapacity);
  }
  std::set<std::string_view> names;
  const auto add = [&](std::string_view name) {
    check_name(name);
    if (!names.insert(name).second) refuse("the name {} is used twice", quote(name));
  };
  for (const std::string& input : definition.inputs) add(input);
  for (const KernelDefinition::Output& output : definition.outputs) {
    add(output.name);
    if (!output.reference) refuse("the output {} has no reference", quote(output.name));
  }
  size_t combinations = 1;
  for (const KernelDefinition::Parameter& parameter : definition.parameters) {
    add(parameter.name);
    combinations *= parameter.values.size();
    if (combinations == 0) refuse("the parameter {} has no values", quote(parameter.name));
    if (combinations > kMostCombinations) {
      refuse("the parameters have over {} combinations; list fewer values", kMostCombinations);
    }
  }
  return definition;
}

}  // namespace

class OwnKernelState : public core::Lowering {
 public:
  OwnKernelState(KernelDefinition definition, std::optional<Runtime> runtime)
      : variant_(std::make_shared<kernels::OwnVariant>(validated(std::move(definition)))),
        identity_(variant_->identity()),
        runtime_(std::move(runtime)) {}

  const std::string& identity() const override { return identity_; }

  core::Request lower(std::span<const Tensor* const> tensors) const override {
    std::vector<TensorSpec> specs;
    for (const Tensor* tensor : tensors) specs.push_back(tensor->spec());
    return request_of(specs);
  }

  core::Request request_of(const std::vector<TensorSpec>& specs) const {
    core::Request request{
        .line = fmt::format("{} source=x{}", variant_->name(), identity().substr(0, 12)),
        .problem = std::make_shared<kernels::OwnProblem>(variant_, specs),
        .replayable = false,
        .split_sizes = split_sizes};
    for (const core::Operand& operand : request.problem->operands()) {
      if (operand.is_output && operand.may_overlap_itself()) {
        refuse("{} is {}, but an output's elements must be apart", operand.name, operand.text());
      }
      request.line += fmt::format(" {}={}", operand.name, operand.text());
    }
    return request;
  }

  void check_counts(size_t inputs, size_t outputs) const {
    const KernelDefinition& definition = variant_->definition();
    if (inputs == definition.inputs.size() && outputs == definition.outputs.size()) return;
    refuse("{} inputs and {} outputs are given, but it has {} and {}", inputs, outputs,
           definition.inputs.size(), definition.outputs.size());
  }

  const Runtime& runtime() const { return runtime_ ? *runtime_ : Runtime::shared(); }

  /// Gives `work` the runtime and the call that these tensors make.
  template <class Work>
  auto with_call(const TensorList& inputs, const TensorList& outputs, const Work& work) const {
    return concerning(variant_->name(), [&] {
      check_counts(inputs.size(), outputs.size());
      std::array<const Tensor*, core::kMaxOperands> slots{};
      for (int i = 0; i < inputs.size(); ++i) slots[i] = inputs.find(i);
      for (int i = 0; i < outputs.size(); ++i) slots[inputs.size() + i] = outputs.find(i);
      const auto tensors = std::span(slots).first(inputs.size() + outputs.size());
      return work(runtime().internal(),
                  core::Call{.lowering = *this, .device = device_of(tensors), .tensors = tensors});
    });
  }

 private:
  static core::Device& device_of(std::span<const Tensor* const> tensors) {
    for (const Tensor* tensor : tensors) {
      if (tensor == nullptr) refuse("one of the tensors is not defined");
      if (tensor->device().is_host() || tensor->device() != tensors.front()->device()) {
        refuse("a tensor is on {}, but all must be on one device", tensor->device().name());
      }
    }
    return *tensors.front()->device().internal();
  }

  std::shared_ptr<const kernels::OwnVariant> variant_;
  std::string identity_;
  std::optional<Runtime> runtime_;
};

void check_counts(const OwnKernel& kernel, size_t inputs, size_t outputs) {
  kernel.internal().check_counts(inputs, outputs);
}

core::Request make_request(const OwnKernel& kernel, std::span<const TensorSpec> specs) {
  return kernel.internal().request_of({specs.begin(), specs.end()});
}

}  // namespace ops

namespace {

core::Request request_of(const core::Call& call) { return call.lowering.lower(call.tensors); }

}  // namespace

OwnKernel::OwnKernel(KernelDefinition definition, std::optional<Runtime> runtime)
    : state_(ops::concerning("an own kernel", [&] {
        return std::make_shared<ops::OwnKernelState>(std::move(definition), std::move(runtime));
      })) {}

void OwnKernel::run(const TensorList& inputs, const TensorList& outputs,
                    const Stream& stream) const {
  state_->with_call(inputs, outputs, [&](ops::RuntimeState& runtime, core::Call call) {
    call.stream = core::handle_of(stream);
    runtime.dispatcher().dispatch(call);
  });
}

ProblemReport OwnKernel::tune(const TensorList& inputs, const TensorList& outputs,
                              const TuneOptions& options) const {
  return state_->with_call(
      inputs, outputs, [&](ops::RuntimeState& runtime, const core::Call& call) {
        const core::Request request = request_of(call);
        const auto reports = tuner::tune(runtime.tuner(), call.device, {&request, 1}, options);
        return reports.empty() ? ProblemReport{.line = request.line, .error = "it was cancelled"}
                               : reports.front();
      });
}

int OwnKernel::cover_range(Device device, std::span<const Specs> members) const {
  if (device.is_host()) ops::refuse("kernels do not run on the host; name a device");
  std::vector<tuner::Job> jobs;
  for (const Specs& member : members) {
    state_->check_counts(member.inputs.size(), member.outputs.size());
    std::vector<TensorSpec> specs = member.inputs;
    specs.insert(specs.end(), member.outputs.begin(), member.outputs.end());
    for (const TensorSpec& spec : specs) spec.validate();
    core::Request request = state_->request_of(specs);
    if (!request.problem->has_empty_outputs())
      jobs.emplace_back(std::move(request), *device.internal());
  }
  return tuner::cover_range(state_->runtime().internal().tuner().context(), *device.internal(),
                            jobs);
}

ProblemReport OwnKernel::bench(const TensorList& inputs, const TensorList& outputs) const {
  return state_->with_call(inputs, outputs, [](ops::RuntimeState& runtime, const core::Call& call) {
    return tuner::bench(runtime.tuner(), call.device, request_of(call));
  });
}

ProblemReport OwnKernel::explain(const TensorList& inputs, const TensorList& outputs) const {
  return state_->with_call(inputs, outputs, [](ops::RuntimeState& runtime, const core::Call& call) {
    return tuner::explain(runtime.tuner().context(), {request_of(call), call.device});
  });
}

std::vector<CheckResult> OwnKernel::check(const TensorList& inputs, const TensorList& outputs,
                                          const CheckOptions& options) const {
  return state_->with_call(inputs, outputs, [&](ops::RuntimeState&, const core::Call& call) {
    const core::Request request = request_of(call);
    return tuner::check(call.device, {&request, 1}, options);
  });
}

}  // namespace tilewright
