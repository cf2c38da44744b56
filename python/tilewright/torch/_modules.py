"""A PyTorch module's call as an operator's, from the attributes that it has at that moment."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.autograd import profiler
from torch.compiler import is_dynamo_compiling

from .. import _native
from .._spelling import SIZE_PARAMETERS, spell_call
from . import _call, _layout, _library, _report, _state
from ._layout import per_axis

_FLOATING = (torch.float16, torch.bfloat16, torch.float32)
_MAX_RANK = 12
_CONVOLUTION = ("stride", "padding", "dilation", "groups")
_AVERAGE = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
_MAXIMUM = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

Tensors = tuple[Any, ...]  # the input, and a convolution's weight and bias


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


def _is_observed(input: Any) -> bool:
    """torch.compile and torch.export take ours. Other tracers, transforms and modes do not."""
    if not isinstance(input, torch.Tensor):
        return True
    if not torch.compiler.is_compiling():
        return _state.is_observed()
    if _state.is_transformed() or torch.onnx.is_in_onnx_export():
        return True
    return is_dynamo_compiling() and _state.has_function_mode()


def _are_plain(tensors: Sequence[Any]) -> bool:
    for tensor in tensors:
        if tensor is None:
            continue
        if is_dynamo_compiling():
            is_plain = type(tensor) in (torch.Tensor, nn.Parameter) and not tensor.is_nested
        elif torch.compiler.is_compiling():  # torch.export runs the code on fake tensors
            is_plain = not (hasattr(tensor, "__tensor_flatten__") or tensor.is_nested)
        else:
            is_plain = _state.is_plain(tensor)
        if not is_plain or tensor.layout != torch.strided or tensor.device != tensors[0].device:
            return False
    return True


def _refusal_of(module: Any, translation: Translation, tensors: Sequence[Any]) -> str | None:
    input, axes = tensors[0], translation.axes
    if not _are_plain(tensors) or not (input.is_cuda or input.is_cpu):
        return "its tensors are not plain ones, all on one GPU or on the CPU"
    if input.dtype not in _FLOATING:
        return f"it works on {input.dtype}"
    if axes == 0:
        if module.dim is None:
            return "it has no dim"
        return None if input.dim() <= _MAX_RANK else "its input has too many axes"
    if input.dim() - axes not in (1, 2) or (len(tensors) > 1 and tensors[1].dim() != axes + 2):
        return "a tensor has the wrong rank"
    if len(tensors) == 1:
        return "its stride is empty" if getattr(module, "stride", None) in ((), []) else None
    if module.padding_mode != "zeros":
        return f"its padding_mode is {module.padding_mode}"
    if translation.operator not in SIZE_PARAMETERS:
        return None
    if isinstance(module.padding, str):
        return f"its padding is {module.padding}"
    extra, stride, dilation = [
        per_axis(each, axes) for each in (module.output_padding, module.stride, module.dilation)
    ]
    fits = all([0 <= a < max(b, c) for a, b, c in zip(extra, stride, dilation, strict=False)])
    return None if fits else "its output_padding is out of range"


class _Plan(NamedTuple):
    """How to serve a call. Tensors are copied where our layout would not be PyTorch's."""

    name: str
    parameters: str
    size: list[int] | None
    channels_last: bool
    copies_input: bool


def _plan(module: Any, translation: Translation, tensors: Sequence[Any]) -> _Plan | str:
    """Or why the call is PyTorch's."""
    if cause := _refusal_of(module, translation, tensors):
        return cause
    input, name, axes, size = tensors[0], translation.operator, translation.axes, None
    channels_last: bool | None = False
    if len(tensors) > 1:
        channels_last = _layout.of_convolution(module, axes, input, tensors[1])
        if name in SIZE_PARAMETERS:
            size = transposed_shape(input.shape, tensors[1].shape, module)
    elif axes:
        channels_last = _layout.of_pooling(module, axes, input)
    if channels_last is None:
        return "only PyTorch can tell the strides of its output"
    parameters = {attribute: getattr(module, attribute) for attribute in translation.attributes}
    parameters["target"] = module.tilewright_target
    if getattr(module, "return_indices", False) and "max" in name:
        name += "_with_indices"
    copies_input = channels_last and input.stride(1) != 1 and input.shape[1] > 1
    return _Plan(name, spell_call("", parameters), size, channels_last, bool(copies_input))


def _operator_of(plan: _Plan, is_convolution: bool) -> _native.Operator:
    more: dict[str, Any] = {"allow_tf32": _state.allows_tf32()} if is_convolution else {}
    if plan.size is not None:
        more[SIZE_PARAMETERS[plan.name]] = plan.size
    return _library.shared_operator(spell_call(plan.name + plan.parameters, more))


_MOST_SETTINGS = 1024
_shortcuts: dict[Any, _native.Shortcuts] = {}  # by all else that a plan depends on


def _add_shortcuts(key: Any) -> _native.Shortcuts:
    if len(_shortcuts) >= _MOST_SETTINGS:
        _shortcuts.clear()
    return _shortcuts.setdefault(key, _call.new_shortcuts())


