#include "core/dispatch/problem_table.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/hash.hpp"

namespace tilewright::core {

Signature::Signature(const Call& call) {
  const std::string& identity = call.lowering.identity();
  if (call.tensors.size() > kMaxOperands || identity.size() > kMostIdentityBytes) {
    throw InvalidArgument(fmt::format("a call may have at most {} tensors", kMaxOperands));
  }
  const Address device = address_of(&call.device);
  append(&device, sizeof device);
  append(identity.data(), identity.size());
  for (const Tensor* tensor : call.tensors) {
    std::array<uint8_t, 4> header{};
    if (tensor != nullptr) {
      const TensorSpec& spec = tensor->spec();
      header = {1, static_cast<uint8_t>(spec.dtype), static_cast<uint8_t>(spec.rank()),
                static_cast<uint8_t>(spec.alignment)};
    }
    append(&header, sizeof header);
    for (int axis = 0; axis < header[2]; ++axis) {
      const std::array<int64_t, 2> layout{tensor->shape()[axis], tensor->strides()[axis]};
      append(&layout, sizeof layout);
    }
  }
}

void Signature::append(const void* bytes, size_t size) {
  std::memcpy(&bytes_[size_], bytes, size);
  size_ += size;
}

std::shared_ptr<const Executable> Choice::current(bool capturing) {
  const std::lock_guard lock(mutex_);
  return selection_.provisional && !capturing ? nullptr : selection_.executable;
}

std::shared_ptr<const Executable> Choice::executable(Selector& selector, bool capturing) {
  if (auto ready = current(capturing)) return ready;
  const std::lock_guard selecting(selecting_);
  if (auto ready = current(capturing)) return ready;

  const auto replace = [weak = weak_from_this()](std::shared_ptr<const Executable> better) {
    const std::shared_ptr<Choice> choice = weak.lock();
    if (!choice) return;
    const std::lock_guard lock(choice->mutex_);
    choice->selection_.executable.swap(better);
    choice->superseded_.swap(better);
    choice->selection_.provisional = false;
  };
  Selector::Selection selection = selector.select(request_, device_, capturing, replace);
  const std::lock_guard lock(mutex_);
  // A quick worker may have swapped its winner in already.
  if (!selection_.executable || selection_.provisional) std::swap(selection_, selection);
  return selection_.executable;
}

std::shared_ptr<const Executable> Choice::superseded() {
  const std::lock_guard lock(mutex_);
  return superseded_;
}

size_t ProblemTable::Hash::operator()(std::string_view bytes) const {
  return hash_bytes(bytes.data(), bytes.size());
}

std::shared_ptr<KnownProblem> ProblemTable::find(const Call& call) {
  const Signature signature(call);
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = problems_.find(signature.bytes()); found != problems_.end()) {
      found->second->last_use.store(additions_, std::memory_order_relaxed);
      return found->second;
    }
  }
  return add(call, signature);
}

std::shared_ptr<KnownProblem> ProblemTable::add(const Call& call, const Signature& signature) {
  Request request = call.lowering.lower(call.tensors);
  auto known = std::make_shared<KnownProblem>();
  known->has_work = !request.problem->has_empty_outputs();
  for (const Tensor* tensor : call.tensors) {
    if (tensor != nullptr) known->span_bytes.push_back(tensor->spec().span_bytes());
  }

  std::shared_ptr<KnownProblem> evicted;  // unloaded outside the lock
  const std::lock_guard lock(mutex_);
  evicted = make_room();
  std::weak_ptr<Choice>& shared = choices_[{&call.device, request.line}];
  known->choice = shared.lock();
  if (!known->choice) shared = known->choice = std::make_shared<Choice>(request, call.device);
  known->last_use = additions_++;
  return problems_.emplace(signature.bytes(), std::move(known)).first->second;
}

std::shared_ptr<KnownProblem> ProblemTable::make_room() {
  if (problems_.size() < capacity_) return nullptr;
  std::erase_if(choices_, [](const auto& entry) { return entry.second.expired(); });
  const auto oldest = std::ranges::min_element(
      problems_, {}, [](const auto& entry) { return entry.second->last_use.load(); });
  return std::move(problems_.extract(oldest).mapped());
}

}  // namespace tilewright::core
