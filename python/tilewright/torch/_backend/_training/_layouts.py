"""Which tensors are channels-last, and how a problem line spells them."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ...._spelling import spell_tensor
from ..._shapes import example_of

_VECTOR_BYTES = 16


def wants_channels_last(shape: Sequence[Any], dtype: torch.dtype) -> bool:
    """As a network chooses: where a pixel is whole vectors."""
    is_known = len(shape) > 2 and isinstance(shape[1], int)
    return is_known and shape[1] * dtype.itemsize % _VECTOR_BYTES == 0


def signature_of(fake: torch.Tensor) -> str:
    """Tells the tensors that may be a convolution's activations, since symbols have no hash."""
    return f"{fake.device} {fake.shape}"


def dense_strides(shape: Sequence[Any], channels_last: bool) -> tuple[Any, ...]:
    order = [0, *range(2, len(shape)), 1] if channels_last else [*range(len(shape))]
    spans = [torch.sym_max(shape[axis], 1) for axis in order]
    return tuple(math.prod(spans[order.index(axis) + 1 :]) for axis in range(len(shape)))


def spell_example(shape: Sequence[Any], dtype: torch.dtype, channels_last: bool) -> str:
    extents = [*map(example_of, shape)]
    return spell_tensor(dtype, extents, dense_strides(extents, channels_last))
