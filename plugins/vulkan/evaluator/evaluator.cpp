#include "plugins/vulkan/evaluator/evaluator.hpp"

#include <algorithm>
#include <utility>

#include "plugins/vulkan/evaluator/regions.hpp"

namespace tilewright::vulkan {
namespace {

constexpr int kMostTrips = 1024;
constexpr size_t kMostWordsOfLoop = size_t{1} << 23;

/// Ends an attempt to unroll.
struct StaysLoop {};

/// Whether an operand is a number, or else an id. The scopes among a memory access's trailing
/// numbers are global constants, and need no telling apart.
bool is_literal(Op op, size_t operand) {
  switch (op) {
    case spv::OpStore:
      return operand >= 2;
    case spv::OpLoad:
    case spv::OpCompositeExtract:
      return operand >= 3;
    case spv::OpCompositeInsert:
    case spv::OpVectorShuffle:
    case spv::OpCooperativeMatrixStoreKHR:
      return operand >= 4;
    case spv::OpCooperativeMatrixLoadKHR:
    case spv::OpCooperativeMatrixMulAddKHR:
      return operand >= 5;
    case spv::OpExtInst:
      return operand == 3;
    default:
      return false;
  }
}

/// Walks the module's blocks in the order in which they would run. Kernels do not recurse, so each
/// of the module's ids stands for one thing at a time.
class Evaluator {
 public:
  Evaluator(Code module, Id id_bound, Builder& builder)
      : builder_(builder), declarations_(builder.declarations()), meanings_(id_bound) {
    for (Id id = 0; id < id_bound; ++id) meanings_[id].value = id;
    for (const Instruction& each : module) {
      const Op op = each.opcode();
      if (op == spv::OpLabel) meanings_[each.operand(0)].definition = &each;
      if (op == spv::OpFunction || op == spv::OpAccessChain)
        meanings_[each.operand(1)].definition = &each;
      if (op == spv::OpDecorate) meanings_[each.operand(0)].decorations.push_back(each);
    }
  }

  void evaluate(const Instruction& entry_point) {
    if (run((&entry_point)[1].operand(0), 0)) builder_.emit(spv::OpReturn, {});
    builder_.insert(0, [&] { variables_.declare(); });
  }

 private:
  struct Meaning {
    const Instruction* definition = nullptr;  ///< of a label, a function or an access chain
    std::vector<Instruction> decorations;
    Id value = 0;
    std::optional<Pointer> pointer;  ///< in place of a value
    std::optional<Pointer> result;   ///< the variable of a phi, or of what a function returns
  };

  Id value_of(Id id) const { return meanings_[id].value; }
  /// A block's instructions follow its label.
  const Instruction* block(Id label) const { return meanings_[label].definition + 1; }

  // Straight-line code

  void evaluate_instruction(const Instruction& instruction) {
    const Id type = instruction.operand(0), id = instruction.operand(1);
    const auto pointer_at = [&](size_t operand) -> const std::optional<Pointer>& {
      return meanings_[instruction.operand(operand)].pointer;
    };
    const Op op = instruction.opcode();
    if (op == spv::OpFunctionCall) {
      call(instruction);
    } else if (op == spv::OpPhi) {
      meanings_[id].value = variables_.load(*meanings_[id].result);
    } else if (op == spv::OpVariable) {
      meanings_[id].pointer = variables_.add(declarations_.type(type).pointee);
      if (const Id initial = instruction.operand(3))
        variables_.store(*meanings_[id].pointer, initial);
    } else if (op == spv::OpAccessChain && pointer_at(2)) {
      meanings_[id].pointer = variables_.part_of(*pointer_at(2), operands_of(instruction, 3),
                                                 declarations_.type(type).pointee);
    } else if (op == spv::OpLoad && pointer_at(2)) {
      meanings_[id].value = variables_.load(*pointer_at(2));
    } else if (op == spv::OpStore && pointer_at(0)) {
      variables_.store(*pointer_at(0), value_of(instruction.operand(1)));
    } else if (declarations_.has_result(instruction)) {
      meanings_[id].value =
          builder_.compute(op, type, operands_of(instruction, 2), meanings_[id].decorations);
    } else {
      builder_.emit(op, operands_of(instruction, 0));
    }
  }

