"""ATen's convolution and its backward node as our three passes, with what their epilogues take."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import (
    has_free_unbacked_symbols,
    statically_known_true,
    sym_eq,
)
from torch.utils._pytree import tree_leaves

from ... import _native
from ..._spelling import SIZE_PARAMETERS, spell_call, spell_tensor
from .._call import DTYPES
from .._import import place_of
from .._shapes import example_of
from ._verdicts import parts_of, tensors_of

aten = torch.ops.aten

_VECTOR_BYTES = 16


class Pass(NamedTuple):
    call: str
    operands: list[Node | None]
    nodes: list[Node]  # those that it computes; the last has its result
    line: str  # of the traced example
    layer: str


def wants_channels_last(shape: Sequence[Any], dtype: torch.dtype) -> bool:
    """As a network chooses: where a pixel is whole vectors."""
    is_known = len(shape) > 2 and isinstance(shape[1], int)
    return is_known and shape[1] * dtype.itemsize % _VECTOR_BYTES == 0


def dense_strides(shape: Sequence[Any], channels_last: bool) -> tuple[Any, ...]:
    order = [0, *range(2, len(shape)), 1] if channels_last else [*range(len(shape))]
    spans = [torch.sym_max(shape[axis], 1) for axis in order]
    return tuple(math.prod(spans[order.index(axis) + 1 :]) for axis in range(len(shape)))


def with_size(call: str, size: Sequence[int]) -> str:
    name = call.split()[0]
    return spell_call(call, {SIZE_PARAMETERS[name]: size}) if name in SIZE_PARAMETERS else call


def _spell(fake: torch.Tensor) -> str:
    extents = [*map(example_of, fake.shape)]
    strides = dense_strides(extents, wants_channels_last(fake.shape, fake.dtype))
    return spell_tensor(fake.dtype, extents, strides)


def _plan(suffix: str, items: dict[str, Any], operands: list[Any], nodes: list[Node]) -> Pass:
    """Raises InvalidArgument if the operator refuses, or would give another result than ATen."""
    result = nodes[-1].meta["val"]
    call = spell_call(f"conv{result.dim() - 2}d{suffix}", items)
    shape = tuple(map(example_of, result.shape))
    operator = _native.Operator(with_size(call, shape))
    named = zip(operator.description.inputs, operands, strict=False)
    tensors = {name: _spell(each.meta["val"]) for name, each in named if each is not None}
    line = _native.ProblemLine(spell_call(operator.text, tensors))
    ((dtype, ours, _),) = line.outputs.values()
    if (DTYPES[dtype], ours) != (result.dtype, shape):
        raise _native.InvalidArgument(f"{operator.description.name} would give {dtype}{list(ours)}")
    return Pass(call, operands, nodes, str(line), place_of(nodes[0]))


def _only_user(node: Node, target: Any) -> Any:
    user = next(iter(node.users), None)
    return user if len(node.users) == 1 and user.target is target and not user.kwargs else None  # type: ignore[union-attr]


def _is_like(other: Any, node: Node) -> bool:
    ours, theirs = node.meta["val"], other.meta.get("val") if isinstance(other, Node) else None
    if not isinstance(theirs, torch.Tensor) or (theirs.dtype, theirs.dim()) != (
        ours.dtype,
        ours.dim(),
    ):
        return False
    return statically_known_true(sym_eq(theirs.shape, ours.shape))


def _kept_relu(where: Any, gradient: Node) -> Any:
    """The activation, if `where` is the gradient of a ReLU whose result is in memory."""
    if where is None or where.args[2] is not gradient or not _is_like(where, gradient):
        return None
    test, zero, _ = where.args
    if test.target is not aten.le.Scalar or zero.target is not aten.full.default:
        return None
    is_kept = test.args[0].op == "placeholder" and _is_like(test.args[0], gradient)
    return test.args[0] if is_kept and test.args[1] == zero.args[1] == 0 else None


def _input_gradient(suffix: str, items: dict[str, Any], operands: list[Node], part: Node) -> Pass:
    """It takes the sum with a skip connection's gradient, and then a ReLU's gradient.

    Inductor would read those operands twice, for a norm's sums and again for its gradient.
    """
    nodes, expression, residual = [part], "acc", None
    if add := _only_user(part, aten.add.Tensor):
        other = add.args[add.args[0] is part]
        # Of two convolutions, the later one adds.
        if _is_like(other, part) and other < part.args[0]:
            nodes, expression, residual = [part, add], "add(acc,residual)", other
    more = [None, residual]
    where = _only_user(nodes[-1], aten.where.self)
    if activation := _kept_relu(where, nodes[-1]):
        items = {**items, "epilogue": f"where(le(a,0),0.0,{expression})"}
        nodes, more = [*nodes, where], [*more, activation]
    return _plan(suffix, items, [*operands, *more], nodes)


def _passes_of(node: Node, target: str | None) -> list[Pass]:
    """A transposed convolution swaps the roles of the first two passes."""
    names = [each.name for each in node.target._schema.arguments]  # type: ignore[union-attr]
    given: Any = dict(zip(names, node.args, strict=False), **node.kwargs)
    items = {key: given[key] for key in ("stride", "padding", "dilation", "groups")}
    if any(isinstance(each, Node) for each in tree_leaves(items)):
        raise _native.InvalidArgument("its window depends on a free extent")
    items["target"] = target
    x, weight = given["input"], given["weight"]
    there, back = ("_backward_input", "") if given["transposed"] else ("", "_backward_input")
    if node.target is aten.convolution.default:
        return [_plan(there, items, [x, weight, given["bias"]], [node])]
    gradient, passes = given["grad_output"], []
    for part in filter(tensors_of, parts_of(node)):
        if part.args[1] == 0:
            passes.append(_input_gradient(back, items, [gradient, weight], part))
        elif part.args[1] == 1:
            pair = [x, gradient] if given["transposed"] else [gradient, x]
            passes.append(_plan("_backward_weight", items, pair, [part]))
    return passes


def judge(graph: Graph, target: str | None) -> tuple[dict[Node, list[Pass]], dict[Node, str]]:
    """The convolutions that we take, and why not the others."""
    on_gpu = any(each.is_cuda for node in graph.nodes for each in tensors_of(node))
    passes, refusals = {}, {}
    for node in graph.nodes:
        if node.target not in (aten.convolution.default, aten.convolution_backward.default):
            continue
        fakes = [fake for each in node.all_input_nodes for fake in tensors_of(each)]
        if fakes[0].device.type != ("cuda" if on_gpu else "cpu"):
            refusals[node] = f"it runs on {fakes[0].device}"
        elif has_free_unbacked_symbols(fakes):
            refusals[node] = "a size depends on data"
        else:
            try:
                passes[node] = _passes_of(node, target)
            except _native.InvalidArgument as error:
                refusals[node] = str(error)
    return passes, refusals
