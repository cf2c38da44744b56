#!/usr/bin/env python3
"""Saves a ResNet as a network in f16, from weights with timm's or torchvision's names."""

import argparse
import itertools
import json
from pathlib import Path

import tilewright.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

State = dict[str, Tensor]
STORED_DTYPES = {"F32": torch.float32, "F16": torch.float16}


def read_weights(path: Path) -> State:
    raw = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(raw[:8], "little")
    state = {}
    for name, entry in json.loads(raw[8:start]).items():
        if dtype := STORED_DTYPES.get(entry.get("dtype")):
            first, last = entry["data_offsets"]
            data = torch.frombuffer(raw[start + first : start + last], dtype=dtype)
            state[name] = data.view(entry["shape"]).float()
    return state


def layer(state: State, conv: str, norm: str, stride: int) -> nn.Module:
    """A convolution in f16, and its batch norm, whose statistics stay in f32."""
    weight = state[f"{conv}.weight"]
    outputs, inputs, taps, _ = weight.shape
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    convolution.load_state_dict({"weight": weight})
    batch_norm = nn.BatchNorm2d(outputs)
    fields = ("weight", "bias", "running_mean", "running_var")
    batch_norm.load_state_dict({field: state[f"{norm}.{field}"] for field in fields})
    return nn.Sequential(convolution.half(), batch_norm)


class Block(nn.Module):
    """The first 3x3 convolution has the stride: that is the second of a bottleneck's three."""

    def __init__(self, state: State, name: str, stride: int) -> None:
        super().__init__()
        depth = 3 if f"{name}.conv3.weight" in state else 2
        self.layers = nn.ModuleList(
            layer(state, f"{name}.conv{i}", f"{name}.bn{i}", stride if i == depth - 1 else 1)
            for i in range(1, depth + 1)
        )
        self.shortcut: nn.Module = nn.Identity()
        if f"{name}.downsample.0.weight" in state:
            self.shortcut = layer(state, f"{name}.downsample.0", f"{name}.downsample.1", stride)

    def forward(self, x: Tensor) -> Tensor:
        *inner, last = self.layers
        y = x
        for each in inner:
            y = functional.relu(each(y))
        return functional.relu(last(y) + self.shortcut(x))


def resnet(state: State) -> nn.Module:
    """From images [N, 3, H, W] to logits [N, classes]."""
    model = nn.Sequential(layer(state, "conv1", "bn1", 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    for stage in range(1, 5):
        for index in itertools.count():
            if f"layer{stage}.{index}.conv1.weight" not in state:
                break
            stride = 2 if stage > 1 and index == 0 else 1
            model.append(Block(state, f"layer{stage}.{index}", stride))
    classes, features = state["fc.weight"].shape
    classifier = nn.Linear(features, classes)
    classifier.load_state_dict({"weight": state["fc.weight"], "bias": state["fc.bias"]})
    return model.extend(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), classifier.half()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("network", type=Path)
    arguments = parser.parse_args()
    if arguments.network.exists() and arguments.network.samefile(arguments.weights):
        parser.error("the network would overwrite the weights; name another file")
    model = resnet(read_weights(arguments.weights)).eval()
    images = torch.zeros(1, 3, 224, 224).half().contiguous(memory_format=torch.channels_last)
    tilewright.torch.save(model, (images,), arguments.network, free=[0])


if __name__ == "__main__":
    main()
