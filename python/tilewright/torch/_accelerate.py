"""PyTorch models on Tilewright. Importing this also registers torch.ops.tilewright."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import nn

from ._native import InvalidArgument
from ._spelling import spell_call
from ._torch_library import eager_call, shared_operator, traced_call

Model = TypeVar("Model", bound=nn.Module)

_FLOATING = (torch.float16, torch.bfloat16, torch.float32)
_CONVOLUTION = ("stride", "padding", "dilation", "groups")
_AVERAGE = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
_MAXIMUM = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

# Each module's operator, and those of its attributes that are the operator's parameters.
_OPERATORS: dict[type[nn.Module], tuple[str, tuple[str, ...]]] = {
    nn.Conv1d: ("conv1d", _CONVOLUTION),
    nn.Conv2d: ("conv2d", _CONVOLUTION),
    nn.Conv3d: ("conv3d", _CONVOLUTION),
    nn.ConvTranspose1d: ("conv1d_backward_input", _CONVOLUTION),
    nn.ConvTranspose2d: ("conv2d_backward_input", _CONVOLUTION),
    nn.ConvTranspose3d: ("conv3d_backward_input", _CONVOLUTION),
    nn.AvgPool1d: ("avg_pool1d", _AVERAGE),
    nn.AvgPool2d: ("avg_pool2d", (*_AVERAGE, "divisor_override")),
    nn.AvgPool3d: ("avg_pool3d", (*_AVERAGE, "divisor_override")),
    nn.MaxPool1d: ("max_pool1d", _MAXIMUM),
    nn.MaxPool2d: ("max_pool2d", _MAXIMUM),
    nn.MaxPool3d: ("max_pool3d", _MAXIMUM),
    nn.AdaptiveAvgPool2d: ("adaptive_avg_pool2d", ("output_size",)),
    nn.AdaptiveMaxPool2d: ("adaptive_max_pool2d", ("output_size",)),
    nn.Softmax: ("softmax", ("dim",)),
    nn.LogSoftmax: ("log_softmax", ("dim",)),
}


def transposed_shape(
    input_shape: Sequence[int], weight_shape: Sequence[int], geometry: Any
) -> list[int]:
    """A transposed convolution's output shape. `geometry` has the attributes of its module."""
    axes = len(weight_shape) - 2
    shape = [*input_shape[: -axes - 1], weight_shape[1] * geometry.groups]
    for axis, extent in enumerate(input_shape[-axes:]):
        reach = geometry.dilation[axis] * (weight_shape[2 + axis] - 1) + 1
        cropped = 2 * geometry.padding[axis] - geometry.output_padding[axis]
        shape.append((extent - 1) * geometry.stride[axis] + reach - cropped)
    return [int(extent) for extent in shape]


def _can_serve(tensors: Sequence[Any]) -> bool:
    first = tensors[0]
    if not isinstance(first, torch.Tensor) or first.dtype not in _FLOATING or first.is_nested:
        return False
    if first.layout != torch.strided or first.device.type not in ("cuda", "cpu"):
        return False
    if torch.is_autocast_enabled(first.device.type) or torch.jit.is_tracing():  # type: ignore
        return False
    given = [tensor for tensor in tensors if tensor is not None]
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in given):
        return False
    plain = torch.compiler.is_compiling() or all(
        type(tensor) in (torch.Tensor, nn.Parameter) for tensor in given
    )
    return plain and all(tensor.device == first.device for tensor in given)


def _pytorch_layout(name: str, tensors: Sequence[Any]) -> torch.memory_format:
    """That of PyTorch's own output, on which a model's later `view` may count."""
    for axes, layout in (("2d", torch.channels_last), ("3d", torch.channels_last_3d)):
        if axes in name and tensors[0].dim() == int(axes[0]) + 2:
            for tensor in tensors[:2]:
                if tensor.stride(1) == 1 and not tensor.is_contiguous():
                    return layout
    return torch.contiguous_format


def _run(name: str, parameters: str, tensors: Sequence[Any]) -> Any:
    if torch.compiler.is_compiling():
        return traced_call(name, parameters, tensors)
    return eager_call(name, parameters, tensors)


class _Accelerated(nn.Module):
    """Goes before a module's own class, whose `forward` takes the calls that this cannot serve."""

    tilewright_operator: str
    tilewright_parameters: str

    def forward(self, input: Any, *more: Any, **named: Any) -> Any:
        name, parameters = self.tilewright_operator, self.tilewright_parameters
        tensors: list[Any] = [input, self.weight, self.bias] if "conv" in name else [input]
        if more or named or not _can_serve(tensors):
            return super().forward(input, *more, **named)
        if name.endswith("backward_input"):
            shape = transposed_shape(input.shape, tensors[1].shape, self)
            parameters = spell_call(parameters, {"input_size": shape})
        layout = _pytorch_layout(name, tensors)
        if layout != torch.contiguous_format:
            tensors[0] = input.contiguous(memory_format=layout)
        try:
            results = _run(name, parameters, tensors)
        except InvalidArgument:
            return super().forward(input)
        if isinstance(results, tuple):
            return tuple([result.contiguous(memory_format=layout) for result in results])
        return results.contiguous(memory_format=layout)


_SWAPS = {
    original: type(f"Tilewright{original.__name__}", (_Accelerated, original), {})
    for original in _OPERATORS
}
for _swap in _SWAPS.values():  # pickle finds a class by its name
    _swap.__module__ = __name__
    globals()[_swap.__name__] = _swap


def _has_operator(module: Any) -> bool:
    if type(module) not in _OPERATORS or getattr(module, "padding_mode", "zeros") != "zeros":
        return False
    if not getattr(module, "transposed", False):
        return True
    return all(a < b for a, b in zip(module.output_padding, module.stride, strict=True))


def accelerate(model: Model, *, target: str | None = None) -> Model:
    """Makes a model's convolution, pooling and softmax modules run on Tilewright, and returns it.

    The modules change class in place, so they keep their parameters, hooks and state_dict names.
    A call that needs gradients, autocast or another dtype still goes to PyTorch. Convolutions use
    TF32 if torch.backends.cudnn.allow_tf32 is set now.
    """
    for module in filter(_has_operator, model.modules()):
        name, attributes = _OPERATORS[type(module)]
        parameters = {attribute: getattr(module, attribute) for attribute in attributes}
        if "conv" in name:
            parameters["allow_tf32"] = torch.backends.cudnn.allow_tf32
        if getattr(module, "return_indices", False):
            name += "_with_indices"
        text = spell_call("", {**parameters, "target": target})
        if target is not None:  # an unknown one must not pass for a call that cannot be served
            shared_operator(f"sum target={target}")
        module.__dict__.update(tilewright_operator=name, tilewright_parameters=text)
        module.__class__ = _SWAPS[type(module)]
    return model
