"""Puts our operators in the place of ATen's, in a graph that Inductor is about to lower.

The nodes keep ATen's strides, to which Inductor goes back wherever they can be seen. In between,
the tensors are channels-last, and the kernels that it generates write them so.
"""

import math
import operator
from collections import Counter
from typing import Any, NamedTuple

import torch
from torch._inductor.fx_utils import get_node_storage
from torch.fx import Graph, Node

from .._verdicts import parts_of, tensors_of
from . import _convolutions, _lowering, _sums
from ._layouts import dense_strides, signature_of, wants_channels_last
from ._moments import decompose_moments
from ._nodes import replace, value_of

aten = torch.ops.aten


class Taken(NamedTuple):
    nodes: list[Node]  # those that our operators compute, which have left the graph
    problems: list[tuple[str, str]]  # as in a report
    refusals: dict[Node, str]


def rewrite(graph: Graph, target: str | None) -> Taken:
    convolutions, refusals = _convolutions.judge(graph, target)
    passes = [each for some in convolutions.values() for each in some]
    activations = {
        signature_of(fake)
        for node in convolutions
        if node.target is not _convolutions.POOL_GRADIENT
        for fake in _activations_of(node)
        if wants_channels_last(fake.shape, torch.float32)
    }
    # From the end, since a pass's operands are nodes as they were.
    for node in reversed(convolutions):
        _replace_convolution(node, convolutions[node])
    moments = decompose_moments(graph, activations)
    sums = list(_sums.judge(graph, activations, target))
    for each in reversed(sums):
        _replace_sums(each)
    graph.eliminate_dead_code()
    _keep_channels_last(graph, activations)
    calls: list[_convolutions.Pass | _sums.Sums] = [*passes, *sums]
    nodes = [*convolutions, *moments, *[node for each in calls for node in each.nodes]]
    return Taken([*dict.fromkeys(nodes)], [(each.line, each.layer) for each in calls], refusals)


def _activations_of(node: Node) -> list[torch.Tensor]:
    other: Any = node if node.target is aten.convolution.default else node.args[1]
    return [node.all_input_nodes[0].meta["val"], other.meta["val"]]


def _replace_convolution(node: Node, passes: list[_convolutions.Pass]) -> None:
    for call, operands, nodes, *_ in passes:
        replace(nodes[-1], _lowering.convolution(call, nodes[-1].meta["val"].shape), *operands)
        for each in reversed(nodes):
            node.graph.erase_node(each)
    if node.target is not aten.convolution_backward.default:
        return
    for part in parts_of(node):
        if tensors_of(part):  # the bias's gradient
            axes = [0, *range(2, node.all_input_nodes[0].meta["val"].dim())]
            replace(part, aten.sum.dim_IntList, node.args[0], axes)
        part.replace_all_uses_with(None)  # type: ignore[arg-type]
        node.graph.erase_node(part)
    node.graph.erase_node(node)


def _replace_sums(sums: _sums.Sums) -> None:
    last = sums.nodes[-1]
    graph, terms = last.graph, value_of(last.all_input_nodes[0])
    count = math.prod(terms.shape[axis] for axis in _sums.reduced_axes(last))
    fakes = tuple(map(value_of, sums.nodes))
    divisors = [count if each.target is aten.mean.dim else 1 for each in sums.nodes]
    with graph.inserting_before(last):
        lowering = _lowering.sum_of(sums, fakes, divisors)
        both = graph.call_function(lowering, tuple(each.node for each in sums.operands))
        both.meta.update(last.meta, val=fakes)
        for place, old in enumerate(sums.nodes):
            new = graph.call_function(operator.getitem, (both, place))
            new.meta.update(old.meta)
            old.replace_all_uses_with(new)


def _keep_channels_last(graph: Graph, activations: set[str]) -> None:
    """What is kept for the backward pass may have any layout, so it has the convolutions'."""
    output: Any = graph.output_node()
    results = list(output.args[0])
    visible = output.meta.get("user_visible_output_idxs", range(len(results)))
    aliases = Counter(get_node_storage(each) for each in results if isinstance(each, Node))
    for place, node in enumerate(results):
        if place in visible or not isinstance(node, Node) or node.op == "placeholder":
            continue
        fake: Any = node.meta.get("val")
        if not isinstance(fake, torch.Tensor) or signature_of(fake) not in activations:
            continue
        if aliases[get_node_storage(node)] == 1 and not fake._is_view():
            with graph.inserting_before(output):
                results[place] = kept = graph.call_function(_lowering.channels_last, (node,))
            with fake.fake_mode:  # type: ignore[attr-defined]
                strides = dense_strides(fake.shape, channels_last=True)
                kept.meta["val"] = fake.new_empty_strided(fake.shape, strides)
    output.args = (tuple(results),)