def _after_copy(operator: _native.Operator, results: Sequence[torch.Tensor]) -> Callable[..., Any]:
    """The shortcut of a plan that copies its input."""
    layouts = [(tuple(each.shape), each.stride(), each.dtype) for each in results]
    return lambda input, *rest: _unpacked(
        _call.call(operator, [_layout.dense_copy(input, True), *rest], layouts)
    )


def _unpacked(results: Sequence[torch.Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _settings_getter(translation: Translation) -> Callable[[Any], Any]:
    names = [*translation.attributes, "tilewright_target"]
    if "groups" in names:
        names += ["padding_mode", "output_padding"]
    elif "max_pool" in translation.operator:
        names.append("return_indices")
    return attrgetter(*names)


_settings_of = {each.operator: _settings_getter(each) for each in TRANSLATIONS.values()}


def _autocast(translation: Translation, tensors: Tensors) -> Tensors:
    """By the lists in torch.amp's documentation."""
    if _is_observed(tensors[0]):
        return tensors
    device = "cuda" if tensors[0].is_cuda else "cpu"
    if not torch.is_autocast_enabled(device):
        return tensors
    if len(tensors) > 1:
        dtype = torch.get_autocast_dtype(device)
    elif translation.axes == (0 if device == "cuda" else 3):  # softmax there, the 3-D pools here
        dtype = torch.float32
    else:
        return tensors
    return tuple([t.to(dtype) if t is not None and t.dtype in _FLOATING else t for t in tensors])


def _serve_by_plan(
    module: Any, translation: Translation, given: Tensors, shortcuts: _native.Shortcuts | None
) -> Any:
    """The result, or why the call is PyTorch's. A later call finds either among the shortcuts."""
    if _is_observed(given[0]):
        return "a transform, tracer or mode has to see it"
    if torch.compiler.is_compiling() or (shortcuts and not shortcuts.admits(given)):
        shortcuts = None
    plan = _plan(module, translation, given)
    if isinstance(plan, str):
        if shortcuts:
            shortcuts.add(given, lambda *_: plan)
        return plan
    input, is_convolution = given[0], len(given) > 1
    if plan.copies_input:
        input = _layout.dense_copy(input, plan.channels_last)
    tensors = [input, *given[1:]]
    channels = input.dim() - translation.axes - 1 if translation.axes else 1
    copies_results = _layout.has_channels_innermost(input, channels) != plan.channels_last
    results: Any
    try:
        if shortcuts:
            results = _call.call(operator := _operator_of(plan, is_convolution), tensors)
        else:
            results = _library.dispatch(plan.name, tensors, *plan[1:3], is_convolution)
            results = results if isinstance(results, tuple) else (results,)
    except _native.InvalidArgument as error:
        return str(error)
    written = results[0]
    if copies_results:
        results = [_layout.dense_copy(each, plan.channels_last) for each in results]
    if shortcuts and _layout.have_same_order(written, results[0]):
        if plan.copies_input:
            shortcuts.add(given, _after_copy(operator, results))
        else:
            shortcuts.add(given, _call.launch_for(operator, given, results))
    if not torch.compiler.is_compiling() and (report := _report.current.get()):
        line = _operator_of(plan, is_convolution).problem(_call.exported(tensors), [])
        report.served.append(_report.Entry(report.layers.get(module, ""), plan.name))
        report.problems.append((str(line), report.layers.get(module, "")))
    return _unpacked(results)


def leave(module: Any, translation: Translation, cause: str) -> None:
    if not torch.compiler.is_compiling() and (report := _report.current.get()):
        report.left.append(
            _report.Entry(report.layers.get(module, ""), translation.operator, cause)
        )


def _convolve_with_pytorch(module: Any, translation: Translation, tensors: Tensors) -> Any:
    """Not by the module's `forward`, which would compute a parametrized weight again."""
    if not module.transposed:
        return module._conv_forward(*tensors)
    if module.padding_mode != "zeros":
        return None  # `forward` refuses it
    geometry = module.stride, module.padding, module.output_padding, module.groups, module.dilation
    return getattr(nn.functional, f"conv_transpose{translation.axes}d")(*tensors, *geometry)


def serve(module: Any, translation: Translation, input: Any) -> Any:
    """The module's result, or None for a call that its own `forward` has to take.

    A warm call has the time for few Python functions, so its way is all here.
    """
    operator, _, attributes = translation
    is_convolution = "groups" in attributes
    given = tensors = (input, module.weight, module.bias) if is_convolution else (input,)
    if torch._C._is_any_autocast_enabled():
        tensors = _autocast(translation, tensors)
    shortcuts = result = None
    if not (is_dynamo_compiling() or _report.current.get() or profiler._is_profiler_enabled):
        key: Any = operator, _settings_of[operator](module)
        if is_convolution:
            libraries = torch._C._get_cudnn_enabled(), torch._C._get_mkldnn_enabled()
            key = key, _state.allows_tf32(), libraries
        try:
            shortcuts = _shortcuts.get(key) or _add_shortcuts(key)
        except TypeError:  # an attribute is a list
            pass
        else:
            result = shortcuts.take(tensors)
    if result is None:
        result = _serve_by_plan(module, translation, tensors, shortcuts)
    if type(result) is not str:
        return result
    leave(module, translation, result)
    return _convolve_with_pytorch(module, translation, given) if is_convolution else None
