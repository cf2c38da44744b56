// The box convolution gathers the moments of its output from the slabs that TMA stores.
#pragma once

#include "kernel_sources/convolution/problem.hpp"
#include "kernel_sources/moments/moments.hpp"

namespace tilewright::kernels::hopper {

/// Of any variant of the convolution, and one of its configurations.
bool can_gather_moments(const Variant& variant, const Convolution& conv, const Moments& moments,
                        const Config& config);

/// Changes the plan of such a configuration so that it does.
void gather_moments(Plan& plan, const Convolution& conv, const Moments& moments,
                    const Target& target, const Config& config, Binding binding);

}  // namespace tilewright::kernels::hopper
