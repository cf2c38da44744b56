"""An expression in terms of PyTorch's operators, whose derivatives autograd knows."""

import functools
import re
from collections import deque
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._call import DTYPES
from ._call import Tensors


def _leaky_relu(x: Tensor, slope: Any = 0.01) -> Tensor:
    return torch.where(x > 0, x, x * slope)


def _elu(x: Tensor, alpha: Any = 1.0) -> Tensor:
    return torch.where(x > 0, x, alpha * x.clamp(max=0).expm1())


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.is_floating_point() else x


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return _widened(x.to(dtype))


# Any other has the name of PyTorch's function.
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "min": torch.minimum,
    "max": torch.maximum,
    "floor_divide": functools.partial(torch.div, rounding_mode="floor"),
    "trunc_divide": functools.partial(torch.div, rounding_mode="trunc"),
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "leaky_relu": _leaky_relu,
    "prelu": _leaky_relu,
    "elu": _elu,
    "where": lambda condition, x, y: torch.where(condition != 0, x, y),
    **{name: functools.partial(_cast, dtype=dtype) for name, dtype in DTYPES.items()},
}
_KEEP_INTEGERS = re.compile(r"relu6?|bitwise_\w+")


def operation(name: str) -> Callable[..., Tensor]:
    return _OPERATIONS.get(name) or getattr(torch, name, None) or getattr(functional, name)


def _apply(name: str, arguments: list[Tensor]) -> Tensor:
    is_activation = hasattr(functional, name) or name in ("gelu_tanh", "prelu")
    is_real = is_activation and not _KEEP_INTEGERS.fullmatch(name)
    if is_real or any(each.is_floating_point() for each in arguments):
        arguments = [each.float() for each in arguments]
    elif name not in DTYPES and not name.startswith(("logical", "bitwise")):
        arguments = [each.int() if each.dtype == torch.bool else each for each in arguments]
    return operation(name)(*arguments)


def _constant(word: str) -> bool | int | float:
    if word in ("true", "false"):
        return word == "true"
    return int(word) if word.lstrip("-").isdigit() else float(word)


def evaluate(text: str, operands: Tensors) -> list[Tensor]:
    """The one or two results of a canonical expression."""
    values = {name: _widened(each) for name, each in operands.items()}
    device = next(iter(values.values())).device
    words = deque(re.findall(r"[^(),;:]+|.", text))

    def skip(mark: str) -> bool:
        is_next = bool(words) and words[0] == mark
        if is_next:
            words.popleft()
        return is_next

    def read_list() -> list[Tensor]:
        found = [read_value()]
        while skip(","):
            found.append(read_value())
        return found

    def read_value() -> Tensor:
        word = words.popleft()
        if skip("("):
            arguments = read_list()
            skip(")")
            return _apply(word, arguments)
        if word in values:
            return values[word]
        return _widened(torch.full((), _constant(word), device=device))

    while ";" in words:
        name = words.popleft()
        skip(":")
        values[name] = read_value()
        skip(";")
    return read_list()
