"""What PyTorch's thread state and a tensor's flags ask of a call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

# What torch.backends reads, in a fifth of the time. From 2.9 the older flag throws once
# convolutions and RNNs are set apart.
_precision_of = getattr(torch._C, "_get_fp32_precision_getter", None)
_allowed_tf32 = torch._C._get_cudnn_allow_tf32


def is_transformed() -> bool:
    """Whether vmap, grad, jvp, functionalize or forward-mode AD is under way."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def has_function_mode() -> bool:
    """Other than that of torch.set_default_device, which changes only factory functions."""
    for place in range(torch._C._len_torch_function_stack()):
        if not isinstance(torch._C._get_function_stack_at(place), DeviceContext):
            return True
    return False


def is_observed() -> bool:
    """Whether a transform, tracer or mode has to see each operation."""
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
        or is_transformed()
        or (torch._C._is_torch_function_mode_enabled() and has_function_mode())
    )


# Native functions, and what they return while `is_observed` has nothing to look into.
UNOBSERVED: list[tuple[Callable[[], Any], int]] = [
    (torch._C._len_torch_dispatch_stack, 0),
    (torch._C._is_tracing, False),
    (torch._C._are_functorch_transforms_active, False),
    (partial(vars(forward_ad).get, "_current_level"), -1),
    (torch._C._is_torch_function_mode_enabled, False),
]


def is_plain(tensor: Any) -> bool:
    """Whether its values are what its memory holds. Fake, zero and functional tensors have none."""
    return (
        type(tensor) in PLAIN_TYPES
        and torch._C._has_storage(tensor)
        and not (tensor.is_nested or tensor.is_neg() or tensor.is_conj())
        and tensor.data_ptr() != 0
    )


def allows_tf32() -> bool:
    """PyTorch's setting for convolutions."""
    return _precision_of("cuda", "conv") == "tf32" if _precision_of else _allowed_tf32()


def allows_tf32_products() -> bool:
    """PyTorch's setting for matrix products."""
    if _precision_of:
        return bool(_precision_of("cuda", "matmul") == "tf32")
    return bool(torch.backends.cuda.matmul.allow_tf32)
