"""A PyTorch module's call as an operator's, from the attributes that it has at that moment."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .. import _native
from .._spelling import SIZE_PARAMETERS, spell_call
from . import _call, _layout, _library, _state
from ._layout import per_axis

_FLOATING = (torch.float16, torch.bfloat16, torch.float32)
_MAX_RANK = 12
_CONVOLUTION = ("stride", "padding", "dilation", "groups")
_AVERAGE = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
_MAXIMUM = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")


class Translation(NamedTuple):
    operator: str
    axes: int  # spatial ones
    attributes: tuple[str, ...]  # those that are the operator's parameters


TRANSLATIONS: dict[type[nn.Module], Translation] = {
    nn.Conv1d: Translation("conv1d", 1, _CONVOLUTION),
    nn.Conv2d: Translation("conv2d", 2, _CONVOLUTION),
    nn.Conv3d: Translation("conv3d", 3, _CONVOLUTION),
    nn.ConvTranspose1d: Translation("conv1d_backward_input", 1, _CONVOLUTION),
    nn.ConvTranspose2d: Translation("conv2d_backward_input", 2, _CONVOLUTION),
    nn.ConvTranspose3d: Translation("conv3d_backward_input", 3, _CONVOLUTION),
    nn.AvgPool1d: Translation("avg_pool1d", 1, _AVERAGE),
    nn.AvgPool2d: Translation("avg_pool2d", 2, (*_AVERAGE, "divisor_override")),
    nn.AvgPool3d: Translation("avg_pool3d", 3, (*_AVERAGE, "divisor_override")),
    nn.MaxPool1d: Translation("max_pool1d", 1, _MAXIMUM),
    nn.MaxPool2d: Translation("max_pool2d", 2, _MAXIMUM),
    nn.MaxPool3d: Translation("max_pool3d", 3, _MAXIMUM),
    nn.AdaptiveAvgPool2d: Translation("adaptive_avg_pool2d", 2, ("output_size",)),
    nn.AdaptiveMaxPool2d: Translation("adaptive_max_pool2d", 2, ("output_size",)),
    nn.Softmax: Translation("softmax", 0, ("dim",)),
    nn.LogSoftmax: Translation("log_softmax", 0, ("dim",)),
}


def transposed_shape(
    input_shape: Sequence[int], weight_shape: Sequence[int], geometry: Any
) -> list[int]:
    """A transposed convolution's output shape. `geometry` has the attributes of its module."""
    axes = len(weight_shape) - 2
    stride, dilation = per_axis(geometry.stride, axes), per_axis(geometry.dilation, axes)
    padding, extra = per_axis(geometry.padding, axes), per_axis(geometry.output_padding, axes)
    shape = [*input_shape[: -axes - 1], weight_shape[1] * geometry.groups]
    for axis, extent in enumerate(input_shape[-axes:]):
        reach = dilation[axis] * (weight_shape[2 + axis] - 1) + 1
        shape.append((extent - 1) * stride[axis] + reach - 2 * padding[axis] + extra[axis])
    return shape


def _needs_pytorchs_operators() -> bool:
    """torch.compile and torch.export take ours. Other tracers, transforms and modes do not."""
    if not torch.compiler.is_compiling():
        return _state.is_observed()
    if _state.is_transformed() or torch.onnx.is_in_onnx_export():
        return True
    return torch.compiler.is_dynamo_compiling() and _state.has_function_mode()


def _is_ours_to_serve(input: Any) -> bool:
    """Asked before a module's weight is read, since that may compute it."""
    if not isinstance(input, torch.Tensor) or _needs_pytorchs_operators():
        return False
    if input.dtype not in _FLOATING or not (input.is_cuda or input.is_cpu):
        return False
    return not torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")


def _are_plain(tensors: Sequence[Any]) -> bool:
    for tensor in tensors:
        if tensor is None:
            continue
        if torch.compiler.is_dynamo_compiling():
            is_plain = type(tensor) in (torch.Tensor, nn.Parameter) and not tensor.is_nested
        elif torch.compiler.is_compiling():  # torch.export runs the code on fake tensors
            is_plain = not (hasattr(tensor, "__tensor_flatten__") or tensor.is_nested)
        else:
            is_plain = _state.is_plain(tensor)
        if not is_plain or tensor.layout != torch.strided or tensor.device != tensors[0].device:
            return False
        if tensor.requires_grad and torch.is_grad_enabled():
            return False
    return True


def _has_operator(module: Any, translation: Translation, rank: int) -> bool:
    if translation.axes == 0:
        return module.dim is not None and rank <= _MAX_RANK
    if rank - translation.axes not in (1, 2):
        return False
    if "groups" not in translation.attributes:
        return getattr(module, "stride", None) not in ((), [])
    if module.padding_mode != "zeros":
        return False
    if translation.operator not in SIZE_PARAMETERS:
        return True
    if isinstance(module.padding, str):
        return False
    extra, stride, dilation = [
        per_axis(each, translation.axes)
        for each in (module.output_padding, module.stride, module.dilation)
    ]
    return all([0 <= a < max(b, c) for a, b, c in zip(extra, stride, dilation, strict=False)])


@functools.lru_cache(maxsize=1024)
def _operator(name: str, parameters: tuple[tuple[str, Any], ...]) -> _native.Operator:
    return _library.shared_operator(spell_call(name, dict(parameters)))


def _run(name: str, parameters: dict[str, Any], tensors: list[Any], size: Any) -> Sequence[Any]:
    is_convolution = len(tensors) > 1
    if torch.compiler.is_compiling():
        results = _library.dispatch(name, tensors, spell_call("", parameters), size, is_convolution)
        return results if isinstance(results, tuple) else (results,)
    if is_convolution:
        parameters["allow_tf32"] = _state.allows_tf32()
    if size is not None:
        parameters[SIZE_PARAMETERS[name]] = tuple(size)
    try:
        operator = _operator(name, tuple(parameters.items()))
    except TypeError:  # an attribute is a list
        operator = _library.shared_operator(spell_call(name, parameters))
    return _call.call(operator, tensors)


def serve(module: Any, translation: Translation, input: Any) -> Any:
    """The module's result, or None for a call that is PyTorch's."""
    if not _is_ours_to_serve(input) or not _has_operator(module, translation, input.dim()):
        return None
    name, axes, attributes = translation
    tensors = [input, module.weight, module.bias] if "groups" in attributes else [input]
    if not _are_plain(tensors):
        return None
    size = None
    channels_last: bool | None = False
    if len(tensors) > 1:
        if tensors[1].dim() != axes + 2:
            return None
        channels_last = _layout.of_convolution(module, axes, input, tensors[1])
        if name in SIZE_PARAMETERS:
            size = transposed_shape(input.shape, tensors[1].shape, module)
    elif axes:
        channels_last = _layout.of_pooling(module, axes, input)
    if channels_last is None:
        return None

    channels = input.dim() - axes - 1 if axes else 1
    if channels_last and input.stride(1) != 1 and input.shape[1] > 1:
        tensors[0] = _layout.dense_copy(input, channels_last)
    parameters = {attribute: getattr(module, attribute) for attribute in attributes}
    parameters["target"] = module.tilewright_target
    if getattr(module, "return_indices", False) and "max" in name:
        name += "_with_indices"
    try:
        results = _run(name, parameters, tensors, size)
    except _native.InvalidArgument:
        return None
    if _layout.has_channels_innermost(tensors[0], channels) != channels_last:
        results = [_layout.dense_copy(result, channels_last) for result in results]
    return results[0] if len(results) == 1 else tuple(results)
