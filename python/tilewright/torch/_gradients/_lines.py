"""Reductions, softmax, scans and norms. Most go through PyTorch's operators in f32."""

import math
from typing import Any

import torch
from torch import Tensor

from .._call import DTYPES
from ._call import Call, Derivative, Gradients, Tensors


def _reduced_axes(call: Call) -> list[int]:
    rank = len(call.shapes["input"])
    return sorted({dim % rank for dim in call.numbers("dim") or range(rank)}) if rank else []


def _sum(call: Call, gradient: Tensor) -> Gradients:
    shape, axes = call.shapes["input"], _reduced_axes(call)
    if call.name == "mean":
        gradient = gradient.float() / math.prod(shape[axis] for axis in axes)
    kept = [1 if axis in axes else extent for axis, extent in enumerate(shape)]
    return {"input": gradient.reshape(kept).expand(shape)}


def _cumsum(call: Call, gradient: Tensor) -> Gradients:
    (dim,) = call.numbers("dim")
    return {"input": call.run("cumsum", gradient.flip(dim), dim=dim).flip(dim)}


def _cast(call: Call, input: Tensor) -> Tensor:
    return input.to(DTYPES.get(call.arguments.get("dtype", ""), input.dtype))


def _softmax(call: Call, gradient: Tensor) -> Gradients:
    (dim,) = call.numbers("dim") or [0 if gradient.dim() in (0, 1, 3) else 1]
    output = call.tensors.get("output")
    if output is None:
        output = call.run(call.name, _cast(call, call.tensors["input"]), dim=dim, dtype="f32")
    backward = getattr(torch.ops.aten, f"_{call.name}_backward_data")
    return {"input": backward(gradient.float(), output, dim, torch.float32)}


def softmax(call: Call) -> Derivative:
    """A 16-bit output has lost too much, and is computed again."""
    is_wide = DTYPES.get(call.arguments["dtype"], call.dtype) == torch.float32
    return Derivative(_softmax, keeps=("output" if is_wide else "input",))


def _fold(call: Call, *gradients: Tensor | None) -> Gradients:
    function = getattr(torch.linalg if call.name == "vector_norm" else torch, call.name)
    parameters: dict[str, Any] = {
        key: float(call.arguments[key])
        for key in ("ord", "correction")
        if call.arguments.get(key, "none") != "none"
    }
    if not call.name.endswith("prod"):
        parameters["dim"] = _reduced_axes(call) or 0
    elif dims := call.numbers("dim"):
        parameters["dim"] = dims[0]

    def forward(tensors: Tensors) -> list[Tensor]:
        results = function(_cast(call, tensors["input"]).float(), **parameters)
        results = results if isinstance(results, tuple) else (results,)
        return [each.reshape(call.shapes["output"]) for each in results]

    return call.recompute(forward, *gradients)


def _norm(call: Call, gradient: Tensor) -> Gradients:
    eps = call.arguments["eps"]
    epsilon = torch.finfo(torch.float32).eps if eps == "none" else float(eps)
    shape, normalized = call.shapes["input"], call.numbers("normalized_shape")
    affine = normalized or [shape[1], *[1] * (len(shape) - 2)]

    def forward(given: Tensors) -> Tensor:
        tensors = {name: each.float() for name, each in given.items()}
        input = tensors.pop("input")
        tensors = {name: each.reshape(affine) for name, each in tensors.items()}
        if call.name == "batch_norm":
            result = (input - tensors["running_mean"]) * (tensors["running_var"] + epsilon).rsqrt()
        else:
            if normalized:
                lines = input.flatten(-len(normalized))
            else:
                (groups,) = call.numbers("num_groups") or [shape[1]]
                lines = input.reshape(shape[0], groups, math.prod(shape[1:]) // max(groups, 1))
            if call.name != "rms_norm":
                lines = lines - lines.mean(-1, keepdim=True)
            scale = (lines.square().mean(-1, keepdim=True) + epsilon).rsqrt()
            result = (lines * scale).reshape(shape)
        result = result * tensors["weight"] if "weight" in tensors else result
        return result + tensors["bias"] if "bias" in tensors else result

    return call.recompute(forward, gradient)


SUM = Derivative(_sum)
CUMSUM = Derivative(_cumsum)
FOLD = Derivative(_fold, keeps=None)
NORM = Derivative(_norm, keeps=None)
