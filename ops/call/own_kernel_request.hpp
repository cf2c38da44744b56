// An own kernel without its tensors, as a graph holds it. Both functions throw InvalidArgument.
#pragma once

#include <tilewright/own_kernel.hpp>

#include <span>

#include "core/plan/candidates.hpp"

namespace tilewright::ops {

void check_counts(const OwnKernel& kernel, size_t inputs, size_t outputs);
/// `specs` are the inputs', then the outputs'.
core::Request make_request(const OwnKernel& kernel, std::span<const TensorSpec> specs);

}  // namespace tilewright::ops
