#include "core/plan/prefetch.hpp"

#include <algorithm>

namespace tilewright::core {
namespace {

// More would push out what the launch before is still using.
constexpr int kCacheShare = 6;

// Gaps are not worth fetching, and nothing may be fetched from before an unaligned start.
Region region_of(const Operand& input) {
  const bool is_dense = input.span() <= input.elements() && input.alignment == kFullAlignment;
  return {input, is_dense ? input.span_bytes() : 0};
}

bool is_read_by_packing(const Plan& plan, const Operand& input) {
  return std::ranges::any_of(plan.packing, [&](const Launch& launch) {
    return std::ranges::any_of(launch.addresses(), [&](const Launch::AddressArgument& argument) {
      return argument.place.memory == Place::Memory::operand && argument.place.slot == input.slot;
    });
  });
}

}  // namespace

void add_prefetches(Plan& plan, const Problem& problem, const Target& target) {
  const int64_t limit = plan.prefetch_bytes.value_or(target.cache_bytes / kCacheShare);
  if (limit == 0 || plan.launches.empty()) return;

  std::vector<Region> for_packing, for_launch;
  for (const Operand& operand : problem.operands()) {
    if (operand.is_output) continue;
    (is_read_by_packing(plan, operand) ? for_packing : for_launch).push_back(region_of(operand));
  }
  if (!plan.packing.empty()) {
    plan.packing.front().prefetch(for_packing, limit);
    for_launch.push_back({Place(Place::Memory::packed, 0, 0), plan.packed_bytes});
  }
  plan.launches.front().prefetch(for_launch, limit);
}

}  // namespace tilewright::core
