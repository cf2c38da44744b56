#include "graph/running/specialization.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/call/request.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {

Specialization::Specialization(Program program, core::Device& device, bool has_default_outputs)
    : program_(std::move(program)), device_(device), has_default_outputs_(has_default_outputs) {
  std::map<std::string_view, std::shared_ptr<core::Choice>> by_line;
  for (const Step& step : program_.steps) {
    std::shared_ptr<core::Choice>& choice = by_line[step.request.line];
    if (!choice) {
      ops::concerning("%" + step.nodes[0], [&] {
        if (step.line) ops::check_fits(*step.line, device);
        core::require_served(step.request, device.target());
      });
      choice = std::make_shared<core::Choice>(step.request, device);
    }
    choices_.push_back(choice);
  }
}

bool Specialization::serves(const core::Device& device, std::span<const Tensor> inputs,
                            std::span<const Tensor> outputs) const {
  const auto match = [](std::span<const Tensor> tensors, const std::vector<TensorSpec>& specs) {
    return std::ranges::equal(tensors, specs, {}, &Tensor::spec);
  };
  return &device == &device_ && match(inputs, program_.inputs) &&
         (outputs.empty() ? has_default_outputs_ : match(outputs, program_.outputs));
}

std::shared_ptr<Replay> Specialization::current(bool capturing) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; replay_ && i < choices_.size(); ++i) {
    if (choices_[i]->current(capturing) != replay_->executables()[i]) return nullptr;
  }
  return replay_;
}

Executables Specialization::select(core::Selector& selector, bool capturing) {
  return core::Choice::select_all(choices_, selector, capturing);
}

std::shared_ptr<Replay> Specialization::replay(core::Selector& selector, bool capturing,
                                               ConstantPool& pool) {
  if (auto ready = current(capturing)) return ready;
  Executables executables = select(selector, capturing);
  const std::lock_guard lock(mutex_);
  if (!replay_ || replay_->executables() != executables) {
    replay_ = std::make_shared<Replay>(program_, device_, std::move(executables), pool);
  }
  return replay_;
}

bool Specialization::give_way(core::Selector& selector) {
  return std::ranges::any_of(choices_, [&](const auto& each) { return each->give_way(selector); });
}

}  // namespace tilewright::graph
