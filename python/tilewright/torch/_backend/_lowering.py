"""Puts our passes in the place of ATen's convolutions, in a graph that Inductor is about to lower.

The nodes keep ATen's strides, to which Inductor goes back wherever they can be seen. In between,
the tensors are channels-last, and the kernels that it generates write them so.
"""

import functools
from collections import Counter
from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.fx_utils import get_node_storage
from torch._inductor.lowering import fallback_handler
from torch.fx import Graph, Node

from ... import _native
from ..._spelling import spell_call
from .. import _call, _library, _state
from ._passes import dense_strides, judge, wants_channels_last, with_size
from ._verdicts import parts_of, tensors_of

aten = torch.ops.aten


def replace_convolutions(graph: Graph, target: str | None) -> None:
    def replace(old: Node, function: Any, *arguments: Any) -> None:
        with graph.inserting_before(old):
            new = graph.call_function(function, arguments)
        new.meta.update(old.meta)
        old.replace_all_uses_with(new)

    activations = set()
    # From the end, since a pass's operands are nodes as they were.
    for node, passes in reversed(judge(graph, target)[0].items()):
        for call, operands, nodes, *_ in passes:
            fake = nodes[-1].meta["val"]
            replace(nodes[-1], _lowering(call, fake.shape), *operands)
            for each in reversed(nodes):
                graph.erase_node(each)
        if node.target is aten.convolution.default:
            activations |= {str(fake.shape), str(operands[0].meta["val"].shape)}  # type: ignore[union-attr]
            continue
        for part in parts_of(node):
            if tensors_of(part):  # the bias's gradient
                axes = [0, *range(2, node.all_input_nodes[0].meta["val"].dim())]
                replace(part, aten.sum.dim_IntList, node.args[0], axes)
            part.replace_all_uses_with(None)  # type: ignore[arg-type]
            graph.erase_node(part)
        graph.erase_node(node)
    _keep_channels_last(graph, activations)


def _keep_channels_last(graph: Graph, shapes: set[str]) -> None:
    """What is kept for the backward pass may have any layout, so it has the convolutions'."""
    output: Any = graph.output_node()
    results = list(output.args[0])
    visible = output.meta.get("user_visible_output_idxs", range(len(results)))
    aliases = Counter(get_node_storage(each) for each in results if isinstance(each, Node))
    for place, node in enumerate(results):
        if place in visible or not isinstance(node, Node) or node.op == "placeholder":
            continue
        fake: Any = node.meta.get("val")
        if not isinstance(fake, torch.Tensor) or str(fake.shape) not in shapes:
            continue
        is_alone = aliases[get_node_storage(node)] == 1 and not fake._is_view()
        if is_alone and wants_channels_last(fake.shape, torch.float32):
            with graph.inserting_before(output):
                results[place] = kept = graph.call_function(_channels_last, (node,))
            with fake.fake_mode:  # type: ignore[attr-defined]
                strides = dense_strides(fake.shape, channels_last=True)
                kept.meta["val"] = fake.new_empty_strided(fake.shape, strides)
    output.args = (tuple(results),)


def _is_lowering(function: Any) -> Any:
    """Inductor calls such a node's target on its own buffers."""
    function._inductor_lowering_function = True
    return function


@_is_lowering
def _channels_last(buffer: Any) -> Any:
    rank = len(buffer.get_size())
    return ir.ExternKernel.require_stride_order(buffer, [rank - 1, 0, *range(rank - 2, 0, -1)])


def _lowering(call: str, shape: torch.Size) -> Any:
    size = [n.node.expr if isinstance(n, torch.SymInt) else n for n in shape]

    def laid_out(buffer: Any) -> Any:
        extents = [int(n) if getattr(n, "is_number", False) else n for n in buffer.get_size()]
        return (
            _channels_last(buffer) if wants_channels_last(extents, buffer.get_dtype()) else buffer
        )

    @_is_lowering
    def convolution(*buffers: Any) -> Any:
        run = fallback_handler(torch.ops.tilewright.convolution.default, add_to_fallback_set=False)
        operands = [None if each is None else laid_out(each) for each in buffers]
        return run(operands, call, size, wants_channels_last(shape, buffers[0].get_dtype()))

    return convolution


@functools.lru_cache(maxsize=4096)
def _prepared(
    call: str, size: tuple[int, ...], channels_last: bool, dtype: torch.dtype, allows_tf32: bool
) -> tuple[_native.Operator, list[_call.Layout]]:
    text = spell_call(with_size(call, size), {"allow_tf32": allows_tf32})
    return _library.shared_operator(text), [(size, dense_strides(size, channels_last), dtype)]


def _run(tensors: list[Any], call: str, size: list[int], channels_last: bool) -> Any:
    dtype, tf32 = tensors[0].dtype, _state.allows_tf32()
    operator, layouts = _prepared(call, tuple(size), channels_last, dtype, tf32)
    return _call.call(operator, tensors, layouts)[0]


def _pretend(tensors: list[Any], call: str, size: list[int], channels_last: bool) -> Any:
    return tensors[0].new_empty_strided(size, dense_strides(size, channels_last))


_operators = torch.library.Library("tilewright", "FRAGMENT")
_operators.define(
    "convolution(Tensor?[] tensors, str call, SymInt[] size, bool channels_last) -> Tensor"
)
_operators.impl("convolution", _run, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright::convolution", _pretend, lib=_operators)
