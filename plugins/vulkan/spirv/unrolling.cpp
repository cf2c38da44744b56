#include "plugins/vulkan/spirv/unrolling.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {
namespace {

using Words = std::vector<uint32_t>;

constexpr int kMostTrips = 1024;
constexpr int kFewTrips = 8;
constexpr size_t kMostWordsOfLoop = size_t{1} << 20;

/// `for (i = start; i < bound; i += step)`, which glslang lays out as
///
///     store i; branch                                          before it
///     label; loop merge; branch                                the header
///     label; load i; compare; conditional branch               the test
///     label; ...                                               the body
///     label; load i; step; store i; branch                     the increment
///     label                                                    the merge
struct Loop {
  static constexpr size_t kBeforeBody = 7;
  static constexpr size_t kIncrement = 5;

  uint32_t header, merge, start;
  Code body, increment;
  int trips;

  size_t size() const { return kBeforeBody + body.size() + kIncrement; }
};

bool has_opcodes(Code code, std::initializer_list<std::optional<Op>> opcodes) {
  return code.size() >= opcodes.size() &&
         std::ranges::equal(
             opcodes, code.first(opcodes.size()),
             [](auto wanted, Op found) { return wanted.value_or(found) == found; }, {},
             &Instruction::opcode);
}

std::optional<bool> compare(Op op, int64_t a, int64_t b) {
  if (op == spv::OpSLessThan) return a < b;
  if (op == spv::OpSLessThanEqual) return a <= b;
  if (op == spv::OpSGreaterThan) return a > b;
  if (op == spv::OpSGreaterThanEqual) return a >= b;
  return std::nullopt;
}

std::optional<int64_t> apply(Op op, int64_t a, int64_t b) {
  if (op == spv::OpIAdd) return a + b;
  if (op == spv::OpISub) return a - b;
  if (op == spv::OpIMul) return a * b;
  if (op == spv::OpSDiv && b != 0) return a / b;
  return std::nullopt;
}

/// Whether the word at `place` is a number, or else an id. The scopes among a memory access's
/// trailing numbers are global constants, and need no telling apart.
bool is_literal(Op op, size_t place) {
  switch (op) {
    case spv::OpSelectionMerge:
      return place >= 2;
    case spv::OpLoopMerge:
    case spv::OpStore:
      return place >= 3;
    case spv::OpLoad:
    case spv::OpCompositeExtract:
      return place >= 4;
    case spv::OpCompositeInsert:
    case spv::OpVectorShuffle:
    case spv::OpCooperativeMatrixStoreKHR:
      return place >= 5;
    case spv::OpCooperativeMatrixLoadKHR:
      return place >= 6;
    case spv::OpExtInst:
      return place == 4;
    case spv::OpSwitch:
      return place >= 3 && place % 2 == 1;
    default:
      return false;
  }
}

ptrdiff_t count_branches(Code code, uint32_t label) {
  return std::ranges::count_if(code, [&](const Instruction& each) {
    return each.opcode() == spv::OpBranch && each.operand(0) == label;
  });
}

class Unroller {
 public:
  Unroller(Code module, uint32_t id_bound) : next_id_(id_bound) {
    uint32_t function = 0;
    for (const Instruction& each : module) {
      if (each.opcode() == spv::OpTypeCooperativeMatrixKHR) has_matrices_ = true;
      if (each.declares_type()) types_.insert(each.operand(0));
      if (each.opcode() == spv::OpConstant && each.words.size() == 4) {
        constants_[each.operand(1)] = static_cast<int32_t>(each.operand(2));
      }
      if (each.opcode() == spv::OpDecorate) decorations_.emplace(each.operand(0), each);
      // A function follows those that it calls, unless it is the entry point.
      if (each.opcode() == spv::OpFunction) function = each.operand(1);
      if (leads_to_loop(each)) functions_with_loops_.insert(function);
    }
  }

