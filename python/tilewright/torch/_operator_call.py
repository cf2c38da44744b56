"""An operator object's call on PyTorch's tensors: straight to the device, or by the dispatcher."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.dlpack import from_dlpack

from .. import _dlpack, _frameworks, _native
from . import _call, _library, _state

if TYPE_CHECKING:
    from .._operator import Operator


def call(
    operator: "Operator",
    inputs: Sequence[Any],
    outputs: Sequence[Any] | None,
    stream: int | None,
    workspace: Any,
) -> Sequence[Any]:
    if outputs is stream is workspace is None and _are_ordinary(inputs):  # type: ignore[comparison-overlap]
        return _call.call(operator._native, inputs)
    if _needs_dispatcher(inputs if outputs is None else (*inputs, *outputs)):
        with _library.served_by(operator._native, stream):
            return dispatch(operator, [_as_torch(each) for each in inputs], outputs)
    return _call.call_with(operator._native, inputs, outputs, stream, workspace)


def _needs_dispatcher(tensors: Sequence[Any]) -> bool:
    records_gradients = torch.is_grad_enabled()
    for tensor in tensors:
        if isinstance(tensor, torch.Tensor) and (
            (records_gradients and tensor.requires_grad) or not _state.is_plain(tensor)
        ):
            return True
    return _state.is_observed()


def _are_ordinary(tensors: Sequence[Any]) -> bool:
    """Whether only kernels have to see the call, and its outputs belong beside its first input."""
    records_gradients = torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is not None and (
            not _state.is_plain(tensor)
            or (records_gradients and tensor.requires_grad)
            or tensor.is_cuda > tensors[0].is_cuda
        ):
            return False
    return not _state.is_observed()


def _as_torch(tensor: Any) -> Any:
    if tensor is None or isinstance(tensor, torch.Tensor):
        return tensor
    if _frameworks.is_numpy(tensor):
        return torch.tensor(_dlpack.viewable_array(tensor), device="cpu")
    return from_dlpack(tensor)


def dispatch(
    operator: "Operator", inputs: Sequence[Any], outputs: Sequence[Any] | None
) -> Sequence[Any]:
    """Through torch.ops, where autograd, tracers and modes see the call."""
    results = _library.dispatch(operator._name, inputs, operator._parameters, operator._size)
    results = results if isinstance(results, tuple) else (results,)
    if outputs is None:
        return results
    if len(outputs) != len(results):
        raise _native.InvalidArgument(f"{operator._name}: out must be {len(results)} tensor(s)")
    for output, result in zip(outputs, results, strict=True):
        _check_output(operator._name, output, result)
    for output, result in zip(outputs, results, strict=True):
        output.copy_(result)
    return outputs


def _check_output(name: str, output: Any, result: torch.Tensor) -> None:
    if not isinstance(output, torch.Tensor):
        raise TypeError(f"{name}: PyTorch is following this call, so out must be its tensor too")
    if output.shape != result.shape or output.dtype != result.dtype:
        raise _native.InvalidArgument(
            f"{name}: out is {output.dtype}{list(output.shape)}, "
            f"but must be {result.dtype}{list(result.shape)}"
        )
    # An earlier call with such inputs has made `out` require gradients, and a loop may repeat it.
    is_repeated = result.requires_grad and not output.is_leaf
    if output.requires_grad and torch.is_grad_enabled() and not is_repeated:
        raise _native.InvalidArgument(
            f"{name}: out requires gradients, and out= does not support automatic differentiation"
        )
