"""A call on PyTorch's tensors, with its current stream and its allocator."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from . import _frameworks, _native

DTYPES: dict[str, torch.dtype] = {
    ours: getattr(torch, name) for ours, name in _native.DTYPES.items()
}


def _public_stream(index: int) -> int:
    return int(torch.cuda.current_stream(index).cuda_stream)


# The public way builds a Stream object, which takes longer than a launch.
_raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", _public_stream)


def current_stream(tensors: Sequence[Any]) -> int:
    for tensor in tensors:
        if isinstance(tensor, torch.Tensor) and tensor.is_cuda:
            return int(_raw_stream(tensor.get_device()))
    return 0


def export_input(tensor: Any, stream: int) -> Any:
    if not isinstance(tensor, torch.Tensor):
        return _frameworks.export_input(tensor, stream)
    return to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor)


def export_output(tensor: Any, stream: int) -> Any:
    if isinstance(tensor, torch.Tensor):
        return to_dlpack(tensor)
    return _frameworks.export(tensor, stream)


def call(
    operator: _native.Operator,
    tensors: Sequence[Any],
    outputs: Sequence[Any] | None,
    stream: int | None,
    workspace: Any,
) -> Sequence[Any]:
    if stream is not None and tensors[0].is_cuda:
        # PyTorch's allocator has to know the stream, or it would hand the memory out too early.
        with torch.cuda.stream(_stream_at(stream, tensors[0].device)):
            return call(operator, tensors, outputs, None, workspace)
    if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in tensors):
        warnings.warn("Tilewright computes no gradients; use torch.no_grad()", stacklevel=3)

    stream = current_stream(tensors) if stream is None else stream
    device = tensors[0].device
    inputs = [export_input(tensor, stream) for tensor in tensors]
    if outputs is None:
        outputs = [
            torch.empty_strided(shape, strides, dtype=DTYPES[dtype], device=device)
            for dtype, shape, strides in operator.output_specs(inputs)
        ]
    written = [export_output(tensor, stream) for tensor in outputs]
    if workspace is None and tensors[0].is_cuda:
        size = operator.workspace_bytes(inputs, written, stream)
        workspace = torch.empty(size, dtype=torch.bool, device=device) if size else None
    operator.run(inputs, written, stream, export_output(workspace, stream))
    return outputs


def _stream_at(handle: int, device: torch.device) -> Any:
    if handle == 0:
        return torch.cuda.default_stream(device)
    return torch.cuda.ExternalStream(handle, device=device)
