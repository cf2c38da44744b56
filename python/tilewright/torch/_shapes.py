"""The operators' outputs for fake tensors, whose extents may be symbols.

The library's rules work on numbers. They check the example behind the symbols, and give the dtypes
and, without symbols, the shape too. Only the formulas for extents are repeated here.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _native
from .._spelling import SIZE_PARAMETERS, spell_call, spell_tensor
from ._call import DTYPES
from ._layout import has_channels_innermost

Shape = list[Any]  # of int and torch.SymInt

_EXAMPLE_EXTENT = 64  # for a symbol that depends on data, and so has no example


class Call:
    """A checked call. Its arguments are as the library spells them."""

    def __init__(
        self, description: _native.OperatorDescription, text: str, tensors: Sequence[Any], size: Any
    ) -> None:
        given = dict(item.split("=", 1) for item in _native.Operator(text).text.split()[1:])
        self.arguments = {each.name: each.default_value for each in description.parameters} | given
        self.shapes: list[Any] = [None if each is None else list(each.shape) for each in tensors]
        self.size = size

    def numbers(self, name: str, count: int = 1, absent: Any = None) -> Any:
        """A list, in which a single number stands for `count` of them."""
        text = self.arguments.get(name, "none")
        if text == "none":
            return absent
        numbers = [
            None if each == "none" else int(each) for each in text.strip("[]").split(",") if each
        ]
        return numbers * count if len(numbers) == 1 else numbers


def _ceil_div(dividend: Any, divisor: int) -> Any:
    return (dividend + divisor - 1) // divisor


def _convolution(call: Call, name: str) -> Shape:
    input, weight = call.shapes[:2]
    axes, plural = len(weight) - 2, "s" if name == "onnx_conv" else ""
    strides = call.numbers(f"stride{plural}", axes)
    dilations = call.numbers(f"dilation{plural}", axes)
    keyword = call.arguments.get("auto_pad") or call.arguments["padding"]
    shape = [*input[: -axes - 1], weight[0]]
    if keyword.startswith("same"):
        return shape + [_ceil_div(*each) for each in zip(input[-axes:], strides, strict=True)]
    if plural:
        pads = call.numbers("pads", 2 * axes)
    else:
        pads = 2 * ([0] * axes if keyword == "valid" else call.numbers("padding", axes))
    for axis, extent in enumerate(input[-axes:]):
        reach = dilations[axis] * (weight[2 + axis] - 1) + 1
        shape.append((extent + pads[axis] + pads[axes + axis] - reach) // strides[axis] + 1)
    return shape


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    axes = itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1)
    return [next((n for n in extents if n != 1), 1) for extents in axes][::-1]


def _elementwise(call: Call, name: str) -> Shape:
    return _broadcast(call.shapes)


def _sum_of(call: Call, name: str) -> Shape:
    shape = _broadcast(call.shapes)
    summed = {dim % max(len(shape), 1) for dim in call.numbers("dim") or range(len(shape))}
    return [1 if axis in summed else extent for axis, extent in enumerate(shape)]


def _matrix_product(call: Call, name: str) -> Shape:
    input, other = call.shapes[:2]
    columns = [] if len(other) == 1 else [other[0 if name == "linear" else -1]]
    return [*_broadcast([input[:-2], other[:-2]]), *input[-2:-1], *columns]


def _squeeze_excite(call: Call, name: str) -> Shape:
    input = call.shapes[0]
    gates = [*input[:2], *[1] * (len(input) - 2)]
    return _broadcast([gates, *[each for each in call.shapes[5:] if each is not None]])


def _expanded_convolution(call: Call, name: str) -> Shape:
    input, _, weight = call.shapes[:3]
    strides, pads = call.numbers("stride", 2), call.numbers("pads", 4)
    slack = [input[2 + axis] + sum(pads[axis::2]) - weight[2 + axis] for axis in (0, 1)]
    return [input[0], weight[0], *[slack[axis] // strides[axis] + 1 for axis in (0, 1)]]


def _given_size(call: Call, name: str) -> Shape:
    return list(call.size or call.numbers(SIZE_PARAMETERS[name]))


def _sliding_pool(call: Call, name: str) -> Shape:
    axes, shape = _spatial_rank(name), call.shapes[0]
    kernel_size = call.numbers("kernel_size", axes)
    strides = call.numbers("stride", axes, kernel_size)
    pads = call.numbers("pads", 2 * axes, 2 * call.numbers("padding", axes))
    dilations = call.numbers("dilation", axes, [1] * axes)
    for axis in range(-axes, 0):
        before, after = pads[axes + axis], pads[axis]
        slack = before + after - dilations[axis] * (kernel_size[axis] - 1) - 1
        if call.arguments["ceil_mode"] == "true":  # but no window starts past the input
            slack = min(slack + strides[axis] - 1, before - 1)
        shape[axis] = (shape[axis] + slack) // strides[axis] + 1
    return list(shape)


def _adaptive_pool(call: Call, name: str) -> Shape:
    shape, sizes = call.shapes[0], call.numbers("output_size", 2, [None, None])
    kept = zip(sizes, shape[-2:], strict=True)
    return [*shape[:-2], *[extent if size is None else size for size, extent in kept]]


def _mean_pooling(call: Call, name: str) -> Shape:
    (batch, length, *rest), _, indices = (*call.shapes, None, None)[:3]
    chunks = _ceil_div(length, *call.numbers("chunk_size")) if indices is None else indices[0]
    return [batch, chunks, *rest]


def _reduction(call: Call, name: str) -> Shape:
    shape, dims = call.shapes[0], call.numbers("dim")
    if dims is None or (not dims and name not in ("all", "any")):
        dims = range(len(shape))
    reduced = {dim % max(len(shape), 1) for dim in dims}
    if call.arguments.get("keepdim") == "true":
        return [1 if axis in reduced else extent for axis, extent in enumerate(shape)]
    return [extent for axis, extent in enumerate(shape) if axis not in reduced]


def _interpolation(call: Call, name: str) -> Shape:
    batch, channels, *extents = call.shapes[0]
    if sizes := call.numbers("size", len(extents)):
        return [batch, channels, *sizes]
    factors = [float(each) for each in call.arguments["scale_factor"].split(",")] * len(extents)
    scaled = [
        extent * int(factor) if factor.is_integer() else torch.sym_int(extent * factor)
        for extent, factor in zip(extents, factors, strict=False)
    ]
    return [batch, channels, *scaled]


def _padding(call: Call, name: str) -> Shape:
    shape = list(call.shapes[0])
    for place, pad in enumerate(call.numbers("pad")):
        shape[-1 - place // 2] += pad
    return shape


def _same_shape(call: Call, name: str) -> Shape:
    return list(call.shapes[0])


def _spatial_rank(name: str) -> int:
    """2 for "max_pool2d", and 0 for an operator that has no such number."""
    return sum(int(letter) for letter in name if letter.isdigit())


def formula_of(description: _native.OperatorDescription) -> Callable[[Call, str], Shape] | None:
    """By a parameter that marks the operator's family."""
    if description.name == "expanded_conv2d":
        return _expanded_convolution
    parameters = {each.name for each in description.parameters}
    for parameter, formula in (
        ("input_size", _given_size),
        ("weight_size", _given_size),
        ("expression", _sum_of if "dim" in parameters else _elementwise),
        ("groups", _convolution),
        ("auto_pad", _convolution),
        ("kernel_size", _sliding_pool),
        ("output_size", _adaptive_pool),
        ("chunk_size", _mean_pooling),
        ("keepdim", _reduction),
        ("scale_factor", _interpolation),
        ("pad", _padding),
        ("hidden", _squeeze_excite),
        ("allow_tf32", _matrix_product),
    ):
        if parameter in parameters:
            return formula
    if description.name == "count_nonzero":
        return _reduction
    is_along_axis = description.name in ("softmax", "log_softmax", "cumsum", "cumprod")
    return _same_shape if is_along_axis or "eps" in parameters else None


