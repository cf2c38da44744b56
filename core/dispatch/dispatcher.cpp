#include "core/dispatch/dispatcher.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include "core/dispatch/arenas.hpp"
#include "core/dispatch/overlap.hpp"
#include "core/dispatch/packed_weights.hpp"
#include "core/dispatch/problem_table.hpp"

namespace tilewright::core {
namespace {

void refuse_overlaps(const Call& call, const KnownProblem& known,
                     std::span<const Address> addresses) {
  const Request& request = known.choice->request();
  const std::vector<Operand>& operands = request.problem->operands();
  for (const Operand& operand : operands) {
    const auto refuse = [&](std::string_view other) {
      throw InvalidArgument(
          fmt::format("{}: the memory of {} overlaps that of {}; give each its own", request.line,
                      operand.name, other));
    };
    const Address start = addresses[operand.slot];
    const int64_t bytes = known.span_bytes[operand.slot];
    if (overlap(start, bytes, call.workspace, call.workspace_bytes)) refuse("the workspace");
    for (int other = 0; operand.is_output && other < operand.slot; ++other) {
      if (overlap(start, bytes, addresses[other], known.span_bytes[other])) {
        refuse(operands[other].name);
      }
    }
  }
}

void check_workspace(const Call& call, const Request& request, int64_t needed) {
  if (call.workspace_bytes >= needed && call.workspace % 256 == 0) return;
  throw InvalidArgument(
      fmt::format("{}: the workspace has {} bytes at {:#x}; it needs {}, aligned to 256",
                  request.line, call.workspace_bytes, call.workspace, needed));
}

}  // namespace

class Dispatcher::State {
 public:
  State(Selector& selector, const Settings& settings)
      : selector_(selector),
        problems_(settings.loaded_problems, settings.loaded_kernel_bytes),
        arenas_(settings.allocator) {}

  void dispatch(const Call& call) {
    const std::shared_ptr<KnownProblem> known = problems_.find(call);
    if (!known->has_work) return;
    std::array<Address, kMaxOperands> addresses;
    size_t count = 0;
    for (const Tensor* tensor : call.tensors) {
      if (tensor != nullptr) addresses[count++] = address_of(tensor->data());
    }
    CallMemory memory{.operands = std::span(addresses.data(), count)};
    refuse_overlaps(call, *known, memory.operands);

    const TwStreamState stream = call.device.state_of(call.stream);
    auto executable = executable_of(*known->choice, stream.capture_id != 0);
    if (call.workspace != 0) {
      if (executable->plan().workspace_bytes() > call.workspace_bytes) {
        if (auto earlier = known->choice->superseded()) executable = std::move(earlier);
      }
      check_workspace(call, known->choice->request(), executable->plan().workspace_bytes());
    }
    if (stream.capture_id != 0) call.device.keep_with_capture(call.stream, executable);
    try {
      launch(call, known->choice->request(), stream, executable, memory);
    } catch (const DeviceLost&) {
      throw;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error&) {
      if (stream.capture_id != 0 || !known->choice->give_way(selector_)) throw;
      dispatch(call);
    }
  }

  int64_t prepare(const Call& call) {
    const std::shared_ptr<KnownProblem> known = problems_.find(call);
    if (!known->has_work) return 0;
    // A choice that is settled is the same on any stream, and asking the driver takes time.
    if (const auto settled = known->choice->current(/*capturing=*/false)) {
      return settled->plan().workspace_bytes();
    }
    const bool capturing = call.device.state_of(call.stream).capture_id != 0;
    return executable_of(*known->choice, capturing)->plan().workspace_bytes();
  }

  void prepare_all(std::span<const Call> calls) {
    std::vector<std::shared_ptr<Choice>> choices;
    for (const Call& call : calls) {
      const std::shared_ptr<KnownProblem> known = problems_.find(call);
      if (known->has_work) choices.push_back(known->choice);
    }
    if (choices.empty()) return;
    const Call& last = calls.back();
    Choice::select_all(choices, selector_, last.device.state_of(last.stream).capture_id != 0);
    problems_.make_room_for_kernels_of(*choices.back());
  }

 private:
  std::shared_ptr<const Executable> executable_of(Choice& choice, bool capturing) {
    if (auto ready = choice.current(capturing)) return ready;
    auto selected = choice.select(selector_, capturing);
    problems_.make_room_for_kernels_of(choice);
    return selected;
  }

  void launch(const Call& call, const Request& request, const TwStreamState& stream,
              const std::shared_ptr<const Executable>& executable, CallMemory& memory) {
    const Plan& plan = executable->plan();
    const std::shared_ptr<void> packed = packed_weights(call, request, stream, executable, memory);
    const int64_t scratch_bytes = packed ? plan.scratch_bytes : plan.workspace_bytes();
    const int64_t arena_bytes = call.workspace != 0 ? 0 : scratch_bytes;

    std::shared_ptr<Arena> arena;
    std::unique_lock<std::mutex> turn;
    if (arena_bytes > 0 || plan.counter_bytes > 0) {
      arena = arenas_.find(call.device, call.stream, stream);
      turn = std::unique_lock(arena->mutex);
      arenas_.reserve(*arena, call.device, call.stream, stream, arena_bytes, plan.counter_bytes);
      memory.counters = arena->counters.address();
    }
    memory.scratch = arena_bytes > 0 ? arena->scratch.address() : call.workspace;
    memory.packed = packed ? address_of(packed.get()) : memory.scratch + plan.scratch_bytes;
    if (!packed) executable->pack(call.stream, memory);
    executable->launch(call.stream, memory);
  }

  // Null if this call has to pack for itself. The first packing ends in a wait, so that any stream
  // may use it; a capture cannot wait, and so cannot be the first.
  std::shared_ptr<void> packed_weights(const Call& call, const Request& request,
                                       const TwStreamState& stream,
                                       const std::shared_ptr<const Executable>& executable,
                                       CallMemory memory) {
    const int64_t bytes = executable->plan().packed_bytes;
    if (call.packed_weights == nullptr || bytes == 0) return nullptr;
    const Address weights = memory.operands[*request.constant_slot];
    std::shared_ptr<void> packed = call.packed_weights->find(executable, weights);
    if (stream.capture_id != 0) {
      if (packed) call.device.keep_with_capture(call.stream, packed);
    } else if (!packed) {
      packed = call.device.allocate(bytes).memory();
      memory.packed = address_of(packed.get());
      executable->pack(call.stream, memory);
      call.device.synchronize(call.stream);
      call.packed_weights->add(executable, weights, packed);
    }
    return packed;
  }

  Selector& selector_;
  ProblemTable problems_;
  Arenas arenas_;
};

Dispatcher::Dispatcher(Selector& selector, const Settings& settings)
    : state_(std::make_unique<State>(selector, settings)) {}

Dispatcher::~Dispatcher() = default;

void Dispatcher::dispatch(const Call& call) { state_->dispatch(call); }

int64_t Dispatcher::prepare(const Call& call) { return state_->prepare(call); }

void Dispatcher::prepare_all(std::span<const Call> calls) { state_->prepare_all(calls); }

}  // namespace tilewright::core
