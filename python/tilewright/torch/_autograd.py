"""The operators under autograd: a result joins the graph, with its derivative or with a refusal."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _gradients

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


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        call: _gradients.Call,
        derivative: _gradients.Derivative,
        compute: Callable[[], Any],
        *inputs: torch.Tensor,
    ) -> Any:
        result = compute()
        results = result if isinstance(result, tuple) else (result,)
        tensors = dict(zip(call.shapes, inputs, strict=True))
        ctx.devices = {name: each.device for name, each in tensors.items()}
        keeps = list(tensors) if derivative.keeps is None else derivative.keeps
        tensors.update(zip(call.outputs, results, strict=False))
        ctx.kept = [name for name in keeps if name in tensors]
        ctx.save_for_backward(*[tensors[name] for name in ctx.kept])
        ctx.set_materialize_grads(False)
        shapes = {name: each.shape for name, each in tensors.items()}
        ctx.call, ctx.derivative = dataclasses.replace(call, shapes=shapes), derivative
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> Any:
        found: dict[str, torch.Tensor] = {}
        if devices := [each.device for each in gradients if each is not None]:
            # A call may have had host tensors among those of its device.
            kept = {
                name: each.to(devices[0])
                for name, each in zip(ctx.kept, ctx.saved_tensors, strict=True)
            }
            call = dataclasses.replace(ctx.call, tensors=kept)
            for name, each in ctx.derivative.backward(call, *gradients).items():
                if each is not None and name in call.needed:
                    found[name] = each.to(ctx.devices[name])
        return None, None, None, *[found.get(name) for name in ctx.devices]


def _record(
    text: str, tensors: Sequence[Any], size: Any, follow_tf32: bool, compute: Callable[[], Any]
) -> Any:
    name = text.split()[0]
    names, outputs, arguments = _gradients.signature_of(text, size and len(size))
    inputs = {key: each for key, each in zip(names, tensors, strict=False) if each is not None}
    shapes = {key: each.shape for key, each in inputs.items()}
    needed = [key for key, each in inputs.items() if each.requires_grad]
    call = _gradients.Call(name, arguments, follow_tf32, tensors[0].dtype, outputs, shapes, needed)
    if derivative := _gradients.derivative_of(call):
        return _Differentiated.apply(call, derivative, compute, *inputs.values())  # type: ignore[no-untyped-call]
    return NoGradient.apply(name, compute, *tensors)  # type: ignore[no-untyped-call]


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

        if name == "call":
            tensors, text, size = (*arguments, named.get("size"))[:3]
        else:
            tensors, size = arguments, named.get("size")
            text = f"{name} {named.get('parameters', '')}"
        if forward_ad._current_level >= 0 and any(map(_has_tangent, tensors)):
            result = compute()
            if isinstance(result, tuple) or result.is_floating_point():
                label = text.split()[0]
                raise NotImplementedError(f"tilewright: {label} has no forward-mode derivative")
            return result
        if torch.is_grad_enabled() and any(
            each is not None and each.requires_grad for each in tensors
        ):
            return _record(text, tensors, size, named.get("follow_tf32", False), compute)
        return compute()

    _library.impl(name, differentiate, "Autograd", with_keyset=True)
