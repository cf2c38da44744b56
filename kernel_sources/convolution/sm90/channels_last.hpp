// The host's side of channels_last.kernel.
#pragma once

#include "core/plan/plan.hpp"

namespace tilewright::kernels::hopper {

struct ChannelsLastCopy {
  core::Place place;
  int64_t pitch;         ///< the channels with their padding
  int64_t own_channels;  ///< those that a thread stores at once
};

/// Gives `launch` all the parameters but DTYPE. Returns the threads that it needs.
int64_t define_channels_last(core::Launch& launch, core::Binding binding,
                             const core::Operand& input, const ChannelsLastCopy& copy);

}  // namespace tilewright::kernels::hopper