  Words operands_of(const Instruction& instruction, size_t first) {
    Words operands(instruction.operands_from(first).begin(),
                   instruction.operands_from(first).end());
    for (size_t place = first; uint32_t& word : operands) {
      if (is_literal(instruction.opcode(), place++)) continue;
      const std::optional<Pointer>& pointer = meanings_[word].pointer;
      word = pointer ? variables_.address_of(*pointer) : value_of(word);
      if (pointer) variables_.forget(*pointer);  // as modf does, it may store there
    }
    return operands;
  }

  void call(const Instruction& instruction) {
    const Id function = instruction.operand(2);
    const Instruction* next = meanings_[function].definition + 1;
    for (const Id argument : instruction.operands_from(3)) {
      Meaning& parameter = meanings_[next++->operand(1)];
      parameter.value = value_of(argument);
      parameter.pointer = meanings_[argument].pointer;
    }
    const Pointer& result =
        meanings_[function].result.emplace(variables_.add(instruction.operand(0)));
    const Id caller = std::exchange(function_, function);
    regions_.scope(function, [&] { return run(next->operand(0), 0); });
    function_ = caller;
    if (!declarations_.type(result.type).is_void)
      meanings_[instruction.operand(1)].value = variables_.load(result);
  }

  // Control flow. These return whether control can reach the end, or the block to go on with.

  /// From block `label`, which is entered from `previous`, until block `end`.
  bool run(Id label, Id end, Id previous = 0) {
    while (label != 0) {
      feed_phis(previous, label);
      if (label == end) return true;
      if (regions_.is_open(label)) {
        regions_.jump(label);
        return false;
      }
      const Instruction* next = block(label);
      while (!next->steers()) evaluate_instruction(*next++);
      previous = label;
      label = steer(label, next, previous);
    }
    return false;
  }

  Id steer(Id label, const Instruction* ending, Id& previous) {
    switch (ending->opcode()) {
      case spv::OpBranch:
        return ending->operand(0);
      case spv::OpBranchConditional:
        return test_of_loop(*ending);
      case spv::OpLoopMerge:
        return loop(label, *ending, ending[1].operand(0)) ? ending->operand(0) : 0;
      case spv::OpSelectionMerge:
        if (ending[1].opcode() == spv::OpSwitch)
          return cases(ending[1], ending->operand(0)) ? ending->operand(0) : 0;
        return branch(label, ending[1], ending->operand(0), previous);
      case spv::OpReturnValue:
        variables_.store(*meanings_[function_].result, value_of(ending->operand(0)));
        [[fallthrough]];
      default:
        function_ == 0 ? builder_.emit(spv::OpReturn, {}) : regions_.jump(function_);
        return 0;
    }
  }

  /// Only && and || have a phi. It becomes a variable, which each way into its block sets.
  void feed_phis(Id from, Id to) {
    for (const Instruction* phi = block(to); phi->opcode() == spv::OpPhi; ++phi) {
      for (size_t i = 2; phi->operand(i) != 0; i += 2) {
        if (phi->operand(i + 1) != from) continue;
        variables_.store(*meanings_[phi->operand(1)].result, value_of(phi->operand(i)));
      }
    }
  }

  Id branch(Id label, const Instruction& branch, Id merge, Id& previous) {
    for (const Instruction* phi = block(merge); phi->opcode() == spv::OpPhi; ++phi) {
      meanings_[phi->operand(1)].result = variables_.add(phi->operand(0));
    }
    const Id condition = value_of(branch.operand(0));
    if (const auto known = declarations_.integer(condition))
      return branch.operand(known->value != 0 ? 1 : 2);
    regions_.selection(
        condition, [&] { return run(branch.operand(1), merge, label); },
        [&] { return run(branch.operand(2), merge, label); });
    previous = 0;
    return merge;
  }

  /// A switch becomes a selection for each case, with a copy of those that it falls through to.
  bool cases(const Instruction& choice, Id merge) {
    const Id selector = value_of(choice.operand(0));
    return regions_.scope(merge, [&] {
      for (size_t i = 2; choice.operand(i + 1) != 0; i += 2) {
        const Id literal = declarations_.word(choice.operand(i));
        const Id matches =
            builder_.compute(spv::OpIEqual, declarations_.integer_type(1), {selector, literal});
        const Regions::Body body = [&] { return run(choice.operand(i + 1), 0); };
        const std::optional<Integer> known = declarations_.integer(matches);
        if (known && known->value != 0) return body();
        if (!known) regions_.selection(matches, body);
      }
      return run(choice.operand(1), merge);
    });
  }

