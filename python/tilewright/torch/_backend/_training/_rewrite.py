"""Puts our operators in the place of ATen's, in a graph that Inductor is about to lower.

The nodes keep ATen's strides, to which Inductor goes back wherever they can be seen. In between,
the tensors are channels-last, and the kernels that it generates write them so.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import torch
from torch._inductor.fx_utils import get_node_storage
from torch.fx import Graph, Node

from .._verdicts import parts_of, tensors_of
from . import _convolutions, _lowering, _sums
from ._layouts import dense_strides, signature_of, wants_channels_last
from ._moments import decompose_moments, find_moments
from ._nodes import CAST, replace, replace_all, value_of

aten = torch.ops.aten


class Taken(NamedTuple):
    nodes: list[Node]  # those that our operators compute, which have left the graph
    problems: list[tuple[str, str]]  # as in a report
    refusals: dict[Node, str]


def rewrite(graph: Graph, target: str | None) -> Taken:
    convolutions, refusals = _convolutions.judge(graph, target)
    activations = {
        signature_of(fake)
        for node in convolutions
        if node.target is not _convolutions.POOL_GRADIENT
        for fake in _activations_of(node)
        if wants_channels_last(fake.shape, torch.float32)
    }
    moments = find_moments(graph, activations)
    for node, terms in moments.items():
        x = terms.all_input_nodes[0] if terms.target is CAST else terms  # from 16 bits to f32
        if x in convolutions:
            convolutions[x] = [_convolutions.with_moments(each, node) for each in convolutions[x]]
    # From the end, since a pass's operands are nodes as they were.
    for node in reversed(convolutions):
        _replace_convolution(node, convolutions[node])
    for node, x in find_moments(graph, activations).items():
        decompose_moments(node, x)
    sums = list(_sums.judge(graph, activations, target))
    for each in reversed(sums):
        _replace_sums(each)
    graph.eliminate_dead_code()
    _keep_channels_last(graph, activations)
    passes = [each for some in convolutions.values() for each in some]
    calls: list[_convolutions.Pass | _sums.Sums] = [*passes, *sums]
    nodes = [*convolutions, *moments, *[node for each in calls for node in each.nodes]]
    return Taken([*dict.fromkeys(nodes)], [(each.line, each.layer) for each in calls], refusals)


def _activations_of(node: Node) -> list[torch.Tensor]:
    other: Any = node if node.target is aten.convolution.default else node.args[1]
    return [node.all_input_nodes[0].meta["val"], other.meta["val"]]


def _replace_convolution(node: Node, passes: list[_convolutions.Pass]) -> None:
    for call, operands, nodes, _, _, moments in passes:
        shape = value_of(nodes[-1]).shape
        if moments:
            lowering = _lowering.convolution_with_moments(call, shape, value_of(moments)[0].shape)
            parts: list[Any] = parts_of(moments)
            places = {node: 0} | {part: 1 + part.args[1] for part in parts}
            replace_all(node, places, (value_of(node), *value_of(moments)), lowering, operands)
            nodes = [node, moments, *parts]
        else:
            replace(nodes[-1], _lowering.convolution(call, shape), *operands)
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
    terms = value_of(last.all_input_nodes[0])
    count = math.prod(terms.shape[axis] for axis in _sums.reduced_axes(last))
    fakes = tuple(map(value_of, sums.nodes))
    divisors = [count if each.target is aten.mean.dim else 1 for each in sums.nodes]
    places = {node: place for place, node in enumerate(sums.nodes)}
    lowering = _lowering.sum_of(sums, fakes, divisors)
    replace_all(last, places, fakes, lowering, [each.node for each in sums.operands])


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
