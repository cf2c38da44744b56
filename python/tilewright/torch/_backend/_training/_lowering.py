"""Our operators on Inductor's buffers, and what the program that it writes calls for them."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.lowering import fallback_handler, lowerings, to_dtype

from .... import _native
from ... import _call, _library, _state
from ._convolutions import completed
from ._layouts import dense_strides, wants_channels_last
from ._sums import Sums
from ._terms import Operand

aten = torch.ops.aten


def _is_lowering(function: Any) -> Any:
    """Inductor calls such a node's target on its own buffers."""
    function._inductor_lowering_function = True
    return function


def _expression_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, torch.SymInt) else number


def _with_channels_innermost(buffer: Any, axes: Sequence[int | None]) -> Any:
    """`axes` are those of [N, C, ...] that the buffer's stand for."""
    depths = [-1 if axis is None else len(axes) + 1 if axis == 1 else axis for axis in axes]
    inward = sorted(range(len(axes)), key=depths.__getitem__, reverse=True)
    return ir.ExternKernel.require_stride_order(buffer, [*map(inward.index, range(len(axes)))])


@_is_lowering
def channels_last(buffer: Any) -> Any:
    return _with_channels_innermost(buffer, range(len(buffer.get_size())))


@_is_lowering
def stored(buffer: Any) -> Any:
    """Computed once, and not again for each element that it is broadcast to."""
    buffer.realize()
    return buffer


def _run_convolution(operator: Any, buffers: Sequence[Any], call: str, shape: torch.Size) -> Any:
    def laid_out(buffer: Any) -> Any:
        extents = [int(n) if getattr(n, "is_number", False) else n for n in buffer.get_size()]
        return channels_last(buffer) if wants_channels_last(extents, buffer.get_dtype()) else buffer

    run = fallback_handler(operator.default, add_to_fallback_set=False)
    operands = [None if each is None else laid_out(each) for each in buffers]
    size = [*map(_expression_of, shape)]
    return run(operands, call, size, wants_channels_last(shape, buffers[0].get_dtype()))


def convolution(call: str, shape: torch.Size) -> Any:
    @_is_lowering
    def convolution(*buffers: Any) -> Any:
        return _run_convolution(torch.ops.tilewright.convolution, buffers, call, shape)

    return convolution


def convolution_with_moments(call: str, shape: torch.Size, kept: torch.Size) -> Any:
    """Yields the output, and then its variances and means, which have the shape `kept`."""

    def row(moments: Any, place: int) -> Any:
        values = lowerings[aten.select](moments, 0, place)
        # A copy, or two of the graph's outputs might share their memory.
        return lowerings[aten.clone](lowerings[aten.view](values, [*map(_expression_of, kept)]))

    @_is_lowering
    def convolution_with_moments(*buffers: Any) -> Any:
        operator = torch.ops.tilewright.convolution_with_moments
        output, moments = _run_convolution(operator, buffers, call, shape)
        return output, row(moments, 1), row(moments, 0)

    return convolution_with_moments


def _as_terms(buffer: Any, operand: Operand, rank: int) -> Any:
    """A view with the axes of the terms."""
    if operand.has_pixels:
        buffer = _with_channels_innermost(buffer, operand.axes)
    storage, layout = ir.as_storage_and_layout(ir.ExternKernel.realize_input(buffer))
    own = dict(zip(operand.axes, zip(layout.size, layout.stride, strict=True), strict=True))
    size, strides = zip(*[own.get(axis, (1, 0)) for axis in range(rank)], strict=True)
    view = ir.FixedLayout(layout.device, layout.dtype, [*size], [*strides], layout.offset)
    return ir.TensorBox(ir.ReinterpretView(data=storage, layout=view))


def sum_of(plan: Sums, results: Sequence[torch.Tensor], divisors: Sequence[Any]) -> Any:
    size = [*map(_expression_of, plan.size)]

    def finished(buffer: Any, fake: torch.Tensor, divisor: Any) -> Any:
        buffer = lowerings[aten.view](buffer, [*map(_expression_of, fake.shape)])
        if isinstance(divisor, torch.SymInt) or divisor != 1:
            buffer = lowerings[aten.div.Tensor](buffer, _expression_of(divisor))
        return to_dtype(buffer, fake.dtype)

    @_is_lowering
    def sum_of(*buffers: Any) -> Any:
        run = fallback_handler(torch.ops.tilewright.sum_terms.default, add_to_fallback_set=False)
        operands = [
            _as_terms(*each, len(size)) for each in zip(buffers, plan.operands, strict=True)
        ]
        return tuple(map(finished, run(operands, plan.call, size, len(results)), results, divisors))

    return sum_of


def _output_layouts(
    call: str, size: Sequence[Any], channels_last: bool, dtype: torch.dtype
) -> list[_call.Layout]:
    layouts = [(tuple(size), dense_strides(size, channels_last), dtype)]
    if "statistics=" in call:
        cells = (2, *size[:2]) if "statistics=instance" in call else (2, size[1])
        layouts.append((cells, dense_strides(cells, channels_last=False), torch.float32))
    return layouts


@functools.lru_cache(maxsize=4096)
def _prepared(
    call: str, size: tuple[int, ...], channels_last: bool, dtype: torch.dtype, allows_tf32: bool
) -> tuple[_native.Operator, list[_call.Layout]]:
    text = completed(call, size, allows_tf32)
    return _library.shared_operator(text), _output_layouts(call, size, channels_last, dtype)


def _convolve(tensors: list[Any], call: str, size: list[int], channels_last: bool) -> Any:
    dtype, tf32 = tensors[0].dtype, _state.allows_tf32()
    operator, layouts = _prepared(call, tuple(size), channels_last, dtype, tf32)
    return _call.call(operator, tensors, layouts)


def _pretend_to_convolve(
    tensors: list[Any], call: str, size: list[int], channels_last: bool
) -> Any:
    layouts = _output_layouts(call, size, channels_last, tensors[0].dtype)
    return [tensors[0].new_empty_strided(*layout, dtype=dtype) for *layout, dtype in layouts]


@functools.lru_cache(maxsize=4096)
def _layout_of_sums(size: tuple[int, ...]) -> _call.Layout:
    return size, dense_strides(size, channels_last=False), torch.float32


def _sum(tensors: list[Any], call: str, size: list[int], count: int) -> Any:
    return _call.call(
        _library.shared_operator(call), tensors, [_layout_of_sums(tuple(size))] * count
    )


def _pretend_to_sum(tensors: list[Any], call: str, size: list[int], count: int) -> Any:
    return [tensors[0].new_empty(size, dtype=torch.float32) for _ in range(count)]


_operators = torch.library.Library("tilewright", "FRAGMENT")


def _define(schema: str, run: Any, pretend: Any) -> None:
    name = _operators.define(schema)
    _operators.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tilewright::{name}", pretend, lib=_operators)


_CONVOLUTION = "(Tensor?[] tensors, str call, SymInt[] size, bool channels_last)"
_define(
    f"convolution{_CONVOLUTION} -> Tensor",
    lambda *arguments: _convolve(*arguments)[0],
    lambda *arguments: _pretend_to_convolve(*arguments)[0],
)
_define(f"convolution_with_moments{_CONVOLUTION} -> Tensor[]", _convolve, _pretend_to_convolve)
_define(
    "sum_terms(Tensor[] tensors, str call, SymInt[] size, int count) -> Tensor[]",
    _sum,
    _pretend_to_sum,
)
