#include "plugins/vulkan/evaluator/regions.hpp"

#include <algorithm>

namespace tilewright::vulkan {

std::optional<size_t> Regions::find(Id end) const {
  const auto found = std::ranges::find(open_, end, &Region::end);
  return found != open_.end() ? std::optional<size_t>(found - open_.begin()) : std::nullopt;
}

Regions::Checkpoint Regions::checkpoint() const {
  return {open_.size(), builder_.position(), variables_.checkpoint()};
}

void Regions::roll_back(const Checkpoint& checkpoint) {
  open_.resize(checkpoint.regions);
  builder_.erase_from(checkpoint.position);
  variables_.forget_since(checkpoint.knowledge);
}

void Regions::start_block(Id label) {
  builder_.emit(spv::OpBranch, {label});
  builder_.emit(spv::OpLabel, {label});
}

void Regions::open(Kind kind, Id end, Id label) {
  open_.push_back({kind, end, checkpoint(), label});
}

// Ends the innermost region, and starts the block after it.
void Regions::close(bool is_reached) {
  const Region region = std::move(open_.back());
  open_.pop_back();
  if (is_reached) builder_.emit(spv::OpBranch, {region.label});
  builder_.emit(spv::OpLabel, {region.label});
  builder_.insert(region.start.position, [&] {
    for (const auto& [target, flag] : region.flags)
      variables_.store(flag, declarations_.boolean(false));
    if (region.kind != Kind::scope) return;
    const Id only_case = builder_.new_id();
    builder_.emit(spv::OpSelectionMerge, {region.label, spv::SelectionControlMaskNone});
    builder_.emit(spv::OpSwitch, {declarations_.word(0), only_case});
    builder_.emit(spv::OpLabel, {only_case});
  });
  variables_.forget_since(region.start.knowledge);
  for (const auto& [target, flag] : region.flags) {
    selection(variables_.load(flag), [&, end = target] {
      jump(end);
      return false;
    });
  }
}

bool Regions::scope(Id end, const Body& body) {
  open(Kind::scope, end);
  bool is_reached = body();
  if (certain_jump_ == end) {
    certain_jump_ = 0;
    is_reached = true;
  }
  if (open_.back().label == 0) {
    open_.pop_back();
    return is_reached;
  }
  close(is_reached);
  return true;
}

void Regions::selection(Id condition, const Body& if_true, const Body& if_false) {
  const Id first = builder_.new_id(), second = builder_.new_id(), merge = builder_.new_id();
  builder_.emit(spv::OpSelectionMerge, {merge, spv::SelectionControlMaskNone});
  builder_.emit(spv::OpBranchConditional, {condition, first, second});
  for (const Id label : {first, second}) {
    builder_.emit(spv::OpLabel, {label});
    open(Kind::branch);
    if (label == first ? if_true() : if_false()) builder_.emit(spv::OpBranch, {merge});
    variables_.forget_since(open_.back().start.knowledge);
    open_.pop_back();
  }
  builder_.emit(spv::OpLabel, {merge});
}

void Regions::loop(const Instruction& header, const Body& body, const Body& step) {
  const Id start = builder_.new_id(), merge = builder_.new_id(), next = builder_.new_id();
  open(Kind::loop, header.operand(0), merge);
  open_.back().header = start;
  start_block(start);
  Words operands(header.operands_from(0).begin(), header.operands_from(0).end());
  operands[0] = merge;
  operands[1] = next;
  builder_.emit(spv::OpLoopMerge, operands);
  start_block(builder_.new_id());

  open(Kind::loop_body, header.operand(1), next);
  close(body());
  if (step()) builder_.emit(spv::OpBranch, {start});
  close(false);
}

void Regions::jump(Id end) {
  const size_t target = *find(end);
  const auto is_unbuilt = [](const Region& each) {
    return each.kind == Kind::scope && each.label == 0;
  };
  if (open_[target].kind == Kind::scope &&
      std::ranges::all_of(std::span(open_).subspan(target + 1), is_unbuilt)) {
    certain_jump_ = end;
    return;
  }
  size_t left = open_.size() - 1;
  while (left != target &&
         (open_[left].kind == Kind::branch || open_[left].kind == Kind::loop_body))
    --left;
  Region& region = open_[left];
  if (region.label == 0) region.label = builder_.new_id();
  if (left != target) {
    if (!region.flags.contains(end)) {
      region.flags.emplace(end, variables_.add(declarations_.integer_type(1)));
    }
    variables_.store(region.flags.at(end), declarations_.boolean(true));
  }
  builder_.emit(spv::OpBranch, {region.label});
}

void Regions::test(Id condition) {
  const Region& loop = open_[open_.size() - 2];
  const Id next = builder_.new_id();
  builder_.emit(spv::OpBranchConditional, {condition, next, loop.label});
  builder_.emit(spv::OpLabel, {next});
}

void Regions::test_and_repeat(Id condition) {
  builder_.emit(spv::OpBranchConditional, {condition, open_.back().header, open_.back().label});
}

}  // namespace tilewright::vulkan
