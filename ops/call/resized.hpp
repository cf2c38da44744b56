#pragma once

#include <vector>

#include "core/plan/candidates.hpp"

namespace tilewright::ops {

/// The same layer with one of its sizes changed, from half to twice, and of every parity. It is a
/// sample from which to foresee the binaries that neighbours will need. The smallest changes come
/// first.
std::vector<core::Request> resized_requests(const core::Request& request);

}  // namespace tilewright::ops
