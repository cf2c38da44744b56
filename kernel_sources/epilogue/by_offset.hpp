// Epilogues that have only full operands, with their axes in the first output's order in memory.
#pragma once

#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

/// With as few axes as all tensors allow, and at least one. A generic kernel gets a third where
/// there are two, so that a batch of one needs no binary of its own.
Epilogue coalesced(Epilogue epilogue, core::Binding binding = core::Binding::specialized);

/// Whether the tensor has no gaps, and starts where a 16-byte access can.
bool is_dense_and_aligned(const TensorSpec& tensor);

/// Whether some tensor of a coalesced epilogue is laid out otherwise than the first output, and yet
/// moves in wide accesses along its rows, as a channel's weight does in a channels-last tensor.
bool has_row_vectors(const Epilogue& view, int run);

/// Gives `launch` the parameters of by_offset.kernel.
void define_by_offset(core::Launch& launch, const Epilogue& epilogue, int run,
                      core::Binding binding);

}  // namespace tilewright::kernels