  Words unrolled(Code code) {
    Words words;
    for (size_t i = 0; i < code.size();) {
      const std::optional<Loop> loop = i >= 2 ? loop_in(code.subspan(i - 2)) : std::nullopt;
      const Words body = loop ? unrolled(loop->body) : Words();
      if (loop && body.size() * loop->trips <= kMostWordsOfLoop) {
        append_trips(words, *loop, body);
        i += loop->size();
      } else {
        append(words, code[i++]);
      }
    }
    return words;
  }

  uint32_t id_bound() const { return next_id_; }
  /// Those that copies have from their originals.
  const Words& new_decorations() const { return new_decorations_; }

 private:
  std::optional<int64_t> constant(uint32_t id) const {
    const auto found = constants_.find(id);
    return found != constants_.end() ? std::optional<int64_t>(found->second) : std::nullopt;
  }

  bool leads_to_loop(const Instruction& instruction) const {
    return instruction.opcode() == spv::OpLoopMerge ||
           (instruction.opcode() == spv::OpFunctionCall &&
            functions_with_loops_.contains(instruction.operand(2)));
  }

  /// Drivers unroll a short innermost loop, and are much quicker if they simplify its body first.
  /// NVIDIA's does not unroll one that steps by a product. And a single short loop, even in an
  /// epilogue, can make its cooperative matrices seven times slower.
  bool is_left_to_driver(Code body, int trips, Op step) const {
    return !has_matrices_ && trips <= kFewTrips && (step == spv::OpIAdd || step == spv::OpISub) &&
           std::ranges::none_of(body, [&](const Instruction& each) { return leads_to_loop(each); });
  }

  /// 0 if it is not known. Both instructions have the counter on their left.
  int count_trips(uint32_t start, const Instruction& test, const Instruction& step) const {
    const std::optional<int64_t> bound = constant(test.operand(3));
    const std::optional<int64_t> stride = constant(step.operand(3));
    std::optional<int64_t> value = constant(start);
    for (int trips = 0; bound && stride && value && trips <= kMostTrips; ++trips) {
      const std::optional<bool> goes_on = compare(test.opcode(), *value, *bound);
      if (!goes_on || *value != static_cast<int32_t>(*value)) break;
      if (!*goes_on) return trips;
      value = apply(step.opcode(), *value, *stride);
    }
    return 0;
  }

  /// `code` starts at the store before the loop.
  std::optional<Loop> loop_in(Code code) const {
    if (!has_opcodes(code, {spv::OpStore, spv::OpBranch, spv::OpLabel, spv::OpLoopMerge,
                            spv::OpBranch, spv::OpLabel, spv::OpLoad, std::nullopt,
                            spv::OpBranchConditional, spv::OpLabel}) ||
        !code[3].asks_to_unroll()) {
      return std::nullopt;
    }
    const uint32_t counter = code[0].operand(0);
    const uint32_t merge = code[3].operand(0);
    const Code rest = code.subspan(2 + Loop::kBeforeBody);
    const auto end_of_body = std::ranges::find_if(rest, [&](const Instruction& each) {
      return each.opcode() == spv::OpLabel && each.operand(0) == code[3].operand(1);
    });
    const Code body(rest.begin(), end_of_body);
    const Code after(end_of_body, rest.end());
    const auto works_on_counter = [&](const Instruction& load, const Instruction& use) {
      return load.operand(2) == counter && use.operand(2) == load.operand(1);
    };
    const auto may_change_counter = [&](const Instruction& each) {
      return each.opcode() == spv::OpStore
                 ? each.operand(0) == counter
                 : each.opcode() == spv::OpFunctionCall &&
                       std::ranges::count(each.words.subspan(1), counter) > 0;
    };
    if (!has_opcodes(after, {spv::OpLabel, spv::OpLoad, std::nullopt, spv::OpStore, spv::OpBranch,
                             spv::OpLabel}) ||
        !works_on_counter(code[6], code[7]) || !works_on_counter(after[1], after[2]) ||
        after[3].operand(0) != counter || std::ranges::any_of(body, may_change_counter)) {
      return std::nullopt;
    }
    const int trips = count_trips(code[0].operand(1), code[7], after[2]);
    if (trips == 0 || is_left_to_driver(body, trips, after[2].opcode())) return std::nullopt;
    return Loop{
        code[2].operand(0), merge, code[0].operand(1), body, after.first(Loop::kIncrement), trips};
  }

