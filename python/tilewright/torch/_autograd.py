"""The operators under autograd: a result joins the graph, and asking for its derivative raises."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

_library = torch.library.Library("tilewright", "FRAGMENT")


def _refuse(gradient: torch.Tensor, size: Sequence[int], dtype: torch.dtype, name: str) -> Any:
    raise NotImplementedError(
        f"tilewright: {name} has no gradient; detach its inputs, or use PyTorch's operator"
    )


def _pretend(gradient: torch.Tensor, size: Sequence[int], dtype: torch.dtype, name: str) -> Any:
    return gradient.new_empty(size, dtype=dtype)


# torch.compile traces the backward pass along with the forward one. As an operator, the refusal
# waits until that pass is run.
_library.define(
    "_no_gradient(Tensor gradient, SymInt[] size, ScalarType dtype, str name) -> Tensor"
)
_library.impl("_no_gradient", _refuse, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright::_no_gradient", _pretend, lib=_library)


class NoGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, compute: Callable[[], Any], *tensors: Any) -> Any:
        ctx.operator_name = name
        ctx.inputs = [None if each is None else (each.shape, each.dtype) for each in tensors]
        return compute()

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        refuse = torch.ops.tilewright._no_gradient
        refusals = [
            refuse(gradients[0].detach(), *input, ctx.operator_name) if is_needed else None
            for input, is_needed in zip(ctx.inputs, ctx.needs_input_grad[2:], strict=True)
        ]
        return None, None, *refusals


def _has_tangent(tensor: Any) -> bool:
    return tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None


def register(name: str) -> None:
    """torch.library.register_autograd would drop forward-mode tangents without a word."""
    overload = getattr(torch.ops.tilewright, name).default

    def differentiate(keys: Any, *arguments: Any, **named: Any) -> Any:
        def compute() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                below = keys & torch._C._after_autograd_keyset
                result = overload.redispatch(below, *arguments, **named)
            return tuple(result) if isinstance(result, list) else result

        tensors, label = (
            (arguments[0], arguments[1].split()[0]) if name == "call" else (arguments, name)
        )
        if forward_ad._current_level >= 0 and any(map(_has_tangent, tensors)):
            result = compute()
            if isinstance(result, tuple) or result.is_floating_point():
                raise NotImplementedError(f"tilewright: {label} has no forward-mode derivative")
            return result
        if torch.is_grad_enabled() and any(
            each is not None and each.requires_grad for each in tensors
        ):
            return NoGradient.apply(label, compute, *tensors)  # type: ignore[no-untyped-call]
        return compute()

    _library.impl(name, differentiate, "Autograd", with_keyset=True)
