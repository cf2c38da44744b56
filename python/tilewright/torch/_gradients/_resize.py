"""Interpolation and padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._call import Call, Derivative, Gradients

_LINEAR = ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
_DIGIT = 1 << 20  # f32 counts exactly only so far


def _scatter(gradient: Tensor, axis: int, sources: Tensor, extent: Any) -> Tensor:
    """Along one axis, output `i` was a copy of input `sources[i]`."""
    shape = list(gradient.shape)
    shape[axis] = extent
    return gradient.new_zeros(shape).index_add(axis, sources, gradient)


def _linear(call: Call, gradient: Tensor, factors: Sequence[float | None]) -> Any:
    shape = call.shapes["input"]
    # An axis that keeps its extent is copied, whatever its factor.
    factors = [
        None if shape[axis] == gradient.shape[axis] else each
        for axis, each in enumerate(factors, 2)
    ]
    backward = getattr(torch.ops.aten, f"{_LINEAR[len(factors) - 1]}_backward")
    aligns_corners = call.arguments["align_corners"] == "true"
    return backward(gradient, gradient.shape[2:], shape, aligns_corners, *factors)


def _interpolate(call: Call, gradient: Tensor) -> Gradients:
    shape, text = call.shapes["input"], call.arguments["scale_factor"]
    factors = [None if each == "none" else float(each) for each in text.split(",")]
    factors *= (len(shape) - 2) // len(factors)
    gradient = gradient.float()
    if not call.arguments["mode"].startswith("nearest"):
        return {"input": _linear(call, gradient, factors)}
    # PyTorch's kernels do not all pick the same neighbour, so the forward operator is asked.
    for axis, factor in enumerate(factors, 2):
        numbers = torch.arange(shape[axis], device=gradient.device)
        digits = torch.stack([numbers // _DIGIT, numbers % _DIGIT]).float()
        extent = {"scale_factor": factor} if factor else {"size": gradient.shape[axis]}
        picked = call.run("interpolate", digits[None], mode=call.arguments["mode"], **extent)
        high, low = picked[0].long()
        gradient = _scatter(gradient, axis, high * _DIGIT + low, shape[axis])
    return {"input": gradient}


def _pad(call: Call, gradient: Tensor) -> Gradients:
    pads, mode = call.numbers("pad"), call.arguments["mode"]
    if mode == "constant":
        # Zeros go back where it cropped, before what it added is cut off.
        gradient = functional.pad(gradient, [max(-pad, 0) for pad in pads])
        return {"input": functional.pad(gradient, [min(-pad, 0) for pad in pads])}
    gradient = gradient.float()
    for place in range(len(pads) // 2):
        extent = call.shapes["input"][-1 - place]
        numbers = torch.arange(extent, device=gradient.device)
        sources = call.run("pad", numbers, pad=pads[2 * place : 2 * place + 2], mode=mode)
        gradient = _scatter(gradient, -1 - place, sources, extent)
    return {"input": gradient}


INTERPOLATE = Derivative(_interpolate)
PAD = Derivative(_pad)