  // A `break` needs a loop around all trips, which runs once, and a `continue` a switch around
  // each.
  void append_trips(Words& words, const Loop& loop, const Words& body) {
    const uint32_t next = loop.increment[0].operand(0);
    const bool breaks = count_branches(loop.body, loop.merge) > 0;
    const bool continues = count_branches(loop.body.first(loop.body.size() - 1), next) > 0;

    Words trip;
    if (continues) {
      append(trip, spv::OpLabel, {next_id_++});
      append(trip, spv::OpSelectionMerge, {next, spv::SelectionControlMaskNone});
      append(trip, spv::OpSwitch, {loop.start, loop.body[0].operand(0)});
    }
    trip.insert(trip.end(), body.begin(), body.end());
    for (const Instruction& each : loop.increment.first(Loop::kIncrement - 1)) append(trip, each);

    const uint32_t never_reached = next_id_++;
    append(words, spv::OpLabel, {loop.header});
    if (breaks)
      append(words, spv::OpLoopMerge, {loop.merge, never_reached, spv::LoopControlMaskNone});
    for (int i = 0; i < loop.trips; ++i) {
      const Words copy = i == 0 ? trip : with_new_ids(trip);
      append(words, spv::OpBranch, {copy[1]});
      words.insert(words.end(), copy.begin(), copy.end());
    }
    append(words, spv::OpBranch, {loop.merge});
    if (!breaks) return;
    append(words, spv::OpLabel, {never_reached});
    append(words, spv::OpBranch, {loop.header});
  }

  Words with_new_ids(const Words& words) {
    const std::vector<Instruction> code = split_instructions(words);
    std::unordered_map<uint32_t, uint32_t> new_ids;
    for (const Instruction& each : code) {
      if (each.opcode() == spv::OpLabel) new_ids[each.operand(0)] = next_id_++;
      if (types_.contains(each.operand(0)))
        new_ids[each.operand(1)] = copy_of_result(each.operand(1));
    }
    Words copy;
    copy.reserve(words.size());
    for (const Instruction& each : code) {
      copy.push_back(each.words[0]);
      for (size_t place = 1; place < each.words.size(); ++place) {
        const auto found = new_ids.find(each.words[place]);
        const bool is_new = found != new_ids.end() && !is_literal(each.opcode(), place);
        copy.push_back(is_new ? found->second : each.words[place]);
      }
    }
    return copy;
  }

  uint32_t copy_of_result(uint32_t original) {
    const uint32_t id = next_id_++;
    std::vector<Instruction> inherited;
    const auto [first, end] = decorations_.equal_range(original);
    for (auto each = first; each != end; ++each) inherited.push_back(each->second);
    for (const Instruction& decoration : inherited) {
      decorations_.emplace(id, decoration);
      append(new_decorations_, decoration);
      new_decorations_[new_decorations_.size() - decoration.words.size() + 1] = id;
    }
    return id;
  }

  uint32_t next_id_;
  bool has_matrices_ = false;
  std::unordered_set<uint32_t> types_;
  std::unordered_set<uint32_t> functions_with_loops_;
  std::unordered_map<uint32_t, int32_t> constants_;
  std::unordered_multimap<uint32_t, Instruction> decorations_;
  Words new_decorations_;
};

}  // namespace

Words unroll_loops(const Words& words) {
  const std::vector<Instruction> module = instructions_of(words);
  const auto first_type = std::ranges::find_if(module, &Instruction::declares_type);
  Unroller unroller(module, words[kIdBoundWord]);
  const Words rest = unroller.unrolled({first_type, module.end()});

  Words result(words.begin(), words.begin() + kHeaderWords);
  result[kIdBoundWord] = unroller.id_bound();
  for (const Instruction& each : Code(module.begin(), first_type)) append(result, each);
  result.insert(result.end(), unroller.new_decorations().begin(), unroller.new_decorations().end());
  result.insert(result.end(), rest.begin(), rest.end());
  return result;
}

}  // namespace tilewright::vulkan
