"""Changing the class of a model's modules, and changing it back."""

from collections.abc import Callable
from types import FunctionType
from typing import TypeVar, cast

import torch
from torch import nn
from torch._jit_internal import is_scripting

from ._library import shared_operator
from ._modules import TRANSLATIONS, Translation, serve

Model = TypeVar("Model", bound=nn.Module)


class _Accelerated(nn.Module):
    """Goes before a module's own class, whose `forward` takes the calls that this cannot serve.

    torch.jit.script compiles only the last line of `forward`, and infers what it returns.
    """

    _translation: Translation
    _original_forward: Callable[..., torch.Tensor]
    tilewright_target = None

    def forward(self, input: torch.Tensor):  # type: ignore[no-untyped-def]
        if not is_scripting():
            result = serve(self, self._translation, input)
            return super().forward(input) if result is None else result
        return self._original_forward(input)


class _AcceleratedTransposed(_Accelerated):
    def forward(self, input: torch.Tensor, output_size: list[int] | None = None) -> torch.Tensor:
        if not is_scripting():
            result = serve(self, self._translation, input) if output_size is None else None
            if result is None:
                result = super(_Accelerated, self).forward(input, output_size)
            return cast(torch.Tensor, result)
        return self._original_forward(input, output_size)


def _accelerated_class(original: type[nn.Module]) -> type[nn.Module]:
    base = _AcceleratedTransposed if "Transpose" in original.__name__ else _Accelerated
    # TorchScript knows a method by its function's name, so this one needs a copy with another.
    forward = original.forward
    renamed = FunctionType(forward.__code__, forward.__globals__, "_original_forward")
    renamed.__annotations__, renamed.__defaults__ = forward.__annotations__, forward.__defaults__
    members = {
        "__module__": "tilewright.torch",
        "_translation": TRANSLATIONS[original],
        "_original_forward": renamed,
    }
    return type(f"Tilewright{original.__name__}", (base, original), members)


ACCELERATED = {original: _accelerated_class(original) for original in TRANSLATIONS}
_ORIGINALS: dict[type, type] = {
    accelerated: original for original, accelerated in ACCELERATED.items()
}


def accelerate(model: Model, *, target: str | None = None) -> Model:
    """Makes a model's convolution, pooling and softmax modules run on Tilewright, and returns it.

    The modules change class in place, so they keep their parameters, hooks and state_dict names.
    Each call follows their attributes and PyTorch's TF32 setting as they are then. A call that
    needs gradients, autocast or another dtype, or is under a transform, still goes to PyTorch.
    """
    if target is not None:  # an unknown one must not pass for a call that cannot be served
        shared_operator(f"sum target={target}")
    for module in model.modules():
        if type(module) in ACCELERATED:
            module.__class__ = ACCELERATED[type(module)]
        if isinstance(module, _Accelerated):
            module.__dict__["tilewright_target"] = target
    return model


def restore(model: Model) -> Model:
    """Undoes `accelerate`, and returns the model."""
    for module in model.modules():
        if not isinstance(module, _Accelerated):
            continue
        module.__dict__.pop("tilewright_target", None)
        current = type(module)
        if current in _ORIGINALS:
            module.__class__ = _ORIGINALS[current]
        else:  # a parametrization has since put a class of its own on top
            bases = tuple(_ORIGINALS.get(base, base) for base in current.__bases__)
            name = current.__name__.replace("Tilewright", "")
            module.__class__ = type(name, bases, dict(vars(current)))
    return model
