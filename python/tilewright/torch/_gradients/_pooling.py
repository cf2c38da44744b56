"""A pooling and its `_backward` are each other's derivatives."""

import torch
from torch import Tensor

from ._call import Call, Derivative, Gradients


def _backward(call: Call, name: str, *tensors: Tensor) -> Gradients:
    shape = call.shapes["input"]
    return {"input": call.run(f"{name}_backward", *tensors, shape=shape, **call.arguments)}


def _average(call: Call, gradient: Tensor) -> Gradients:
    return _backward(call, call.name, gradient)


def _maximum(call: Call, gradient: Tensor) -> Gradients:
    # The input is usually kept anyway, and the indices of a 16-bit one can be as large.
    input = call.tensors["input"].detach()
    _, indices = call.run(f"{call.name}_with_indices", input, **call.arguments)
    return _backward(call, call.name, gradient, indices)


def _maximum_with_indices(call: Call, gradient: Tensor, _: None) -> Gradients:
    name = call.name.removesuffix("_with_indices")
    return _backward(call, name, gradient, call.tensors["indices"])


def _average_backward(call: Call, gradient: Tensor) -> Gradients:
    name = call.name.removesuffix("_backward")
    return {"grad_output": call.run(name, gradient, **call.arguments)}


def _names_a_tap(call: Call, indices: Tensor, axes: int) -> Tensor:
    """Whether each index lies in its own window."""
    is_tap = indices >= 0
    for axis in range(-1, -axes - 1, -1):
        extent, count = call.shapes["output"][axis], indices.shape[axis]
        indices, tap = indices // extent, indices % extent
        window = torch.arange(count, device=indices.device).view(-1, *[1] * (-1 - axis))
        if call.name.startswith("adaptive"):
            is_tap &= ((tap + 1) * count > window * extent) & (tap * count < (window + 1) * extent)
            continue
        taps, dilation = call.numbers("kernel_size", axes), call.numbers("dilation", axes)[axis]
        before = (call.numbers("pads", 2 * axes)[:axes] or call.numbers("padding", axes))[axis]
        distance = tap + before - window * (call.numbers("stride", axes) or taps)[axis]
        is_tap &= (distance >= 0) & (distance < taps[axis] * dilation) & (distance % dilation == 0)
    return is_tap & (indices == 0)


def _maximum_backward(call: Call, gradient: Tensor) -> Gradients:
    indices, axes = call.tensors["indices"], int(call.name.removesuffix("d_backward")[-1])
    is_tap = _names_a_tap(call, indices, axes)
    chosen = gradient.flatten(-axes).gather(-1, (indices * is_tap).flatten(-axes))
    return {"grad_output": torch.where(is_tap, chosen.reshape(indices.shape), 0)}


def _chunk_means(call: Call, gradient: Tensor) -> Gradients:
    (size,), (batch, length, *rest) = call.numbers("chunk_size"), call.shapes["input"]
    if "offsets" in call.tensors:
        offsets, (sequence, chunk) = (
            call.tensors["offsets"].long(),
            call.tensors["indices"].long().T,
        )
        known = sequence.clamp(0, offsets.shape[0] - 2)
        first, last = offsets[known], offsets[known + 1]
        exists = (known == sequence) & (chunk >= 0) & (first >= 0) & (last <= length)
        starts = first + chunk * size
        counts = (last - starts).clamp(0, size) * exists
    else:
        starts = torch.arange(gradient.shape[1], device=gradient.device) * size
        counts = (length - starts).clamp(max=size)
    # What a short chunk lacks goes to a spare position at the end.
    steps = torch.arange(size, device=gradient.device)
    positions = torch.where(steps < counts[:, None], starts[:, None] + steps, length)
    shares = (gradient / counts.clamp(min=1).float().view(-1, 1, 1)).to(gradient.dtype)
    spread = shares.unsqueeze(2).expand(-1, -1, size, -1, -1).flatten(1, 2)
    zeros = gradient.new_zeros(batch, length + 1, *rest)
    return {"input": zeros.index_add(1, positions.flatten(), spread)[:, :length]}


AVERAGE = Derivative(_average)
AVERAGE_BACKWARD = Derivative(_average_backward)
MAXIMUM = Derivative(_maximum, keeps=("input",))
MAXIMUM_WITH_INDICES = Derivative(_maximum_with_indices, keeps=("indices",))
MAXIMUM_BACKWARD = Derivative(_maximum_backward, keeps=("indices",))
CHUNK_MEANS = Derivative(_chunk_means, keeps=("offsets", "indices"))
