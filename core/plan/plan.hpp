// What a variant answers with: kernel texts, their definitions and arguments, and launch shapes.
#pragma once

#include <tilewright/plugin.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/device/target.hpp"
#include "core/plan/problem.hpp"

namespace tilewright::core {

/// A kernel file with its includes resolved. It outlives the plans that name it.
struct KernelText {
  std::string name;  ///< an identifier
  std::string text;
  std::string digest;
};

/// How a kernel gets its extents.
enum class Binding {
  specialized,  ///< as compile-time constants: the fastest
  generic,      ///< as arguments: one binary for many shapes
};

/// A place in one of the memories that a call has. Its address is known only at launch.
struct Place {
  enum class Memory { operand, scratch, counters, packed };

  Place(Memory memory, int slot, int64_t offset) : memory(memory), slot(slot), offset(offset) {}
  Place(const Operand& operand) : Place(Memory::operand, operand.slot, 0) {}

  Memory memory;
  int slot;
  int64_t offset;  ///< in bytes
};

struct Region {
  Place start;  ///< aligned to 16 bytes, unless it is empty
  int64_t bytes;
};

/// One kernel and its launch. Every name given here becomes a macro in the kernel's text.
class Launch {
 public:
  struct AddressArgument {
    uint32_t offset;
    Place place;
  };
  struct TensorMapArgument {
    TwTensorMap map;
    Place place;
  };

  /// With `wide_indices`, `idx` and every extent have 64 bits.
  Launch(const KernelText& text, Binding binding, bool wide_indices)
      : text_(&text), binding_(binding), wide_indices_(wide_indices) {}

  /// Runs another text with the same definitions.
  Launch& text(const KernelText& text);
  Launch& grid(int64_t workgroups, int workgroup_size);
  /// Asks the compiler to leave registers for this many workgroups on a compute unit.
  Launch& resident_workgroups(int count);
  Launch& dynamic_shared(int bytes);
  Launch& cluster(int workgroups);
  Launch& matrix(const MatrixShape& shape);

  /// Any text.
  Launch& define(std::string_view name, std::string_view value);
  /// Always a literal.
  Launch& constant(std::string_view name, int64_t value);
  Launch& constant(std::string_view name, DType dtype);
  /// A list, read as NAME(i).
  Launch& constants(std::string_view name, std::span<const int64_t> values);
  /// An `idx` that is a literal or an argument, as the binding has it.
  Launch& extent(std::string_view name, int64_t value);
  Launch& extents(std::string_view name, std::span<const int64_t> values);
  /// The same for an `f32`.
  Launch& real(std::string_view name, double value);
  /// A `u64` argument.
  Launch& address(std::string_view name, const Place& place);
  Launch& address_list(std::string_view name, std::span<const Place> places);
  /// NAME is the byte offset of the encoded map in the argument block.
  Launch& tensor_map(std::string_view name, const Place& place, TwTensorMap map);

  /// The addresses given so far that lie in `operand` now lie in a copy of it, at `place`.
  Launch& redirect(const Operand& operand, const Place& place);

  /// Where launches start early: has the `regions` brought into the cache while the launch before
  /// is still running, the smallest first and at most `limit` bytes in all.
  Launch& prefetch(std::vector<Region> regions, int64_t limit);

  const KernelText& text() const { return *text_; }
  /// All the `#define` lines that go before the prelude.
  std::string definitions(const Target& target) const;
  /// The block with its addresses and tensor maps still blank.
  const std::vector<std::byte>& arguments() const { return arguments_; }
  int argument_bytes() const;
  const std::vector<AddressArgument>& addresses() const { return addresses_; }
  const std::vector<TensorMapArgument>& tensor_maps() const { return tensor_maps_; }
  int64_t workgroups() const { return workgroups_; }
  int workgroup_size() const { return workgroup_size_; }
  int dynamic_shared_bytes() const { return dynamic_shared_bytes_; }
  int cluster_size() const { return cluster_size_; }

 private:
  Launch& define_list(std::string_view name, const std::vector<std::string>& values);
  std::string extent_expression(int64_t value);
  std::string address_expression(const Place& place);
  uint32_t append_argument(const void* value, size_t size, size_t alignment);

  const KernelText* text_;
  Binding binding_;
  bool wide_indices_;
  std::string definitions_;
  std::vector<std::byte> arguments_;
  std::vector<AddressArgument> addresses_;
  std::vector<TensorMapArgument> tensor_maps_;
  int64_t workgroups_ = 0;
  int workgroup_size_ = 0;
  int resident_workgroups_ = 0;
  int dynamic_shared_bytes_ = 0;
  int cluster_size_ = 1;
};

struct Plan {
  /// Run first, and only once for constant weights: they read inputs and write `packed` memory.
  std::vector<Launch> packing;
  std::vector<Launch> launches;
  int64_t scratch_bytes = 0;
  int64_t packed_bytes = 0;
  int64_t counter_bytes = 0;
  /// The most that the first launch prefetches; unset, a share of the last-level cache.
  std::optional<int64_t> prefetch_bytes;
  /// Whether it cannot run in place, though its problem can.
  bool needs_inputs_intact = false;

  /// Memory of unspecified contents, aligned to 256 bytes.
  Place add_scratch(int64_t bytes);
  /// The same, for what `packing` writes.
  Place add_packed(int64_t bytes);
  /// 32-bit words, aligned to 16 bytes, that are zero at the start and must be left so.
  Place add_counters(int64_t count);
  /// What a caller's workspace has to hold.
  int64_t workspace_bytes() const { return scratch_bytes + packed_bytes; }
};

/// Whether element offsets, with room for a tile past the end, may not fit 32 bits. Always, if
/// TILEWRIGHT_WIDE_INDICES is set.
bool needs_wide_indices(const Problem& problem);

}  // namespace tilewright::core
