"""Puts our three passes of a convolution in the place of ATen's, in a graph of Inductor's."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._inductor import ir
from torch._inductor.fx_utils import get_node_storage
from torch._inductor.lowering import fallback_handler
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

from ... import _native
from ..._spelling import SIZE_PARAMETERS, spell_call, spell_tensor
from .. import _call, _library, _state
from .._import import place_of
from .._shapes import example_of
from ._verdicts import parts_of, tensors_of

aten = torch.ops.aten

_VECTOR_BYTES = 16


class Pass(NamedTuple):
    call: str
    operands: list[Node]
    line: str  # of the traced example
    layer: str


def _wants_channels_last(shape: Sequence[Any], dtype: torch.dtype) -> bool:
    """As a network chooses: where a pixel is whole vectors."""
    return isinstance(shape[1], int) and shape[1] * dtype.itemsize % _VECTOR_BYTES == 0


def _strides(shape: Sequence[Any], channels_last: bool) -> tuple[Any, ...]:
    order = [0, *range(2, len(shape)), 1] if channels_last else [*range(len(shape))]
    spans = [torch.sym_max(shape[axis], 1) for axis in order]
    return tuple(math.prod(spans[order.index(axis) + 1 :]) for axis in range(len(shape)))


def _sized(call: str, size: Sequence[int]) -> str:
    name = call.split()[0]
    return spell_call(call, {SIZE_PARAMETERS[name]: size}) if name in SIZE_PARAMETERS else call


def _plan(node: Node, suffix: str, operands: list[Any], result: Any, items: Any) -> Pass:
    """Raises InvalidArgument if the operator refuses, or would give another result than ATen."""
    operands = [each for each in operands if each is not None]
    call = spell_call(f"conv{result.dim() - 2}d{suffix}", items)
    shape = tuple(map(example_of, result.shape))
    operator = _native.Operator(_sized(call, shape))

    def spelled(fake: torch.Tensor) -> str:
        extents = [*map(example_of, fake.shape)]
        is_last = fake.dim() > 2 and _wants_channels_last(fake.shape, fake.dtype)
        return spell_tensor(fake.dtype, extents, _strides(extents, is_last))

    tensors = zip(operator.description.inputs, operands, strict=False)
    line = _native.ProblemLine(
        spell_call(operator.text, {name: spelled(each.meta["val"]) for name, each in tensors})
    )
    ((dtype, ours, _),) = line.outputs.values()
    if (_call.DTYPES[dtype], ours) != (result.dtype, shape):
        raise _native.InvalidArgument(f"{operator.description.name} would give {dtype}{list(ours)}")
    return Pass(call, operands, str(line), place_of(node))


def _passes_of(node: Node, target: str | None) -> dict[int, Pass]:
    """By the place of the result that each computes. A transposed convolution swaps their roles."""
    given: Any = dict(zip([each.name for each in node.target._schema.arguments], node.args))  # type: ignore[union-attr] # noqa: B905
    given |= node.kwargs
    items = {key: given[key] for key in ("stride", "padding", "dilation", "groups")}
    if any(isinstance(each, Node) for each in torch.utils._pytree.tree_leaves(items)):
        raise _native.InvalidArgument("its window depends on a free extent")
    items["target"] = target
    x, weight, results = given["input"], given["weight"], node.meta["val"]
    there, back = ("_backward_input", "") if given["transposed"] else ("", "_backward_input")
    if node.target is aten.convolution.default:
        return {0: _plan(node, there, [x, weight, given["bias"]], results, items)}
    gradient, passes = given["grad_output"], {}
    if given["output_mask"][0]:
        passes[0] = _plan(node, back, [gradient, weight], x.meta["val"], items)
    if given["output_mask"][1]:
        pair = [x, gradient] if given["transposed"] else [gradient, x]
        passes[1] = _plan(node, "_backward_weight", pair, weight.meta["val"], items)
    return passes


def judge(graph: Graph, target: str | None) -> tuple[dict[Node, dict[int, Pass]], dict[Node, str]]:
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


def replace(graph: Graph, target: str | None) -> None:
    """The nodes keep ATen's strides, to which Inductor goes back wherever they can be seen."""
    activations = set()
    for node, passes in judge(graph, target)[0].items():
        is_forward = node.target is aten.convolution.default
        for old in [node] if is_forward else parts_of(node):
            place, fake = 0 if is_forward else old.args[1], old.meta.get("val")
            with graph.inserting_before(old):
                if place in passes:
                    call, operands, *_ = passes[place]  # type: ignore[index]
                    size = [n.node.expr if isinstance(n, torch.SymInt) else n for n in fake.shape]  # type: ignore[union-attr]
                    new = graph.call_function(_lowering(call, size), tuple(operands))
                elif place == 2 and node.args[-1][2]:  # type: ignore[index]
                    axes = [0, *range(2, node.all_input_nodes[0].meta["val"].dim())]
                    new = graph.call_function(aten.sum.dim_IntList, (node.args[0], axes))
                else:
                    new = None
            if new:
                new.meta.update(old.meta)
            old.replace_all_uses_with(new)  # type: ignore[arg-type]
            graph.erase_node(old)
        if is_forward:
            activations |= {str(each.meta["val"].shape) for each in (new, passes[0].operands[0])}  # type: ignore[union-attr]
        else:
            graph.erase_node(node)
    _save_channels_last(graph, activations)


