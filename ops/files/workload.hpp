#pragma once

#include <tilewright/workload.hpp>

#include <string_view>
#include <vector>

namespace tilewright::ops {

/// As WorkloadLine::members, for a line whose buckets need not all be valid.
std::vector<ProblemLine> members_of(std::string_view text);

/// "NAME source=xDIGEST ...", from which no request can be made.
bool is_own_kernel_line(std::string_view line);

}  // namespace tilewright::ops
