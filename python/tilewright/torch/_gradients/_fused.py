"""Activations, epilogues and `elementwise`. What they were applied to is computed again."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._spelling import SIZE_PARAMETERS
from .._call import DTYPES
from . import _expression
from ._call import Call, Derivative, Gradients, Tensors

_FUSED = ("activation", "epilogue", "constant_weight")
_ADDENDS = ("bias", "residual")


def _unfused(call: Call, tensors: Tensors, **changed: Any) -> Any:
    schema = getattr(torch.ops.tilewright, call.name).default._schema
    inputs = [tensors.get(each.name) for each in schema.arguments if not each.kwarg_only]
    parameters = {key: each for key, each in call.arguments.items() if key not in _FUSED}
    shape = call.shapes["output"] if call.name in SIZE_PARAMETERS else None
    return call.run(call.name, *inputs, shape=shape, **parameters | changed)


def _activation(call: Call, gradient: Tensor) -> Gradients:
    activate = _expression.operation(call.arguments["activation"])
    return call.recompute(lambda tensors: activate(_unfused(call, tensors)), gradient)


def _epilogue(call: Call, *gradients: Tensor | None) -> Gradients:
    def forward(tensors: Tensors) -> Sequence[Tensor]:
        # The accumulator is never rounded. TF32 holds every f16 and bf16, and so loses nothing.
        addends = _ADDENDS if "activation" in call.arguments else ()
        own = {name: each.float() for name, each in tensors.items() if name not in addends}
        is_narrow = call.dtype != torch.float32
        changed = {"allow_tf32": "true"} if is_narrow and "allow_tf32" in call.arguments else {}
        if cast := DTYPES.get(call.arguments.get("dtype", "")):
            own["input"], changed["dtype"] = tensors["input"].to(cast).float(), "none"
        operands = {**tensors, "acc": _unfused(call, own, **changed)}
        if addends and "bias" in tensors and call.name not in ("matmul", "linear"):
            filter_rank = len(call.shapes["weight" if "conv" in call.name else "input"])
            operands["bias"] = tensors["bias"].view(-1, *[1] * (filter_rank - 2))
        return _expression.evaluate(call.arguments["epilogue"], operands)

    return call.recompute(forward, *gradients)


def around(plain: Derivative, call: Call) -> Derivative:
    """`plain` knows the operator without an activation or an epilogue."""
    if call.arguments.get("epilogue", "none") != "none":
        return Derivative(_epilogue, keeps=None)
    activation = call.arguments.get("activation", "none")
    if activation == "none":
        return plain
    if activation != "relu" or plain.keeps is None:
        return Derivative(_activation, keeps=None)

    def masked(call: Call, gradient: Tensor) -> Gradients:
        output = call.tensors["output"]
        return plain.backward(call, torch.ops.aten.threshold_backward(gradient, output, 0))

    return Derivative(masked, keeps=(*plain.keeps, "output"))


def _elementwise(call: Call, *gradients: Tensor | None) -> Gradients:
    text = call.arguments["expression"]
    return call.recompute(lambda tensors: _expression.evaluate(text, tensors), *gradients)


def _sum_of(call: Call, *gradients: Tensor | None) -> Gradients:
    shape = torch.broadcast_shapes(*[each.shape for each in call.tensors.values()])
    return _elementwise(call, *[None if each is None else each.expand(shape) for each in gradients])


ELEMENTWISE = Derivative(_elementwise, keeps=None)
SUM_OF = Derivative(_sum_of, keeps=None)