def _save_channels_last(graph: Graph, shapes: set[str]) -> None:
    """What is kept for the backward pass may have any layout, so it keeps the convolutions'."""
    output = graph.output_node()
    visible = output.meta.get("user_visible_output_idxs")
    if visible is None:
        return
    results = list(output.args[0])  # type: ignore[arg-type]
    fakes = [each.meta.get("val") if isinstance(each, Node) else None for each in results]
    aliases = Counter(get_node_storage(each) for each in results if isinstance(each, Node))
    for place, (node, fake) in enumerate(zip(results, fakes, strict=True)):
        if not isinstance(fake, torch.Tensor) or str(fake.shape) not in shapes:
            continue
        if place in visible or node.op == "placeholder" or fake._is_view():
            continue
        if aliases[get_node_storage(node)] == 1 and _wants_channels_last(fake.shape, torch.float32):
            with graph.inserting_before(output):
                results[place] = saved = graph.call_function(_channels_last, (node,))
            with fake.fake_mode:  # type: ignore[attr-defined]
                saved.meta["val"] = fake.new_empty_strided(fake.shape, _strides(fake.shape, True))
    output.args = (tuple(results),)


def _channels_last(tensor: Any) -> Any:
    rank = len(tensor.get_size())
    return ir.ExternKernel.require_stride_order(tensor, [rank - 1, 0, *range(rank - 2, 0, -1)])


def _lowering(call: str, size: list[Any]) -> Any:
    def convolution(*operands: Any) -> Any:
        def wants(shape: Sequence[Any], dtype: torch.dtype) -> bool:
            known = [int(n) if getattr(n, "is_number", False) else n for n in shape]
            return len(shape) > 2 and _wants_channels_last(known, dtype)

        laid_out = [
            _channels_last(each) if wants(each.get_size(), each.get_dtype()) else each
            for each in operands
        ]
        run = fallback_handler(torch.ops.tilewright.convolution.default, add_to_fallback_set=False)
        return run(laid_out, call, size, wants(size, operands[0].get_dtype()))

    convolution._inductor_lowering_function = True  # type: ignore[attr-defined]
    return convolution


_channels_last._inductor_lowering_function = True  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=4096)
def _prepared(
    call: str, size: tuple[int, ...], channels_last: bool, dtype: torch.dtype, allows_tf32: bool
) -> tuple[_native.Operator, list[_call.Layout]]:
    text = spell_call(_sized(call, size), {"allow_tf32": allows_tf32})
    return _library.shared_operator(text), [(size, _strides(size, channels_last), dtype)]


def _run(tensors: list[torch.Tensor], call: str, size: list[int], channels_last: bool) -> Any:
    dtype, tf32 = tensors[0].dtype, _state.allows_tf32()
    operator, layouts = _prepared(call, tuple(size), channels_last, dtype, tf32)
    return _call.call(operator, tensors, layouts)[0]


def _pretend(tensors: list[torch.Tensor], call: str, size: list[int], channels_last: bool) -> Any:
    return tensors[0].new_empty_strided(size, _strides(size, channels_last))


_operators = torch.library.Library("tilewright", "FRAGMENT")
_operators.define(
    "convolution(Tensor[] tensors, str call, SymInt[] size, bool channels_last) -> Tensor"
)
_operators.impl("convolution", _run, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright::convolution", _pretend, lib=_operators)
