"""Registers each operator as torch.ops.tilewright.NAME(tensors..., parameters="stride=2")."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import torch

from .. import _native
from .._spelling import SIZE_PARAMETERS, spell_call
from . import _autograd, _call, _shapes, _state

_WITH_MORE_TENSORS = ("epilogue=", "expression=", "statistics=")  # than an operator's schema has

_library = torch.library.Library("tilewright", "DEF")
_caller: ContextVar[tuple[_native.Operator, int | None] | None] = ContextVar("caller", default=None)


@functools.lru_cache(maxsize=1024)
def shared_operator(call: str) -> _native.Operator:
    # Graphs and modules share these objects, and a freed weight's address can come back with other
    # values in it, so none of them may keep packed weights.
    text = _native.Operator(call).text
    return _native.Operator(text.replace(" constant_weight=true", ""))


@contextlib.contextmanager
def served_by(operator: _native.Operator, stream: int | None) -> Iterator[None]:
    """Takes an operator object's runtime and stream past the dispatcher, to the kernel."""
    token = _caller.set((operator, stream))
    try:
        yield
    finally:
        _caller.reset(token)


def dispatch(
    name: str,
    tensors: Sequence[Any],
    parameters: str,
    size: Sequence[Any] | None = None,
    follow_tf32: bool = False,
) -> Any:
    if any(key in parameters for key in _WITH_MORE_TENSORS):
        return tuple(torch.ops.tilewright.call(list(tensors), f"{name} {parameters}", size))
    named: dict[str, Any] = {"parameters": parameters}
    if size is not None:
        named["size"] = size
    if follow_tf32:
        named["follow_tf32"] = True
    return getattr(torch.ops.tilewright, name)(*tensors, **named)


def _schema(description: _native.OperatorDescription) -> str:
    arguments = [
        f"Tensor {name}" if place < description.required_inputs else f"Tensor? {name}=None"
        for place, name in enumerate(description.inputs)
    ]
    arguments += ["*", 'str parameters=""']
    if description.name in SIZE_PARAMETERS:  # apart from the text, since it may be symbolic
        arguments.append("SymInt[]? size=None")
    if any(parameter.name == "allow_tf32" for parameter in description.parameters):
        arguments.append("bool follow_tf32=False")  # PyTorch's setting at the time of each run
    results = "Tensor" if len(description.outputs) == 1 else "(Tensor, Tensor)"
    return f"{description.name}({', '.join(arguments)}) -> {results}"


def _one_or_tuple(outputs: Sequence[torch.Tensor]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _run(
    tensors: Sequence[Any], text: str, size: Any = None, follow_tf32: bool = False
) -> list[torch.Tensor]:
    name = text.split()[0]
    more = {} if size is None else {SIZE_PARAMETERS[name]: size}
    if follow_tf32:
        more["allow_tf32"] = _state.allows_tf32()
    operator, stream = shared_operator(spell_call(text, more)), None
    caller = _caller.get()
    if caller and shared_operator(caller[0].text).text == operator.text:
        operator, stream = caller
    if not all(each is None or each.layout == torch.strided for each in tensors):
        raise _native.InvalidArgument(f"{name}: a tensor is not strided; use to_dense()")
    return list(_call.call_with(operator, tensors, None, stream, None))


def _define(schema: str, run: Callable[..., Any], infer: Callable[..., Any]) -> None:
    name = schema.partition("(")[0]
    # An output's layout follows the input's, so the compiler must not change that.
    exact_strides = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
    _library.define(schema, tags=(exact_strides, torch.Tag.pt2_compliant_tag))
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tilewright::{name}", infer, lib=_library)
    _autograd.register(name)


def _register(description: _native.OperatorDescription) -> None:
    name = description.name

    def run(*tensors: Any, parameters: str = "", **more: Any) -> Any:
        return _one_or_tuple(_run(tensors, f"{name} {parameters}", **more))

    def infer(*tensors: Any, parameters: str = "", size: Any = None, **_: Any) -> Any:
        return _one_or_tuple(_shapes.empty_outputs(tensors, f"{name} {parameters}", size))

    _define(_schema(description), run, infer)


_define(
    "call(Tensor?[] tensors, str text, SymInt[]? size=None) -> Tensor[]",
    _run,
    _shapes.empty_outputs,
)
for _description in _native.list_operators():
    if _description.required_inputs:
        _register(_description)
