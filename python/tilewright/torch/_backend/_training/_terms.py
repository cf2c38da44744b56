"""The elementwise work before a reduction, as an expression over tensors that are in memory."""

import re
import string
from typing import Any, NamedTuple

import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._import import RULES
from ..._import._rules import DTYPE_NAMES, Call, Unserved, Value, is_translated
from ._nodes import CAST, is_pointwise, is_stored

aten = torch.ops.aten

IS_INLINED = "tilewright_is_inlined"
"""A key of a node's `meta`: it is part of the expression, though it has no pixels."""

_RESHAPES = (
    *(aten.view.default, aten.reshape.default, aten.unsqueeze.default),
    *(aten.squeeze.dim, aten.squeeze.dims, aten.alias.default),
)

Axes = tuple[int | None, ...]
"""For each axis of a tensor, that of the terms; None where it is broadcast."""


class Operand(NamedTuple):
    node: Node
    axes: Axes

    @property
    def has_pixels(self) -> bool:
        return any(axis is not None and axis > 1 for axis in self.axes)


def _long_axes(node: Node) -> list[int]:
    shape = node.meta["val"].shape
    return [axis for axis, n in enumerate(shape) if not statically_known_true(n == 1)]


def _broadcast(node: Node, axes: Axes) -> Operand:
    rank, long = node.meta["val"].dim(), _long_axes(node)
    return Operand(node, tuple(axes[i - rank] if i in long else None for i in range(rank)))


def _same_values(operand: Operand) -> Operand | None:
    """The argument of a node that only moves, repeats or rounds its elements."""
    node, axes = operand
    if not node.all_input_nodes or not isinstance(
        node.all_input_nodes[0].meta["val"], torch.Tensor
    ):
        return None
    source = node.all_input_nodes[0]
    ours, theirs = node.meta["val"], source.meta["val"]
    if node.target is aten.permute.default:
        order = [axis % len(axes) for axis in node.args[1]]  # type: ignore[operator, union-attr]
        return Operand(source, tuple(axes[order.index(i)] for i in range(len(axes))))
    if node.target in _RESHAPES:
        extents = [
            [str(each.meta["val"].shape[i]) for i in _long_axes(each)] for each in (node, source)
        ]
        if extents[0] != extents[1]:
            return None
        places = dict(zip(_long_axes(source), _long_axes(node), strict=True))
        return Operand(
            source, tuple(axes[places[i]] if i in places else None for i in range(theirs.dim()))
        )
    # Inductor, too, rounds only what it stores.
    is_cast = node.target is CAST and all(
        each.dtype in DTYPE_NAMES and each.is_floating_point() for each in (ours, theirs)
    )
    is_copy = (is_cast or node.target is aten.clone.default) and not is_stored(node)
    return _broadcast(source, axes) if is_copy or node.target is aten.expand.default else None


def source_of(operand: Operand) -> Operand:
    while earlier := _same_values(operand):
        operand = earlier
    return operand


def whole(node: Node) -> Operand:
    return _broadcast(node, tuple(range(node.meta["val"].dim())))


def _sigmoid_argument(denominator: Any) -> Any:
    """The x of exp(-x) + 1, as which PyTorch decomposes SiLU."""
    for target, rest in ((aten.add.Tensor, (1,)), (aten.exp.default, ()), (aten.neg.default, ())):
        if not isinstance(denominator, Node) or denominator.target is not target:
            return None
        if denominator.args[1:] != rest or denominator.kwargs:
            return None
        denominator = denominator.args[0]
    return denominator


class Terms:
    """Raises Unserved if the values of a node would have to be stored just for it."""

    def __init__(self, nodes: list[Node]) -> None:
        self.operands: list[Operand] = []  # in the alphabetical order of their names
        self._definitions: list[str] = []
        self._names: dict[Operand, str] = {}
        results = [self._name_of(whole(each)) for each in nodes]
        self.expression = ";".join([*self._definitions, ",".join(results)])

    def _name_of(self, operand: Operand) -> str:
        operand = source_of(operand)
        if operand not in self._names:
            self._names[operand] = self._define(operand)
        return self._names[operand]

    def _define(self, operand: Operand) -> str:
        node, axes = operand
        if node.meta["val"].dtype not in DTYPE_NAMES:
            raise Unserved(f"a term is {node.meta['val'].dtype}")
        if node.target is aten.full.default and node.args[1] in (0, 1):
            return f"{DTYPE_NAMES[node.meta['val'].dtype]}({int(node.args[1])})"  # type: ignore[arg-type]
        # What has no pixels is small, and better computed once than for each of them.
        if is_stored(node) or not (operand.has_pixels or IS_INLINED in node.meta):
            if len(self.operands) == len(string.ascii_lowercase):
                raise Unserved("it reads too many tensors")
            self.operands.append(operand)
            return string.ascii_lowercase[len(self.operands) - 1]
        text = self._translate(node, axes)
        self._definitions.append(f"v{len(self._definitions)}:{text}")
        return f"v{len(self._definitions) - 1}"

    def _translate(self, node: Node, axes: Axes) -> str:
        def value_of(argument: Node) -> Any:
            if not isinstance(argument.meta["val"], torch.Tensor):
                raise Unserved("a term depends on a free extent")
            return Value(self._name_of(_broadcast(argument, axes)), argument.meta["val"])

        if node.target is CAST:
            source = value_of(node.all_input_nodes[0])
            return f"{DTYPE_NAMES[node.meta['val'].dtype]}({source.name})"
        # An exact division would take longer than the loads.
        if node.target in (aten.reciprocal.default, aten.div.Tensor, aten.div.Scalar):
            *dividend, divisor = node.args
            factor = None
            if isinstance(divisor, (int, float)) and 1e-30 < abs(divisor) < 1e30:
                factor = repr(1 / divisor)
            elif x := _sigmoid_argument(divisor):
                factor = f"sigmoid({value_of(x).name})"
            if factor and all(isinstance(each, Node) for each in dividend):
                return f"mul({value_of(dividend[0]).name},{factor})" if dividend else factor  # type: ignore[arg-type]
        if not is_pointwise(node) or not is_translated(node.target):
            raise Unserved(f"{node.target} is no part of an expression")
        call = Call.of(node, *map_arg((node.args, node.kwargs), value_of), emit=_as_text)
        return RULES[call.name](call)  # type: ignore[no-any-return]


def _as_text(operator: str, expression: str = "", dtype: Any = None, **operands: Any) -> str:
    """Stands in for the importer, to which a rule gives a line."""
    if operator != "elementwise":
        raise Unserved(f"{operator} is no part of an expression")
    return re.sub(r"\b[a-z]\b", lambda letter: operands[letter[0]].name, expression)
