"""What a translation is written with: values, extents, and the call that it translates."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from ..._native import DTYPES

DTYPE_NAMES = {getattr(torch, theirs): ours for ours, theirs in DTYPES.items()}


class Unserved(Exception):
    """Says why a node has no translation."""


@dataclass(frozen=True)
class Size:
    """An integer that depends on a call's shapes, as the graph's text spells it."""

    text: str

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else _combine(self, "+", other)

    def __sub__(self, other: Any) -> Any:
        return self if other == 0 else _combine(self, "-", other)

    def __rsub__(self, other: Any) -> Any:
        return _combine(other, "-", self)

    def __mul__(self, other: Any) -> Any:
        return self if other == 1 else _combine(self, "*", other)

    def __floordiv__(self, other: Any) -> Any:
        return _combine(self, "/", other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _combine(other, "/", self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __neg__(self) -> Any:
        return 0 - self

    __radd__, __rmul__ = __add__, __mul__


def _combine(left: Any, sign: str, right: Any) -> Size:
    if not all(isinstance(each, (int, Size)) for each in (left, right)):
        raise Unserved("a free extent takes only integer arithmetic")
    return Size(f"({spell(left)}{sign}{spell(right)})")


@dataclass(frozen=True)
class Value:
    """A tensor of the graph. Those that ATen's nodes take and give have a fake tensor."""

    name: str
    fake: Any = None

    @property
    def shape(self) -> list[Any]:
        return [
            Size(f"%{self.name}[{axis}]") if is_free(extent) else int(extent)
            for axis, extent in enumerate(self.fake.shape)
        ]

    @property
    def rank(self) -> int:
        return len(self.fake.shape)


def is_free(number: Any) -> bool:
    return hasattr(number, "node") and bool(number.node.expr.free_symbols)


def spell(argument: Any) -> str:
    if isinstance(argument, (list, tuple)):
        return ",".join(map(spell, argument)) or "[]"
    if isinstance(argument, Value):
        return f"%{argument.name}"
    if isinstance(argument, Size):
        return argument.text
    if isinstance(argument, torch.dtype):
        return DTYPE_NAMES[argument]
    return str(argument).lower()


class Call(SimpleNamespace):
    """A node's arguments by their names in ATen's schema. The first is also `x`."""

    node: torch.fx.Node
    name: str  # of ATen's operator
    x: Any
    result: Any  # the fake one
    # Adds a line, and returns its value, or a tuple of `count`. Items that are None are left out.
    emit: Callable[..., Any]
    constant: Callable[[torch.Tensor], Value]

    @classmethod
    def of(cls, node: torch.fx.Node, arguments: Any, keywords: Any, **services: Any) -> "Call":
        overload: Any = node.target
        named = {each.name: each.default_value for each in overload._schema.arguments}
        named.update(zip(list(named), arguments, strict=False), **keywords)
        call, name = cls(), overload.overloadpacket.__name__
        first, result = next(iter(named.values())), node.meta.get("val")
        vars(call).update(named, node=node, name=name, x=first, result=result, **services)
        return call

    def get(self, name: str, absent: Any = None) -> Any:
        return vars(self).get(name, absent)


# Each returns the node's value, or a tuple of them with None for those that it does not compute.
Rule = Callable[[Call], Any]
RULES: dict[str, Rule] = {}


def translates(*names: str) -> Callable[[Rule], Rule]:
    """Registers a rule for all overloads of these operators."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def rule_for(overload: Any) -> Rule | None:
    namespace = getattr(overload, "namespace", None)
    if namespace == "aten":
        return RULES.get(overload.overloadpacket.__name__)
    return RULES["tilewright"] if namespace == "tilewright" else None


def is_translated(overload: Any) -> bool:
    """Whether the importer wants this operator whole, rather than decomposed."""
    return rule_for(overload) is not None
