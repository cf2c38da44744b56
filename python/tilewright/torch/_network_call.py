"""A network's call on PyTorch's tensors. It is not in torch.ops, so nothing can trace it."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _native
from . import _call, _state
from ._autograd import NoGradient


def call(
    network: _native.Network,
    inputs: Sequence[Any],
    outputs: Sequence[Any] | None,
    stream: int | None,
) -> Sequence[Any]:
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(call)(network, inputs, outputs, stream)  # type: ignore[no-any-return]
    if _state.is_observed():
        raise _native.InvalidArgument(
            "a network cannot run under a PyTorch transform, tracer or mode"
        )
    if not torch.is_grad_enabled() or not any(
        getattr(each, "requires_grad", False) for each in (*inputs, *(outputs or ()))
    ):
        return _call.call_with(network, inputs, outputs, stream, None)
    if outputs is not None:
        raise _native.InvalidArgument(
            "out= does not support automatic differentiation; use no_grad"
        )

    def compute() -> tuple[Any, ...]:
        return tuple(_call.call_with(network, inputs, None, stream, None))

    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    return NoGradient.apply("a network", compute, *tensors)  # type: ignore[no-any-return,no-untyped-call]