def example_of(value: Any) -> int:
    """A symbol's value in the traced example. Unlike int(), this ties no graph to it."""
    if not isinstance(value, torch.SymInt):
        return int(value)
    node = value.node
    if node.has_hint():
        return int(node.hint)
    known = node.expr.xreplace(node.shape_env.var_to_val)
    return int(known.xreplace(dict.fromkeys(known.free_symbols, _EXAMPLE_EXTENT)))


def describe(tensor: torch.Tensor) -> str:
    return spell_tensor(
        tensor.dtype, map(example_of, tensor.shape), map(example_of, tensor.stride())
    )


def _strides_like(shape: Shape, example: "_native.Spec") -> Shape:
    """Dense, in the order of the example's axes. Of two with one stride, that of 1 is inside."""
    _, extents, steps = example
    order = sorted(range(len(shape)), key=lambda axis: (-steps[axis], extents[axis] <= 1))
    spans = [
        n if isinstance(n, torch.SymInt) else max(n, 1) for n in (shape[axis] for axis in order)
    ]
    return [math.prod(spans[order.index(axis) + 1 :]) for axis in range(len(shape))]


def empty_outputs(tensors: Sequence[Any], text: str, size: Any = None) -> list[torch.Tensor]:
    name, first = text.split()[0], tensors[0]
    if size is not None:
        text = spell_call(text, {SIZE_PARAMETERS[name]: [example_of(each) for each in size]})
    description = _native.Operator(text).description
    if len(tensors) > len(description.inputs):
        raise _native.InvalidArgument(f"{name}: it takes at most {len(description.inputs)} inputs")
    given = {
        key: each
        for key, each in zip(description.inputs, tensors, strict=False)
        if each is not None
    }
    line = _native.ProblemLine(
        spell_call(text, {key: describe(each) for key, each in given.items()})
    )
    specs = list(line.outputs.values())

    numbers = [
        *(size or ()),
        *[n for each in given.values() for n in (*each.shape, *each.stride())],
    ]
    symbols = [each for each in numbers if isinstance(each, torch.SymInt)]
    formula = formula_of(description)
    if formula is None or not symbols:
        for each in symbols:
            int(each)  # ties the graph to the example
        return [first.new_empty_strided(*layout, dtype=DTYPES[dtype]) for dtype, *layout in specs]

    shape = formula(Call(description, text, tensors, size), name)
    channels = first.dim() - _spatial_rank(name) - 1 if _spatial_rank(name) else 1
    is_weight = SIZE_PARAMETERS.get(name) == "weight_size"
    if (
        "conv" in name and not is_weight and specs[0][1][channels] == 0
    ):  # as in PyTorch, no channels give none
        shape[channels] = 0
    if formula is not _matrix_product and len(shape) == first.dim():
        has_channels_innermost(first, channels)  # has the graph guard what decides the layout
    if is_weight:
        has_channels_innermost(tensors[1], channels)
    shapes = [shape[: len(extents)] for _, extents, _ in specs]  # a bias has the first axis alone
    if description.outputs[-1] == "moments":
        shapes[-1] = [2, *shape[:2]] if len(specs[-1][1]) == 3 else [2, shape[1]]
    return [
        first.new_empty_strided(own, _strides_like(own, each), dtype=DTYPES[each[0]])
        for own, each in zip(shapes, specs, strict=True)
    ]
