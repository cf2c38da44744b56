"""ATen's convolutions as our three passes, with their epilogues, and pooling gradients."""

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

from .... import _native
from ...._spelling import SIZE_PARAMETERS, spell_call, spell_tensor
from ... import _state
from ..._import import place_of
from ..._shapes import example_of
from .._verdicts import parts_of, tensors_of
from ._layouts import spell_example, wants_channels_last
from ._sums import reduced_axes

aten = torch.ops.aten

POOL_GRADIENT = aten.max_pool2d_with_indices_backward.default


class Pass(NamedTuple):
    call: str
    operands: list[Node | None]
    nodes: list[Node]  # those that it computes; the last has its result
    line: str  # of the traced example
    layer: str
    moments: Node | None = None  # a `var_mean` of its result, which it computes too


def completed(call: str, size: Sequence[int], allows_tf32: bool) -> str:
    """With the parameters that may change from one call to the next."""
    name = call.split()[0]
    items = {SIZE_PARAMETERS[name]: size} if name in SIZE_PARAMETERS else {}
    return spell_call(call, items | ({"allow_tf32": allows_tf32} if "conv" in name else {}))


def _spell(fake: torch.Tensor) -> str:
    if wants_channels_last(fake.shape, fake.dtype):
        return spell_example(fake.shape, fake.dtype, channels_last=True)
    return spell_tensor(fake.dtype, map(example_of, fake.shape), map(example_of, fake.stride()))


def _plan(name: str, items: dict[str, Any], operands: list[Any], nodes: list[Node]) -> Pass:
    """Raises InvalidArgument if the operator refuses, or would give another result than ATen."""
    result = nodes[-1].meta["val"]
    call = spell_call(name.format(result.dim() - 2), items)
    shape = tuple(map(example_of, result.shape))
    operator = _native.Operator(completed(call, shape, _state.allows_tf32()))
    named = zip(operator.description.inputs, operands, strict=False)
    tensors = {name: _spell(each.meta["val"]) for name, each in named if each is not None}
    channels_last = wants_channels_last(result.shape, result.dtype)
    tensors["output"] = spell_example(shape, result.dtype, channels_last)
    line = _native.ProblemLine(spell_call(operator.text, tensors))
    return Pass(call, operands, nodes, str(line), place_of(nodes[0]))


def with_moments(forward: Pass, moments: Node) -> Pass:
    """The pass also yields the statistics of a batch or instance norm, if it can."""
    statistics = {"statistics": "batch" if 0 in reduced_axes(moments) else "instance"}
    try:
        line = _native.ProblemLine(spell_call(forward.line, statistics))
    except _native.InvalidArgument:  # it has statistics already
        return forward
    call = spell_call(forward.call, statistics)
    return forward._replace(call=call, line=str(line), moments=moments)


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


def _input_gradient(name: str, items: dict[str, Any], operands: list[Node], part: Node) -> Pass:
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
    return _plan(name, items, [*operands, *more], nodes)


def _pool_gradient(node: Node, target: str | None) -> Pass:
    gradient, x, *window, indices = node.args
    items = dict(
        zip(("kernel_size", "stride", "padding", "dilation", "ceil_mode"), window, strict=True)
    )
    if x.meta["val"].dim() != 4 or any(isinstance(each, Node) for each in tree_leaves(window)):  # type: ignore[union-attr]
        raise _native.InvalidArgument("it has no batch, or its window depends on a free extent")
    if not items["stride"] or items["stride"] == items["kernel_size"]:
        raise _native.InvalidArgument("its windows do not overlap, so Inductor fuses it well")
    return _plan("max_pool2d_backward", items | {"target": target}, [gradient, indices], [node])


def _passes_of(node: Node, target: str | None) -> list[Pass]:
    """A transposed convolution swaps the roles of the first two passes."""
    if node.target is POOL_GRADIENT:
        return [_pool_gradient(node, target)]
    names = [each.name for each in node.target._schema.arguments]  # type: ignore[union-attr]
    given: Any = dict(zip(names, node.args, strict=False), **node.kwargs)
    items = {key: given[key] for key in ("stride", "padding", "dilation", "groups")}
    if any(isinstance(each, Node) for each in tree_leaves(items)):
        raise _native.InvalidArgument("its window depends on a free extent")
    items["target"] = target
    x, weight = given["input"], given["weight"]
    there, back = "conv{}d", "conv{}d_backward_input"
    if given["transposed"]:
        there, back = back, there
    if node.target is aten.convolution.default:
        return [_plan(there, items, [x, weight, given["bias"]], [node])]
    gradient, passes = given["grad_output"], []
    for part in filter(tensors_of, parts_of(node)):
        if part.args[1] == 0:
            passes.append(_input_gradient(back, items, [gradient, weight], part))
        elif part.args[1] == 1:
            pair = [x, gradient] if given["transposed"] else [gradient, x]
            passes.append(_plan("conv{}d_backward_weight", items, pair, [part]))
    return passes


def judge(graph: Graph, target: str | None) -> tuple[dict[Node, list[Pass]], dict[Node, str]]:
    """The convolutions that we take, and why not the others."""
    on_gpu = any(each.is_cuda for node in graph.nodes for each in tensors_of(node))
    passes, refusals = {}, {}
    for node in graph.nodes:
        if node.target not in (
            aten.convolution.default,
            aten.convolution_backward.default,
            POOL_GRADIENT,
        ):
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
