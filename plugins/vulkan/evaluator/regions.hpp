// The structured control flow that is left for the device.
//
// An inlined function, an unrolled loop and each of its trips are scopes: `return`, `break` and
// `continue` jump to their ends. A jump that is certain costs nothing, as the evaluator just goes
// on there. Any other makes its scope a switch with one case, which SPIR-V lets it break out of.
// Only the innermost switch or loop can be left, so a longer jump sets a flag that is tested after
// each.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "plugins/vulkan/evaluator/variables.hpp"

namespace tilewright::vulkan {

class Regions {
 public:
  /// Emits code, and returns whether control can reach its end.
  using Body = std::function<bool()>;

  Regions(Builder& builder, Variables& variables) : builder_(builder), variables_(variables) {}

  // A region that can be jumped to is known by the id that its end has in the module.

  /// Returns whether control can reach what follows.
  bool scope(Id end, const Body& body);
  void selection(Id condition, const Body& if_true, const Body& if_false = [] { return true; });
  /// `header` is the module's OpLoopMerge, and `step` the continue construct.
  void loop(const Instruction& header, const Body& body, const Body& step);

  bool is_open(Id end) const { return find(end).has_value(); }
  bool is_loop(Id end) const { return open_[*find(end)].kind == Kind::loop; }
  /// Nothing more may be emitted in the body that jumps.
  void jump(Id end);
  /// Leaves the innermost loop, unless `condition` holds.
  void test(Id condition);
  /// The same at the end of its step.
  void test_and_repeat(Id condition);

  struct Checkpoint {
    size_t regions, position, knowledge;
  };
  Checkpoint checkpoint() const;
  /// Takes back all that was emitted since.
  void roll_back(const Checkpoint& checkpoint);

 private:
  enum class Kind { scope, branch, loop, loop_body };
  struct Region {
    Kind kind;
    Id end;
    Checkpoint start;
    Id label = 0;                 ///< of the block after it. A scope has none until it is a switch
    Id header = 0;                ///< of a loop
    std::map<Id, Pointer> flags;  ///< of the jumps that pass through its end, by their targets
  };

  std::optional<size_t> find(Id end) const;
  void open(Kind kind, Id end = 0, Id label = 0);
  void close(bool is_reached);
  void start_block(Id label);

  Builder& builder_;
  Declarations& declarations_ = builder_.declarations();
  Variables& variables_;
  std::vector<Region> open_;
  Id certain_jump_ = 0;  ///< its target, while the bodies in between return
};

}  // namespace tilewright::vulkan
