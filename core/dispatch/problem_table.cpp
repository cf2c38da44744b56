#include "core/dispatch/problem_table.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "core/base/hash.hpp"
#include "core/base/process.hpp"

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

std::unique_lock<std::timed_mutex> Choice::turn_to_select() {
  std::unique_lock turn(selecting_, std::defer_lock);
  while (!turn.try_lock_for(kInterruptInterval)) check_for_interrupt();
  return turn;
}

Selector::Replace Choice::replacer() {
  return [weak = weak_from_this()](std::shared_ptr<const Executable> better) {
    const std::shared_ptr<Choice> choice = weak.lock();
    if (!choice) return;
    const std::lock_guard lock(choice->mutex_);
    choice->selection_.executable.swap(better);
    choice->superseded_.swap(better);
    choice->selection_.provisional = false;
  };
}

std::shared_ptr<const Executable> Choice::adopt(Selector::Selection selection) {
  ++selections_;
  const std::lock_guard lock(mutex_);
  // A quick worker may have swapped its winner in already.
  if (!selection_.executable || selection_.provisional) std::swap(selection_, selection);
  return selection_.executable;
}

std::shared_ptr<const Executable> Choice::select(Selector& selector, bool capturing) {
  const auto turn = turn_to_select();
  if (auto ready = current(capturing)) return ready;
  return adopt(selector.select(request_, device_, capturing, replacer()));
}

std::vector<std::shared_ptr<const Executable>> Choice::select_all(
    std::span<const std::shared_ptr<Choice>> steps, Selector& selector, bool capturing) {
  if (steps.empty()) return {};
  const auto turn = steps.front()->turn_to_select();
  std::unordered_map<Choice*, std::shared_ptr<const Executable>> selected;
  std::vector<Choice*> open;
  std::vector<Selector::Need> needs;
  for (const std::shared_ptr<Choice>& choice : steps) {
    const auto [entry, is_new] = selected.emplace(choice.get(), choice->current(capturing));
    if (!is_new || entry->second) continue;
    open.push_back(choice.get());
    needs.push_back({&choice->request_, static_cast<int>(std::ranges::count(steps, choice)),
                     choice->replacer()});
  }
  const auto selections = selector.select_all(needs, steps.front()->device_, capturing);
  for (size_t i = 0; i < open.size(); ++i) selected[open[i]] = open[i]->adopt(selections[i]);

  std::vector<std::shared_ptr<const Executable>> executables;
  for (const std::shared_ptr<Choice>& choice : steps) executables.push_back(selected[choice.get()]);
  return executables;
}

bool Choice::give_way(Selector& selector) {
  const std::shared_ptr<const Executable> failed = current(/*capturing=*/true);
  if (!failed || !selector.rejects(request_, device_, *failed)) return false;
  unload();
  return true;
}

void Choice::unload() {
  Selector::Selection selection;  // unloaded outside the lock
  std::shared_ptr<const Executable> superseded;
  const std::lock_guard lock(mutex_);
  std::swap(selection_, selection);
  std::swap(superseded_, superseded);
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
      found->second->last_use.store(clock_, std::memory_order_relaxed);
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
  known->last_use = clock_++;
  return problems_.emplace(signature.bytes(), std::move(known)).first->second;
}

std::shared_ptr<KnownProblem> ProblemTable::make_room() {
  if (problems_.size() < capacity_) return nullptr;
  std::erase_if(choices_, [](const auto& entry) { return entry.second.expired(); });
  const auto oldest = std::ranges::min_element(
      problems_, {}, [](const auto& entry) { return entry.second->last_use.load(); });
  return std::move(problems_.extract(oldest).mapped());
}

// The 2Q policy: shapes that pass by get a small share of the limit, so that an endless stream of
// them takes little memory, and a working set that outgrows that share is loaded only once more.
void ProblemTable::make_room_for_kernels_of(const Choice& newest) {
  constexpr int kShareOfNewProblems = 16;
  const int64_t bytes_for_new = kernel_bytes_ / kShareOfNewProblems;
  if (newest.device().loaded_kernel_bytes() <= bytes_for_new) return;

  std::vector<std::pair<uint64_t, std::shared_ptr<Choice>>> by_last_use;
  {
    const std::lock_guard lock(mutex_);
    ++clock_;
    for (const auto& [signature, known] : problems_) {
      if (&known->choice->device() != &newest.device()) continue;
      by_last_use.emplace_back(known->choice.get() == &newest ? clock_ : known->last_use.load(),
                               known->choice);
    }
  }
  std::ranges::sort(by_last_use, std::greater());

  std::unordered_set<const Module*> kept;
  int64_t room_for_new = bytes_for_new;
  int64_t room_for_recurring = kernel_bytes_ - bytes_for_new;
  for (const auto& [last_use, choice] : by_last_use) {
    std::vector<const Module*> modules;
    int64_t bytes = 0;
    for (const auto& executable : {choice->current(/*capturing=*/true), choice->superseded()}) {
      if (!executable) continue;
      for (const auto& module : executable->modules()) {
        if (kept.contains(module.get())) continue;
        modules.push_back(module.get());
        bytes += module->loaded_bytes;
      }
    }
    int64_t& room = choice->has_recurred() ? room_for_recurring : room_for_new;
    room -= bytes;
    if (bytes > 0 && room < 0 && choice.get() != &newest) {
      choice->unload();
    } else {
      kept.insert(modules.begin(), modules.end());
    }
  }
}

}  // namespace tilewright::core
