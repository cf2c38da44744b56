"""One kernel for many small tensors, where Inductor would launch one for each.

A step casts each weight and its gradient, and updates three buffers for each batch norm. None of
that has a neighbour to fuse with, and together it is hundreds of launches.
"""

import operator
from collections import Counter
from typing import Any

import torch
from torch._inductor.fx_utils import get_node_storage
from torch.fx import Graph, Node

from .._verdicts import is_view
from ._nodes import CAST, elements_of, insert, is_pointwise, is_stored, value_of

aten = torch.ops.aten

# Beyond this a launch is a small part of the time.
_MOST_ELEMENTS = 1 << 22


def _is_small(node: Any) -> bool:
    if not isinstance(node, Node) or not isinstance(node.meta.get("val"), torch.Tensor):
        return False
    fake = value_of(node)
    is_fixed = all(isinstance(extent, int) for extent in fake.shape)
    return is_fixed and not fake.is_complex() and 0 < elements_of(node) <= _MOST_ELEMENTS


def _together(before: Node, nodes: list[Node]) -> list[Node]:
    """Inductor fuses what computes the arguments of a `_foreach_` operator into its kernel."""
    copies = insert(before, aten._foreach_copy.default, nodes, nodes)
    return [insert(before, operator.getitem, copies, place) for place in range(len(nodes))]


def _batch_casts(graph: Graph) -> None:
    casts = [
        node
        for node in graph.find_nodes(op="call_function", target=CAST)
        if node.all_input_nodes[0].op == "placeholder" and _is_small(node) and is_stored(node)
    ]
    if len(casts) < 2:
        return
    first = next(each for each in graph.nodes if each.op != "placeholder")
    early = [insert(first, CAST, *each.args) for each in casts]
    for old, new in zip(casts, _together(first, early), strict=True):
        old.replace_all_uses_with(new)
        graph.erase_node(old)


def _is_update(copy: Node) -> bool:
    """Whether nothing but its own new value reads the input, so that any order will do."""
    arguments: Any = copy.args
    node, value = arguments[:2]
    if copy.users or not (_is_small(node) and _is_small(value)) or node.op != "placeholder":
        return False
    while len(users := [each for each in node.users if each is not copy]) == 1:
        (node,) = users
        if not is_pointwise(node) or value_of(node).shape != value_of(value).shape:
            return False
    return node is value and not users and value_of(value).dtype == value_of(copy).dtype


def _batch_updates(graph: Graph) -> None:
    copies = [*filter(_is_update, graph.find_nodes(op="call_function", target=aten.copy_.default))]
    if len(copies) < 2:
        return
    inputs, values = [[each.args[place] for each in copies] for place in (0, 1)]
    insert(graph.output_node(), aten._foreach_copy_.default, inputs, values)
    for each in copies:
        graph.erase_node(each)


def _is_only_returned(node: Node) -> bool:
    if len(node.users) > 1:
        return False
    return _is_only_returned(node.all_input_nodes[0]) if is_view(node) else is_pointwise(node)


def _batch_results(graph: Graph) -> None:
    output: Any = graph.output_node()
    aliases = Counter(get_node_storage(each) for each in output.args[0] if isinstance(each, Node))
    results = [
        node
        for node in filter(_is_small, output.args[0])
        if _is_only_returned(node) and aliases[get_node_storage(node)] == 1
    ]
    if len(results) < 2:
        return
    for old, new in zip(results, _together(output, results), strict=True):
        output.replace_input_with(old, new)


def batch_small_kernels(graph: Graph) -> None:
    _batch_casts(graph)
    _batch_updates(graph)
    _batch_results(graph)
