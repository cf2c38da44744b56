"""For differential.py: first and second derivatives against PyTorch's in float64."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import tilewright
import torch
from draws import Draw, reference

Tensor = torch.Tensor


def derivatives(
    function: Callable[..., Any], tensors: Sequence[Any], order: int, seed: int
) -> list[Tensor]:
    """Of the results against random weights, and then of those gradients against others."""
    generator = torch.Generator().manual_seed(seed)
    inputs = [each for each in tensors if each is not None and each.requires_grad]
    results: Sequence[Any] = reference.as_tuple(function(*tensors))
    for step in range(order):
        # Every dtype holds these weights exactly.
        pairs = [
            (each, torch.randn(each.shape, generator=generator).mul(32).round().div(32).to(each))
            for each in results
        ]
        if step == 0 and order > 1:  # the square makes even a linear operator's gradient vary
            pairs = [(each, weight * (1 + each / 64)) for each, weight in pairs]
        pairs = [pair for pair in pairs if pair[0].requires_grad]
        found: Sequence[Any] = [None] * len(inputs)
        if pairs:
            outputs, weights = zip(*pairs, strict=True)
            found = torch.autograd.grad(
                outputs, inputs, weights, create_graph=step + 1 < order, allow_unused=True
            )
        results = [
            torch.zeros_like(input) if each is None else each
            for input, each in zip(inputs, found, strict=True)
        ]
    return [each.detach().cpu() for each in results]


def _exact_function(draw: Draw) -> Callable[..., Any]:
    if draw.name == "elementwise":  # PyTorch's floor_divide has no derivative, and its div has
        text = re.sub(r"floor_divide\((.*)\)", r"floor(div(\1))", draw.parameters["expression"])
        return reference.torch_function(draw.name, {"expression": text})
    parameters = dict(draw.parameters)
    if draw.name in ("var", "std", "var_mean") and parameters.get("dim") == []:
        parameters["dim"] = None  # the same, but PyTorch's gradient is wrong for the empty list

    def exact(*tensors: Any) -> Any:
        if draw.name == "interpolate" and parameters.get("mode") != "linear":
            # At a tie, PyTorch's backward pass may take another neighbour than its forward pass.
            (x,) = tensors
            numbers = torch.arange(x.numel(), dtype=x.dtype).view(x.shape)
            return x.take(reference.torch_function(draw.name, parameters)(numbers).long())
        # Some of PyTorch's norms fail in the backward pass if they have a bias and no weight.
        if draw.name.endswith("_norm") and len(tensors) > 2 and tensors[-1] is not None:
            *others, weight, bias = tensors
            tensors = (*others, torch.ones_like(bias) if weight is None else weight, bias)
        return reference.exact_results(draw.name, parameters, tensors, torch.float64)

    return exact


def has_derivative(draw: Draw, results: Sequence[Tensor], order: int) -> bool:
    """Whether PyTorch has."""
    if draw.name == "onnx_conv" and draw.tensors[0].dim() > 5:
        return False
    if order > 1 and "hardsigmoid" in draw.parameters.get("expression", ""):
        return False
    return any(map(_is_floating, draw.tensors)) and _is_floating(results[0])


def difference(draw: Draw, tensors: Sequence[Any], order: int, target: str | None) -> str | None:
    """`tensors` are the draw's, where our side wants them."""
    if order > 1:  # it is compared in f32 alone
        draw.parameters.pop("dtype", None)
        tensors = [each.float() if _is_floating(each) else each for each in tensors]
    floating = [place for place, each in enumerate(tensors) if _is_floating(each)]
    if draw.name == "batch_norm":  # PyTorch's has no gradients for the statistics
        floating = [place for place in floating if place not in (1, 2)]
    chosen = [place for place in floating if draw.sometimes(0.8)] or floating[:1]
    ours = [_leaf(each, place in chosen) for place, each in enumerate(tensors)]
    wide = [
        _leaf(each.double() if _is_floating(each) else each, place in chosen)
        for place, each in enumerate(draw.tensors)
    ]
    description = next(each for each in tilewright.list_operators() if each.name == draw.name)
    operator = getattr(tilewright, description.class_name)(**draw.parameters, target=target)
    seed = draw.random.getrandbits(32)
    found = derivatives(operator, ours, order, seed)
    exact = derivatives(_exact_function(draw), wide, order, seed)

    dtypes = [draw.parameters.get("dtype"), *[tensors[place].dtype for place in floating]]
    precision = {key: each for key, each in draw.parameters.items() if key == "allow_tf32"}
    rtol = max(
        reference.tolerance(draw.name if "conv" in draw.name else "sum", precision, each)
        for each in dtypes
        if each is not None and each.is_floating_point
    )
    for place, result, wanted in zip(chosen, found, exact, strict=True):
        if wrong := reference.mismatch(result, wanted, rtol):
            return f"derivative {order} for input {place}: {wrong}"
    return None


def _is_floating(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.is_floating_point()


def _leaf(tensor: Tensor | None, requires_grad: bool) -> Tensor | None:
    return None if tensor is None else tensor.detach().requires_grad_(requires_grad)