  /// The one conditional branch that has no merge. Its second way leaves the loop.
  Id test_of_loop(const Instruction& test) {
    const Id condition = value_of(test.operand(0));
    if (!regions_.is_loop(test.operand(2))) {
      const std::optional<Integer> known = declarations_.integer(condition);
      if (!known) throw StaysLoop();
      return test.operand(known->value != 0 ? 1 : 2);
    }
    const bool goes_back = block(test.operand(1)) < &test;
    goes_back ? regions_.test_and_repeat(condition) : regions_.test(condition);
    return goes_back ? 0 : test.operand(1);
  }

  /// Even a loop that does not ask to be unrolled is gone if it never repeats.
  bool loop(Id label, const Instruction& header, Id first) {
    const Id merge = header.operand(0), next = header.operand(1);
    const Regions::Body body = [&] { return run(first, next); };
    const Regions::Body step = [&] { return run(next, label); };
    const Regions::Checkpoint start = regions_.checkpoint();
    try {
      return regions_.scope(merge, [&] {
        for (int repeats = 0; regions_.scope(next, body) && step(); ++repeats) {
          if (repeats == (header.asks_to_unroll() ? kMostTrips : 0) ||
              builder_.position() - start.position > kMostWordsOfLoop) {
            throw StaysLoop();
          }
        }
        return false;
      });
    } catch (const StaysLoop&) {
      regions_.roll_back(start);
    }
    forget_what_changes({block(label), meanings_[merge].definition});
    regions_.loop(header, body, step);
    return true;
  }

  void forget_what_changes(Code loop) {
    for (const Instruction& each : loop) {
      if (each.opcode() == spv::OpLoad || each.opcode() == spv::OpAccessChain) continue;
      for (size_t place = 0; Id id : each.operands_from(0)) {
        if (is_literal(each.opcode(), place++) || id >= meanings_.size()) continue;
        const auto is_part = [&] {
          const Instruction* definition = meanings_[id].definition;
          return definition != nullptr && definition->opcode() == spv::OpAccessChain;
        };
        while (is_part()) id = meanings_[id].definition->operand(2);
        if (meanings_[id].pointer) variables_.forget(*meanings_[id].pointer);
      }
    }
  }

  Builder& builder_;
  Declarations& declarations_;
  Variables variables_{builder_};
  Regions regions_{builder_, variables_};
  std::vector<Meaning> meanings_;  ///< by the module's ids
  Id function_ = 0;                ///< the one that is being inlined
};

}  // namespace

Words evaluate_constants(const Words& words) {
  const std::vector<Instruction> module = instructions_of(words);
  const auto first = [&](Op op) { return std::ranges::find(module, op, &Instruction::opcode); };
  const auto first_type = std::ranges::find_if(module, &Instruction::declares_type);
  const auto entry_point = first(spv::OpFunction);  // glslang writes it before the others
  const Code globals(first_type, entry_point);

  Declarations declarations(globals, words[kIdBoundWord]);
  Builder builder(declarations);
  Evaluator(module, words[kIdBoundWord], builder).evaluate(*entry_point);
  const Builder::Result function = builder.finish();

  std::vector<bool> is_global(words[kIdBoundWord]);
  for (const Instruction& each : globals)
    is_global[each.operand(each.declares_type() ? 0 : 1)] = true;
  Words result(words.begin(), words.begin() + kHeaderWords);
  result[kIdBoundWord] = function.id_bound;
  for (const Instruction& each : Code(module.begin(), first_type)) {
    const bool describes_id = each.opcode() == spv::OpName || each.opcode() == spv::OpDecorate;
    if (!describes_id || is_global[each.operand(0)]) append(result, each);
  }
  result.insert(result.end(), function.decorations.begin(), function.decorations.end());
  for (const Instruction& each : globals) append(result, each);
  result.insert(result.end(), declarations.added().begin(), declarations.added().end());
  append(result, entry_point[0]);
  append(result, entry_point[1]);
  result.insert(result.end(), function.body.begin(), function.body.end());
  append(result, spv::OpFunctionEnd, {});
  return result;
}

}  // namespace tilewright::vulkan
