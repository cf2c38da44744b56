"""Registers each operator as torch.ops.tilewright.NAME(tensors..., parameters="stride=2")."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from . import _native, _torch_call
from ._spelling import spell_call, spell_tensor

_library = torch.library.Library("tilewright", "DEF")


@functools.lru_cache(maxsize=1024)
def shared_operator(call: str) -> _native.Operator:
    # Graphs and modules share these objects, and a freed weight's address can come back with other
    # values in it, so none of them may keep packed weights.
    text = _native.Operator(call).text
    return _native.Operator(text.replace(" constant_weight=true", ""))


def describe(tensor: torch.Tensor) -> str:
    return spell_tensor(tensor.dtype, tensor.shape, tensor.stride())


def eager_call(name: str, parameters: str, tensors: Sequence[Any]) -> Any:
    operator = shared_operator(f"{name} {parameters}")
    return _one_or_tuple(_torch_call.call(operator, tensors, None, None, None))


def traced_call(name: str, parameters: str, tensors: Sequence[Any]) -> Any:
    return getattr(torch.ops.tilewright, name)(*tensors, parameters=parameters)


def _schema(description: _native.OperatorDescription) -> str:
    tensors = [
        f"Tensor {name}" if place < description.required_inputs else f"Tensor? {name}=None"
        for place, name in enumerate(description.inputs)
    ]
    results = "Tensor" if len(description.outputs) == 1 else "(Tensor, Tensor)"
    return f'{description.name}({", ".join(tensors)}, *, str parameters="") -> {results}'


def _one_or_tuple(outputs: Sequence[torch.Tensor]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _register(description: _native.OperatorDescription) -> None:
    name = description.name

    def run(*tensors: Any, parameters: str = "") -> Any:
        return eager_call(name, parameters, tensors)

    def infer(*tensors: Any, parameters: str = "") -> Any:
        given = zip(description.inputs, tensors, strict=False)
        specs = {key: describe(tensor) for key, tensor in given if tensor is not None}
        line = _native.ProblemLine(f"{spell_call(name, specs)} {parameters}")
        return _one_or_tuple(
            [
                tensors[0].new_empty_strided(shape, strides, dtype=_torch_call.DTYPES[dtype])
                for dtype, shape, strides in line.outputs.values()
            ]
        )

    # An output's layout follows the input's, so the compiler must not change that.
    exact_strides = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
    _library.define(_schema(description), tags=(exact_strides, torch.Tag.pt2_compliant_tag))
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tilewright::{name}", infer, lib=_library)


for _description in _native.list_operators():
    _register(_description)
