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
    if _needs_dispatcher(inputs if outputs is None else (*inputs, *outputs)):
        with _library.served_by(operator._native, stream):
            return dispatch(operator, [_as_torch(each) for each in inputs], outputs)
    results = _call.call_with(operator._native, inputs, outputs, stream, workspace)
    if outputs is None and stream is None and workspace is None:
        operator._shortcuts = operator._shortcuts or _call.new_shortcuts()
        if operator._shortcuts.admits(tensors := tuple(inputs)):
            operator._shortcuts.add(tensors, _call.launch_for(operator._native, tensors, results))
    return results


def _needs_dispatcher(tensors: Sequence[Any]) -> bool:
    records_gradients = torch.is_grad_enabled()
    for tensor in tensors:
        if isinstance(tensor, torch.Tensor) and (
            (records_gradients and tensor.requires_grad) or not _state.is_plain(tensor)
        ):
            return True
    return _state.is_observed()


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
