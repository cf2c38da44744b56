"""Looking at a graph's nodes, and making new ones."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.fx import Node, map_arg

from ..._shapes import example_of
from .._verdicts import is_view

aten, prims = torch.ops.aten, torch.ops.prims

SUMS = (aten.sum.dim_IntList, aten.mean.dim)
CAST = prims.convert_element_type.default


def value_of(node: Node) -> Any:
    return node.meta["val"]


def elements_of(node: Node) -> int:
    return math.prod(map(example_of, value_of(node).shape))


def is_pointwise(node: Node) -> bool:
    return node.target is CAST or torch.Tag.pointwise in getattr(node.target, "tags", ())


def is_stored(node: Node) -> bool:
    """Whether its values are in memory even if no sum of ours reads them."""

    def stores(user: Node) -> bool:
        if is_view(user):
            return any(map(stores, user.users))
        return not is_pointwise(user) and user.target not in SUMS

    if is_view(node):
        return is_stored(node.all_input_nodes[0])
    return not is_pointwise(node) or any(map(stores, node.users))


def insert(before: Node, target: Any, *arguments: Any) -> Node:
    """A call of an ATen operator, which has the origin of `before`."""
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, arguments)
    fakes: Any = map_arg(arguments, value_of)
    with detect_fake_mode(fakes):  # type: ignore[union-attr]
        node.meta.update(before.meta, val=target(*fakes))
    node.meta.pop("tensor_meta", None)
    return node


def replace(old: Node, function: Any, *arguments: Any) -> Node:
    """With a call that gives the same value."""
    with old.graph.inserting_before(old):
        new = old.graph.call_function(function, arguments)
    new.meta.update(old.meta)
    old.replace_all_uses_with(new)
    return new


def replace_all(
    before: Node, places: dict[Node, int], fakes: Any, function: Any, arguments: Sequence[Any]
) -> None:
    """Replaces the nodes of `places` with those results of one call, whose values are `fakes`."""
    graph = before.graph
    with graph.inserting_before(before):
        results = graph.call_function(function, tuple(arguments))
        results.meta.update(before.meta, val=fakes)
        for old, place in places.items():
            new = graph.call_function(operator.getitem, (results, place))
            new.meta.update(old.meta)
            old.replace_all_uses_with(new)
