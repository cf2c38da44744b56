"""Sums over the pixels of a channels-last activation, as norms and biases need them.

Inductor takes two or three kernels for one.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from .... import _native
from ...._spelling import spell_call, spell_tensor
from ..._import import place_of
from ..._import._rules import Unserved
from ..._shapes import example_of
from .._verdicts import tensors_of
from ._layouts import dense_strides, signature_of, spell_example
from ._nodes import SUMS, elements_of, value_of
from ._terms import Operand, Terms, whole

# Below this a launch outweighs the reading, and Inductor needs none of its own.
_FEWEST_ELEMENTS = 1 << 19
_DTYPES = {torch.float16, torch.bfloat16, torch.float32}


class Sums(NamedTuple):
    call: str
    operands: list[Operand]
    nodes: list[Node]  # one or two sums or means
    size: list[Any]  # of each result, which is f32 and keeps all axes
    line: str  # of the traced example
    layer: str


def _input_of(node: Node) -> Any:
    return node.all_input_nodes[0].meta["val"]


def reduced_axes(node: Node) -> list[int]:
    dims: Any = node.args[1] if len(node.args) > 1 else None
    return sorted(axis % _input_of(node).dim() for axis in dims or ())


def is_over_pixels(node: Node, activations: Container[str]) -> bool:
    """Whether a reduction is of a large tensor that has one of the signatures `activations`."""
    terms, pixels = _input_of(node), [*range(2, _input_of(node).dim())]
    return (
        signature_of(terms) in activations
        and reduced_axes(node) in (pixels, [0, *pixels])
        and {each.dtype for each in (terms, *tensors_of(node))} <= _DTYPES
        and elements_of(node.all_input_nodes[0]) >= _FEWEST_ELEMENTS
    )


def _spell(operand: Operand, shape: torch.Size) -> str:
    """As it will lie: a slice has the strides of its activation."""
    extents = [example_of(n) if axis in operand.axes else 1 for axis, n in enumerate(shape)]
    base = operand.node
    while base.target is torch.ops.aten.slice.Tensor:
        base = base.all_input_nodes[0]
    fake = value_of(base)
    if base is operand.node or fake.dim() != len(shape):
        return spell_example(extents, fake.dtype, operand.has_pixels)
    strides = dense_strides([*map(example_of, fake.shape)], channels_last=True)
    return spell_tensor(fake.dtype, extents, strides)


def _plan(nodes: list[Node], target: str | None) -> Sums | None:
    first, shape = nodes[0], _input_of(nodes[0]).shape
    items: dict[str, Any] = {"dim": reduced_axes(first), "target": target}

    try:
        terms = Terms([each.all_input_nodes[0] for each in nodes])
        operator = _native.Operator(spell_call("sum_of", items | {"expression": terms.expression}))
        names = operator.description.inputs
        tensors = dict(zip(names, [_spell(each, shape) for each in terms.operands], strict=True))
        line = _native.ProblemLine(spell_call(operator.text, tensors))
    except (Unserved, _native.InvalidArgument):
        return None
    # Not for a broadcast alone, nor with a scalar from the host.
    axes = {None, *[axis for each in terms.operands for axis in each.axes]}
    devices = {each.node.meta["val"].device for each in terms.operands}
    if not axes.issuperset(whole(first.all_input_nodes[0]).axes) or len(devices) > 1:
        return None
    size = [1 if axis in items["dim"] else n for axis, n in enumerate(shape)]
    return Sums(operator.text, terms.operands, nodes, size, str(line), place_of(first))


def _with_partner(sums: Sums, later: Sums, target: str | None) -> Sums | None:
    """Two sums that read the same activation, where nothing needs the first before the second."""
    first, second = sums.nodes[0], later.nodes[0]
    shared = set(sums.operands) & set(later.operands)
    if (
        any(each.has_pixels for each in shared)
        and reduced_axes(first) == reduced_axes(second)
        and str(_input_of(first).shape) == str(_input_of(second).shape)
        and all(user > second for user in first.users)
    ):
        return _plan([first, second], target)
    return None


def judge(graph: Graph, activations: Container[str], target: str | None) -> Iterator[Sums]:
    nodes = [n for n in graph.nodes if n.target in SUMS and is_over_pixels(n, activations)]
    waiting = None
    for sums in filter(None, [_plan([each], target) for each in nodes]):
        if waiting and (pair := _with_partner(waiting, sums, target)):
            yield pair
            waiting = None
            continue
        if waiting:
            yield waiting
        waiting = sums
    if waiting:
        yield waiting
