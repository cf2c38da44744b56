#include <tilewright/operator.hpp>

#include "ops/call/operator_state.hpp"
#include "ops/syntax/parsed_line.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

std::shared_ptr<const ops::OperatorState> make_state(std::string_view call,
                                                     std::optional<Runtime> runtime) {
  ops::ParsedLine parsed = ops::parse_line(call);
  return ops::concerning(parsed.bound.definition().name, [&] {
    for (const auto& tensor : parsed.tensors) {
      if (tensor) ops::refuse("leave out {}: tensors come with each call", tensor->text());
    }
    return std::make_shared<ops::OperatorState>(std::move(parsed.bound), std::move(runtime));
  });
}

template <class Work>
decltype(auto) in_name_of(const ops::OperatorState& state, const Work& work) {
  return ops::concerning(state.bound().definition().name, work);
}

}  // namespace

TensorList::TensorList(std::span<const Tensor> tensors) {
  if (tensors.size() > kCapacity) ops::refuse("no operator takes {} tensors", tensors.size());
  for (const Tensor& tensor : tensors) tensors_[size_++] = &tensor;
}

Operator::Operator(std::string_view call, std::optional<Runtime> runtime)
    : state_(make_state(call, std::move(runtime))) {}

const OperatorDescription& Operator::description() const { return state_->description(); }
const std::string& Operator::text() const { return state_->bound().text(); }
std::string_view Operator::device_name() const { return state_->bound().device_name(); }

std::vector<Tensor> Operator::call(const TensorList& inputs, const Stream& stream) const {
  return in_name_of(*state_, [&] { return state_->call(inputs, stream); });
}

void Operator::run(const TensorList& inputs, const TensorList& outputs, const Stream& stream,
                   const Tensor& workspace) const {
  in_name_of(*state_, [&] { state_->run(state_->slots(inputs, outputs), stream, workspace); });
}

std::vector<TensorSpec> Operator::output_specs(const TensorList& inputs) const {
  return in_name_of(*state_, [&] {
    return state_->bound().output_specs(ops::specs_of(state_->slots(inputs, {})));
  });
}

ProblemLine Operator::problem(const TensorList& inputs, const TensorList& outputs) const {
  return in_name_of(*state_, [&] {
    return ProblemLine(state_->bound().resolve(ops::specs_of(state_->slots(inputs, outputs))));
  });
}

int64_t Operator::workspace_bytes(const TensorList& inputs, const TensorList& outputs,
                                  const Stream& stream) const {
  return in_name_of(*state_,
                    [&] { return state_->prepare(state_->slots(inputs, outputs), stream); });
}

}  // namespace tilewright
