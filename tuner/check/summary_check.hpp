// Holds every element of a summary against the output that it sums up; see core::HasSummary.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/summary.hpp"
#include "tuner/check/guarded_buffers.hpp"

namespace tilewright::tuner {

class SummaryCheck {
 public:
  /// Describes the first wrong element now in `buffers`. `checksum` is that of the output which is
  /// summed up: candidates often agree in all its bits, and it is then fetched only once.
  std::optional<std::string> mismatch(const GuardedBuffers& buffers, uint32_t checksum);

 private:
  std::map<uint32_t, std::vector<core::HasSummary::Expected>> by_checksum_;
};

}  // namespace tilewright::tuner
