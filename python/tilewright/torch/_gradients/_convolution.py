"""A convolution's three passes each take two of the image, the weight and the features that they
make, and give the third. So each pass's gradients are the other two passes.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._call import Call, Derivative, Gradients

Shape = Sequence[Any]


def _dense(tensor: Tensor) -> Tensor:
    """The gradient of a sum is one number, expanded. The fast kernels cannot read that."""
    return tensor.contiguous() if 0 in tensor.stride() else tensor


class _Layer:
    def __init__(self, call: Call, image: Shape, weight: Shape, features: Shape) -> None:
        self.call = call
        self.image_shape, self.weight_shape, self.features_shape = image, weight, features
        self.axes = axes = len(weight) - 2
        self.is_empty = any(extent == 0 for extent in (*image, *features))
        is_onnx = call.name == "onnx_conv"
        self.stride = call.numbers("strides" if is_onnx else "stride", axes)
        self.dilation = call.numbers("dilations" if is_onnx else "dilation", axes)
        (self.groups,) = call.numbers("group" if is_onnx else "groups")
        self.pads = self._pads(call.arguments["auto_pad" if is_onnx else "padding"].lower())

    def _pads(self, keyword: str) -> list[int]:
        if not keyword.startswith("same"):
            padding = [0] * self.axes
            if keyword not in ("valid", "notset"):
                padding = self.call.numbers("padding", self.axes)
            return self.call.numbers("pads", 2 * self.axes) or 2 * padding
        totals = []
        for axis in range(-self.axes, 0):
            reach = (self.weight_shape[axis] - 1) * self.dilation[axis] + 1
            unread = (
                (self.image_shape[axis] - 1) % self.stride[axis] if self.stride[axis] > 1 else 0
            )
            totals.append(max(int(reach - 1 - unread), 0))
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        return more + less if keyword == "same_lower" else less + more

    def _run_backward(self, suffix: str, features: Tensor, other: Tensor, shape: Shape) -> Any:
        name = f"conv{self.axes}d_backward_{suffix}"
        window = {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}
        return self.call.run(name, features, other, shape=shape, pads=self.pads, **window)

    def image(self, features: Tensor, weight: Tensor) -> Tensor:
        if self.is_empty:
            return features.new_zeros(self.image_shape)
        image: Tensor = self._run_backward("input", features, weight, self.image_shape)
        return image

    def weight(self, features: Tensor, image: Tensor) -> Tensor:
        if self.is_empty:
            return features.new_zeros(self.weight_shape)
        weight: Tensor = self._run_backward("weight", features, image, self.weight_shape)
        return weight

    def weight_and_bias(self, features: Tensor, image: Tensor) -> Any:
        return self._run_backward("weight_with_bias", features, image, self.weight_shape)

    def features(self, image: Tensor, weight: Tensor) -> Tensor:
        if self.is_empty:
            return image.new_zeros(self.features_shape)
        is_batched = image.dim() == weight.dim()
        window = {"strides": self.stride, "dilations": self.dilation, "group": self.groups}
        batch = image if is_batched else image[None]
        result: Tensor = self.call.run("onnx_conv", batch, weight, pads=self.pads, **window)
        # With an `output_padding` of a stride or more, the features lack the last windows.
        for axis in range(-self.axes, 0):
            result = result.narrow(axis, 0, self.features_shape[axis])
        return result if is_batched else result[0]

    def addends(self, gradient: Tensor, found: dict[str, Tensor]) -> Gradients:
        """Adds the gradients of the bias and the residual."""
        if "bias" in self.call.needed and "bias" not in found:
            others = [axis for axis in range(-gradient.dim(), 0) if axis != -self.axes - 1]
            found["bias"] = (
                gradient.new_zeros(self.call.shapes["bias"])
                if gradient.numel() == 0
                else self.call.run("sum", gradient, dim=others)
            )
        return found | {"residual": gradient}


def _forward(call: Call, gradient: Tensor) -> Gradients:
    image, weight, gradient = call.tensors["input"], call.tensors["weight"], _dense(gradient)
    layer = _Layer(call, image.shape, weight.shape, gradient.shape)
    found = {}
    if "input" in call.needed:
        found["input"] = layer.image(gradient, weight)
    if "weight" in call.needed and "bias" in call.needed and not layer.is_empty:
        found["weight"], found["bias"] = layer.weight_and_bias(gradient, image)
    elif "weight" in call.needed:
        found["weight"] = layer.weight(gradient, image)
    return layer.addends(gradient, found)


def _backward_input(call: Call, gradient: Tensor) -> Gradients:
    features, weight = call.tensors["grad_output"], call.tensors["weight"]
    gradient = _dense(gradient)
    layer = _Layer(call, gradient.shape, weight.shape, features.shape)
    found = {}
    if "grad_output" in call.needed:
        found["grad_output"] = layer.features(gradient, weight)
    if "weight" in call.needed:
        found["weight"] = layer.weight(features, gradient)
    return layer.addends(gradient, found)


def _backward_weight(call: Call, of_weight: Tensor | None, of_bias: Any = None) -> Gradients:
    features, image = call.tensors["grad_output"], call.tensors["input"]
    layer = _Layer(call, image.shape, call.shapes["output"], features.shape)
    found = {}
    if of_weight is not None and "input" in call.needed:
        found["input"] = layer.image(features, _dense(of_weight))
    if of_weight is not None and "grad_output" in call.needed:
        found["grad_output"] = layer.features(image, _dense(of_weight))
    if of_bias is not None:
        spread = of_bias.view(-1, *[1] * layer.axes).expand(features.shape)
        found["grad_output"] = torch.add(spread, found.get("grad_output", 0))
    return found


FORWARD = Derivative(_forward, keeps=("input", "weight"))
BACKWARD_INPUT = Derivative(_backward_input, keeps=("grad_output", "weight"))
BACKWARD_WEIGHT = Derivative(_backward_weight, keeps=("grad_output", "input"))
