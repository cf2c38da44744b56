"""Changing the class of a model's modules, and changing it back."""

import functools
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeVar, cast

import torch
from torch import nn
from torch._jit_internal import is_scripting
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.utils import parametrize

from .._spelling import SIZE_PARAMETERS
from ._library import shared_operator
from ._modules import TRANSLATIONS, Translation, leave, serve
from ._report import Entry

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
            result = None
            if output_size is None:
                result = serve(self, self._translation, input)
            else:
                leave(self, self._translation, "it is given an output_size")
            if result is None:
                result = super(_Accelerated, self).forward(input, output_size)
            return cast(torch.Tensor, result)
        return self._original_forward(input, output_size)


# A subclass that has its own of any of these computes something else.
_COMPUTING_METHODS = ("forward", "_conv_forward", "_output_padding")


def _stock_class(own: type) -> type[nn.Module] | None:
    return next((each for each in own.__mro__ if each in TRANSLATIONS), None)


def _why_left_alone(own: type, stock: type) -> str | None:
    if issubclass(own, LazyModuleMixin):
        return "it is lazy; call the model once before accelerate"
    for name in _COMPUTING_METHODS:
        if getattr(own, name, None) is not getattr(stock, name, None):
            return f"{own.__name__} has its own {name}"
    return None


@functools.cache
def _accelerated_class(original: Any) -> type[nn.Module]:
    translation = TRANSLATIONS[_stock_class(original)]  # type: ignore[index]
    base = _AcceleratedTransposed if translation.operator in SIZE_PARAMETERS else _Accelerated
    # TorchScript knows a method by its function's name, so this one needs a copy with another.
    forward = original.forward
    renamed = FunctionType(forward.__code__, forward.__globals__, "_original_forward")
    renamed.__annotations__, renamed.__defaults__ = forward.__annotations__, forward.__defaults__
    members = {
        "__module__": "tilewright.torch",
        "_translation": translation,
        "_original_forward": renamed,
    }
    if original not in TRANSLATIONS:  # pickle could not find the class by its name
        members["__reduce_ex__"] = lambda self, _: (_blank, (original,), self.__getstate__())
    accelerated = type(f"Tilewright{original.__name__}", (base, original), members)
    _ORIGINALS[accelerated] = original
    return accelerated


def _blank(original: type) -> nn.Module:
    return object.__new__(_accelerated_class(original))


_ORIGINALS: dict[type, type] = {}
ACCELERATED = {each: _accelerated_class(cast(type, each)) for each in TRANSLATIONS}


def _change_class(module: nn.Module, new: type) -> None:
    """A parametrization has put a class of its own on top, and expects to find it there."""
    if parametrize.is_parametrized(module):
        new = type(f"Parametrized{new.__name__}", (new,), dict(vars(type(module))))
    module.__class__ = new


def accelerate(model: Model, *, target: str | None = None) -> Model:
    """Makes a model's convolution, pooling and softmax modules run on Tilewright, and returns it.

    The modules change class in place, so they keep their parameters, hooks and state_dict names.
    Each call follows their attributes, autocast and PyTorch's TF32 setting as they are then.
    `report` says which calls still go to PyTorch, and why.
    """
    if target is not None:  # an unknown one must not pass for a call that cannot be served
        shared_operator(f"sum target={target}")
    for module in model.modules():
        own = parametrize.type_before_parametrizations(module)
        if (stock := _stock_class(own)) and not _why_left_alone(own, stock):
            _change_class(module, _accelerated_class(own))
        if isinstance(module, _Accelerated):
            module.__dict__["tilewright_target"] = target
    return model


def left_alone(model: nn.Module) -> Iterator[Entry]:
    """Modules of the kinds that `accelerate` serves, which it did not change in this model."""
    if any(isinstance(module, _Accelerated) for module in model.modules()):
        for name, module in model.named_modules():
            own = parametrize.type_before_parametrizations(module)
            if (stock := _stock_class(own)) and not isinstance(module, _Accelerated):
                cause = _why_left_alone(own, stock) or "it was not accelerated"
                yield Entry(name, TRANSLATIONS[stock].operator, cause)


def restore(model: Model) -> Model:
    """Undoes `accelerate`, and returns the model."""
    for module in model.modules():
        if original := _ORIGINALS.get(parametrize.type_before_parametrizations(module)):
            module.__dict__.pop("tilewright_target", None)
            _change_class(module, original)
    return model
