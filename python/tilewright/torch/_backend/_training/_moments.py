"""A norm's mean and variance: from the convolution before it, or else as two sums in one pass.

The sums are of the deviations from a pivot, so that a large mean costs no digits. The pivot is the
median of three elements, so that one outlier costs none either.
"""

import functools
from collections.abc import Container

import torch
from torch.fx import Graph, Node

from .._verdicts import parts_of
from . import _lowering
from ._nodes import CAST, insert, is_stored, replace, value_of
from ._sums import is_over_pixels, reduced_axes
from ._terms import IS_INLINED, source_of, whole

aten = torch.ops.aten


def _sample(before: Node, x: Node, axes: list[int], quarter: int) -> Node:
    for axis in axes:
        extent = value_of(x).shape[axis]
        # A free extent is at least 2.
        place = extent * quarter // 4 if isinstance(extent, int) else quarter - 2
        x = insert(before, aten.slice.Tensor, x, axis, place, place + 1 or None)
    return x


def decompose_moments(node: Node, x: Node) -> None:
    call, axes = functools.partial(insert, node), reduced_axes(node)
    a, b, c = [_sample(node, x, axes, quarter) for quarter in (1, 2, 3)]
    low, high = call(aten.minimum.default, a, b), call(aten.maximum.default, a, b)
    capped = call(aten.minimum.default, high, c)
    pivot = call(aten.maximum.default, low, capped)
    for each in (low, high, capped, pivot):
        each.meta[IS_INLINED] = True  # a launch would take longer
    deviation = call(aten.sub.Tensor, call(CAST, x, torch.float32), pivot)
    square = call(aten.mul.Tensor, deviation, deviation)
    shift, spread = [call(aten.mean.dim, each, axes, True) for each in (deviation, square)]
    variance = call(aten.sub.Tensor, spread, call(aten.mul.Tensor, shift, shift))
    results = call(aten.clamp_min.default, variance, 0.0), call(aten.add.Tensor, shift, pivot)
    for part in parts_of(node):
        replace(part, _lowering.stored, results[part.args[1]])  # type: ignore[index]
        node.graph.erase_node(part)
    node.graph.erase_node(node)


def find_moments(graph: Graph, activations: Container[str]) -> dict[Node, Node]:
    """The nodes that take moments of a stored tensor with one of these signatures, and of which."""
    found = {}
    for node in graph.find_nodes(op="call_function", target=aten.var_mean.correction):
        terms = whole(node.all_input_nodes[0])
        x = source_of(terms)
        if (
            node.kwargs == {"correction": 0, "keepdim": True}
            and value_of(terms.node).dtype == torch.float32
            and is_over_pixels(node, activations)
            and x.axes == terms.axes
            and is_stored(x.node)
        ):
            found[node] = x.node
    return found
