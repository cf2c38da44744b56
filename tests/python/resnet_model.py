"""ResNet over weights with timm's names, in PyTorch: the example's reference."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

Tensor = torch.Tensor
State = dict[str, Tensor]

_NORM_FIELDS = ("running_mean", "running_var", "weight", "bias")


def norm_of(conv: str) -> str:
    return conv.replace("conv", "bn").replace("downsample.0", "downsample.1")


def random_state(depths: Sequence[int] = (3, 4, 6, 3), width: int = 64) -> State:
    """A network of bottleneck blocks; by default ResNet-50."""
    state = {"fc.bias": torch.randn(1000) * 0.1}

    def add(conv: str, inputs: int, outputs: int, taps: int, gain: float = 1) -> None:
        scale = (2 / (inputs * taps**2)) ** 0.5
        state[f"{conv}.weight"] = torch.randn(outputs, inputs, taps, taps) * scale
        noise = torch.rand(len(_NORM_FIELDS), outputs) - 0.5
        values = (noise[0] * 0.2, noise[1] + 1, (noise[2] + 1) * gain, noise[3] * 0.2)
        for field, value in zip(_NORM_FIELDS, values, strict=True):
            state[f"{norm_of(conv)}.{field}"] = value

    add("conv1", 3, width, 7)
    channels = width
    for stage, depth in enumerate(depths):
        middle = width << stage
        add(f"layer{stage + 1}.0.downsample.0", channels, 4 * middle, 1, gain=0.5)
        for index in range(depth):
            add(f"layer{stage + 1}.{index}.conv1", channels, middle, 1)
            add(f"layer{stage + 1}.{index}.conv2", middle, middle, 3)
            add(f"layer{stage + 1}.{index}.conv3", middle, 4 * middle, 1, gain=0.25)
            channels = 4 * middle
    state["fc.weight"] = torch.randn(1000, channels) * channels**-0.5
    return state


class Network:
    """PyTorch, with batch norm as it is stored. Calling it gives the logits."""

    def __init__(self, state: State) -> None:
        self.state = state
        blocks = {tuple(name.split(".")[:2]) for name in state if name.startswith("layer")}
        self.blocks = [".".join(each) for each in sorted(blocks, key=lambda b: (b[0], int(b[1])))]

    def __call__(self, x: Tensor) -> Tensor:
        x = self.shrink(self.layer("conv1", x, 2))
        for block in self.blocks:
            stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
            depth = 3 if f"{block}.conv3.weight" in self.state else 2
            residual = x
            if f"{block}.downsample.0.weight" in self.state:
                residual = self.layer(f"{block}.downsample.0", x, stride, relu=False)
            for index in range(1, depth):
                x = self.layer(f"{block}.conv{index}", x, stride if index == depth - 1 else 1)
            x = self.layer(f"{block}.conv{depth}", x, 1, residual=residual)
        return self.classify(x)

    def layer(
        self, name: str, x: Tensor, stride: int, relu: bool = True, residual: Any = None
    ) -> Tensor:
        weight, bias = self.state[f"{name}.weight"], self.state.get(f"{name}.bias")
        y = functional.conv2d(x, weight, bias, stride, weight.shape[2] // 2)
        if bias is None:
            mean, variance, gain, shift = (self.state[f"{norm_of(name)}.{f}"] for f in _NORM_FIELDS)
            y = functional.batch_norm(y, mean, variance, gain, shift)
        y = y if residual is None else y.add_(residual)
        return y.relu_() if relu else y

    def shrink(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def classify(self, x: Tensor) -> Tensor:
        features = functional.adaptive_avg_pool2d(x, 1).flatten(1)
        return functional.linear(features, self.state["fc.weight"], self.state["fc.bias"])


def folded(state: State, layout: torch.memory_format) -> State:
    """In f16, with each batch norm turned into its convolution's scale and bias."""
    result = {name: state[name].half() for name in ("fc.weight", "fc.bias")}
    for name, weight in state.items():
        if weight.dim() == 4:
            conv = name.removesuffix(".weight")
            mean, variance, gain, shift = (state[f"{norm_of(conv)}.{f}"] for f in _NORM_FIELDS)
            scale = gain / (variance + 1e-5).sqrt()
            result[name] = (
                (weight * scale.view(-1, 1, 1, 1)).half().contiguous(memory_format=layout)
            )
            result[f"{conv}.bias"] = (shift - mean * scale).half()
    return result
