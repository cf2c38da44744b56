"""The memory format of PyTorch's own outputs, on which a model's later `view` may count.

Each rule says whether the output is channels-last, or None where only PyTorch can tell.
"""

from collections.abc import Sequence
from typing import Any

import torch


def per_axis(value: Any, axes: int) -> list[int]:
    values = list(value) if isinstance(value, (tuple, list)) else [value]
    return values * axes if len(values) == 1 else values


def has_channels_innermost(tensor: torch.Tensor, channels: int) -> bool:
    """When the library's own outputs are channels-last."""
    shape = tensor.shape
    if len(shape) < channels + 2 or tensor.stride(channels) != 1 or shape[channels] <= 1:
        return False
    if any([isinstance(extent, int) and extent == 0 for extent in shape]):
        return False
    return any([bool(extent > 1) for extent in shape[channels + 1 :]])


def _suggests_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """ATen's suggest_memory_format: from the channels outward, each axis steps over the last."""
    if strides[-1] < strides[1] or strides[1] == 0:
        return False
    least = strides[1] * shape[1]
    for axis in range(len(shape) - 1, 1, -1):
        if strides[axis] < least:
            return False
        least = strides[axis] * shape[axis]
    return strides[0] >= least and least != strides[1]


def _looks_channels_last(tensor: torch.Tensor, axes: int) -> bool:
    """As PyTorch's kernels see it: with a batch, and with a height of 1 if it has none."""
    shape, strides = list(tensor.shape), list(tensor.stride())
    if len(shape) == axes + 1:
        shape, strides = [1, *shape], [shape[0] * strides[0], *strides]
    if axes == 1:
        shape, strides = (
            [*shape[:2], 1, shape[2]],
            [*strides[:2], shape[2] * strides[2], strides[2]],
        )
    return _suggests_channels_last(shape, strides)


def _may_give_one_position(
    module: Any, axes: int, input: torch.Tensor, weight: torch.Tensor
) -> bool:
    stride, dilation = per_axis(module.stride, axes), per_axis(module.dilation, axes)
    steps = zip(input.shape[2:], weight.shape[2:], stride, dilation, strict=False)
    return all([bool(n <= spread * (taps - 1) + step) for n, taps, step, spread in steps])


def of_convolution(
    module: Any, axes: int, input: torch.Tensor, weight: torch.Tensor
) -> bool | None:
    # A 1-D convolution makes its input contiguous first.
    follows_input = _looks_channels_last(input, axes) and (axes > 1 or input.is_contiguous())
    if not follows_input and not _looks_channels_last(weight, axes):
        return False
    if axes == 1 or input.dim() != axes + 2:
        return None
    if input.shape[1] == 1 and all([bool(extent == 1) for extent in input.shape[2:]]):
        return None  # a kernel that makes it dense first loses its format
    if input.is_cpu and module.groups > 1 and _may_give_one_position(module, axes, input, weight):
        return None  # some kernels concatenate the groups, which then count as contiguous
    pairs = zip(per_axis(module.output_padding, axes), per_axis(module.stride, axes), strict=False)
    if any([extra >= stride for extra, stride in pairs]):
        return None  # cuDNN and oneDNN do not take it
    has_cudnn = torch.backends.cudnn.enabled and torch.version.hip is None
    if axes == 2 and (has_cudnn or not input.is_cuda):
        return True
    if torch.compiler.is_compiling() or isinstance(module.padding, str):
        return None
    geometry = (module.stride, module.padding, module.dilation)
    backend = torch._C._select_conv_backend(
        input, weight, None, *geometry, module.transposed, module.output_padding, module.groups
    )
    if (
        torch._C._conv_determine_backend_memory_format(input, weight, backend)
        == torch.contiguous_format
    ):
        return False
    return None if module.groups > 1 and input.is_cpu else True  # those kernels may not keep it


def of_pooling(module: Any, axes: int, input: torch.Tensor) -> bool | None:
    if input.dim() != axes + 2:
        return None if axes == 3 and not input.is_contiguous() else False
    if not _looks_channels_last(input, axes):
        return False
    if axes == 3 and isinstance(module, torch.nn.AvgPool3d):
        return False
    # On the CPU this one has a kernel of its own. The other 1-D pools use the 2-D ones.
    return not isinstance(module, torch.nn.MaxPool1d) or input.is_cuda or module.return_indices


def dense_copy(tensor: torch.Tensor, channels_last: bool) -> torch.Tensor:
    if not channels_last:
        return tensor.clone(memory_format=torch.contiguous_format)
    if tensor.dim() == 3:
        return dense_copy(tensor.unsqueeze(2), channels_last).squeeze(2)
    layout = torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d
    return tensor.clone(memory_format=layout)


def have_same_order(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Whether their strides differ only on axes of one element."""
    axes = zip(one.shape, one.stride(), other.stride(), strict=True)
    return all(extent == 1 or ours == theirs for extent, ours, theirs in axes)
