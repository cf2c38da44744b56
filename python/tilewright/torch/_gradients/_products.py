"""Matrix products, whose gradients are matrix products too."""

import math

from torch import Tensor

from . import _expression
from ._call import Call, Derivative, Gradients, Tensors


def _rows(matrices: Tensor) -> Tensor:
    return matrices.reshape(math.prod(matrices.shape[:-1]), matrices.shape[-1])


def _product(call: Call, gradient: Tensor) -> Gradients:
    """Autograd sums a gradient over the axes along which its input was broadcast."""
    found = {"bias": gradient, "residual": gradient}
    is_linear = call.name == "linear"
    second = "weight" if is_linear else "other"
    a, b = call.tensors["input"], call.tensors[second]
    a_is_vector, b_is_vector = a.dim() == 1, b.dim() == 1
    if b_is_vector:
        b, gradient = b.unsqueeze(-1), gradient.unsqueeze(-1)
    elif is_linear:
        b = b.mT
    if a_is_vector:
        a, gradient = a.unsqueeze(0), gradient.unsqueeze(-2)

    if "input" in call.needed:
        of_a = call.run("matmul", gradient, b.mT)
        found["input"] = of_a.squeeze(-2) if a_is_vector else of_a
    if second in call.needed:
        if b.dim() == 2:  # one product then sums over the batch too
            a, gradient = _rows(a), _rows(gradient)
        if is_linear or b_is_vector:
            transposed = call.run("matmul", gradient.mT, a)
            found[second] = transposed.squeeze(-2) if b_is_vector else transposed
        else:
            found[second] = call.run("matmul", a.mT, gradient)
    return found


def _squeeze_excite(call: Call, gradient: Tensor) -> Gradients:
    def forward(given: Tensors) -> Tensor:
        tensors = {name: each.float() for name, each in given.items()}
        means = tensors["input"].flatten(2).mean(2)
        sums = call.run("linear", means, tensors["hidden_weight"], tensors.get("hidden_bias"))
        (hidden,) = _expression.evaluate(call.arguments["hidden"], {"acc": sums})
        gates = call.run("matmul", hidden, tensors["weight"], tensors.get("bias"))
        result: Tensor = gates.view(*gates.shape, *[1] * (gradient.dim() - 2))
        return result + tensors.get("residual", 0)

    return call.recompute(forward, gradient)


def _expanded_convolution(call: Call, gradient: Tensor) -> Gradients:
    def forward(given: Tensors) -> Tensor:
        tensors = {name: each.float() for name, each in given.items()}
        filters = tensors["hidden_weight"][:, :, None, None]
        sums = call.run("onnx_conv", tensors["input"], filters, tensors.get("hidden_bias"))
        (hidden,) = _expression.evaluate(call.arguments["hidden"], {"acc": sums})
        others = [tensors.get(name) for name in ("weight", "bias", "residual")]
        window = {"strides": call.arguments["stride"], "pads": call.arguments["pads"]}
        result: Tensor = call.run("onnx_conv", hidden, *others, **window, group=len(filters))
        return result

    return call.recompute(forward, gradient)


PRODUCT = Derivative(_product, keeps=("input", "other", "weight"))
SQUEEZE_EXCITE = Derivative(_squeeze_excite, keeps=None)
EXPANDED_CONVOLUTION = Derivative(_expanded_convolution, keeps=None)
