// The problems that a dispatcher has met, found by a call's signature.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "core/dispatch/dispatcher.hpp"

namespace tilewright::core {

/// The bytes that tell calls apart: operator, device, and each tensor's spec.
class Signature {
 public:
  explicit Signature(const Call& call);
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  void append(const void* bytes, size_t size);

  static constexpr size_t kMostIdentityBytes = 64;
  std::array<char, kMostIdentityBytes + 8 + kMaxOperands * (4 + 16 * kMaxRank)> bytes_;
  size_t size_ = 0;
};

/// What serves one problem on one device. Calls that spell the problem differently share it.
class Choice : public std::enable_shared_from_this<Choice> {
 public:
  Choice(Request request, Device& device) : request_(std::move(request)), device_(device) {}

  /// Null if the selector has to be asked.
  std::shared_ptr<const Executable> current(bool capturing);
  /// Asks the selector, once however many threads are waiting.
  std::shared_ptr<const Executable> select(Selector& selector, bool capturing);
  /// The same for all steps of a network at once. Steps with equal problems share a choice.
  static std::vector<std::shared_ptr<const Executable>> select_all(
      std::span<const std::shared_ptr<Choice>> steps, Selector& selector, bool capturing);
  /// After a failed launch: unloads the kernels if they are to blame, and returns whether it has.
  bool give_way(Selector& selector);
  /// Lets go of the kernels, so that the next call selects again.
  void unload();
  /// Whether it has been unloaded, and then needed again.
  bool has_recurred() const { return selections_ > 1; }
  /// What served before the last swap, if anything: a caller may have sized a workspace for it.
  std::shared_ptr<const Executable> superseded();
  const Request& request() const { return request_; }
  Device& device() const { return device_; }

 private:
  std::unique_lock<std::timed_mutex> turn_to_select();
  Selector::Replace replacer();
  std::shared_ptr<const Executable> adopt(Selector::Selection selection);

  const Request request_;
  Device& device_;
  std::timed_mutex selecting_;
  std::atomic<int> selections_ = 0;
  std::mutex mutex_;
  Selector::Selection selection_;
  std::shared_ptr<const Executable> superseded_;
};

struct KnownProblem {
  std::shared_ptr<Choice> choice;
  std::vector<int64_t> span_bytes;  ///< by slot
  bool has_work = false;
  std::atomic<uint64_t> last_use = 0;
};

class ProblemTable {
 public:
  ProblemTable(size_t capacity, int64_t kernel_bytes)
      : capacity_(capacity), kernel_bytes_(kernel_bytes) {}

  /// Lowers the call if its signature is new.
  std::shared_ptr<KnownProblem> find(const Call& call);
  /// Unloads the problems on its device that were used least lately, down to the limit in bytes.
  void make_room_for_kernels_of(const Choice& newest);

 private:
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view bytes) const;
  };

  std::shared_ptr<KnownProblem> add(const Call& call, const Signature& signature);
  std::shared_ptr<KnownProblem> make_room();

  const size_t capacity_;
  const int64_t kernel_bytes_;
  std::shared_mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<KnownProblem>, Hash, std::equal_to<>> problems_;
  std::map<std::pair<const Device*, std::string>, std::weak_ptr<Choice>> choices_;
  uint64_t clock_ = 0;  ///< of `last_use`: only misses advance it, so a hit only has to read it
};

}  // namespace tilewright::core
