"""A call on plain PyTorch tensors, with its current stream and its allocator."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C import _to_dlpack as to_dlpack
from torch.autograd.graph import increment_version

from .. import _dlpack, _native
from . import _state

DTYPES: dict[str, torch.dtype] = {
    ours: getattr(torch, name) for ours, name in _native.DTYPES.items()
}

Runnable = _native.Operator | _native.Network


def _public_stream(index: int) -> int:
    return int(torch.cuda.current_stream(index).cuda_stream)


# The public way builds a Stream object, which takes longer than a launch.
_raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", _public_stream)


def export(tensor: torch.Tensor, is_output: bool) -> Any:
    """For a call that PyTorch does not see, such as one whose first input is NumPy's."""
    if not is_output:
        return to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor)
    if tensor.is_neg() or (tensor.requires_grad and torch.is_grad_enabled()):
        raise _native.InvalidArgument("an output requires gradients, or is a negated view")
    increment_version(tensor)
    return to_dlpack(tensor)


def call(operator: Runnable, tensors: Sequence[Any]) -> list[torch.Tensor]:
    """Allocates the outputs and runs. The tensors are PyTorch's, or None."""
    inputs = [None if tensor is None else to_dlpack(tensor) for tensor in tensors]
    outputs = _allocate(operator, inputs, tensors[0].device)
    _run(operator, tensors[0], inputs, outputs)
    return outputs


def run(operator: Runnable, tensors: Sequence[Any], outputs: Sequence[torch.Tensor]) -> None:
    _run(
        operator,
        tensors[0],
        [None if each is None else to_dlpack(each) for each in tensors],
        outputs,
    )


def call_with(
    operator: Runnable,
    tensors: Sequence[Any],
    outputs: Sequence[Any] | None,
    stream: int | None,
    workspace: Any,
) -> Sequence[Any]:
    """With the caller's outputs, stream or scratch, or with other libraries' tensors."""
    first = tensors[0]
    given = [each for each in (*tensors, *(outputs or ())) if each is not None]
    if (
        stream is None
        and workspace is None
        and all([_state.is_plain(each) and each.device == first.device for each in given])
    ):
        if outputs is None:
            return call(operator, tensors)
        for output in outputs:
            increment_version(output)
        run(operator, tensors, outputs)
        return outputs
    if outputs is None:
        inputs = [_dlpack.export(each, stream or 0) for each in tensors]
        outputs = _allocate(operator, inputs, first.device)
    return _dlpack.call(operator, tensors, outputs, stream, workspace)


def _allocate(operator: Runnable, inputs: list[Any], device: torch.device) -> list[torch.Tensor]:
    return [
        torch.empty_strided(shape, strides, dtype=DTYPES[dtype], device=device)
        for dtype, shape, strides in operator.output_specs(inputs)
    ]


def _run(
    operator: Runnable,
    first: torch.Tensor,
    inputs: list[Any],
    outputs: Sequence[torch.Tensor],
) -> None:
    written = [to_dlpack(tensor) for tensor in outputs]
    if not first.is_cuda:
        return operator.run(inputs, written, 0, None)

    def scratch(size: int) -> Any:
        return to_dlpack(torch.empty(size, dtype=torch.bool, device=first.device))

    stream = _raw_stream(first.get_device())
    if isinstance(operator, _native.Network):
        return operator.run(inputs, written, stream, scratch)
    size = operator.workspace_bytes(inputs, written, stream)
    operator.run(inputs, written, stream, scratch(size) if size else None)
