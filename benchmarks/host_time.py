#!/usr/bin/env python3
"""The host's time for one call from Python, beside PyTorch's own, in microseconds.

The tensors are so small that the GPU keeps up. A time is the median of loops that take turns with
the peer's. The exit status is 1 if a result differs from PyTorch's.
"""

import argparse
import copy
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tilewright
import tilewright.torch
import torch
import torch.nn.functional as F
from report import table_header
from torch import nn

_LOOPS = 9

Call = Callable[[], Any]


def rows(device: str) -> Iterator[tuple[str, Call, Call]]:
    """A name, our call and PyTorch's."""
    dtype = torch.float16 if device == "cuda" else torch.float32
    x = torch.randn(1, 16, 8, 8, device=device, dtype=dtype)
    x = x.contiguous(memory_format=torch.channels_last)
    scores = torch.randn(8, 128, device=device, dtype=dtype)
    conv: Any = nn.Conv2d(16, 16, 3, padding=1)
    conv.to(device, dtype, memory_format=torch.channels_last)
    layers: list[tuple[str, Any, nn.Module, list[Any]]] = [
        ("max_pool2d kernel_size=2", lambda x: F.max_pool2d(x, 2), nn.MaxPool2d(2), [x]),
        ("avg_pool2d kernel_size=2", lambda x: F.avg_pool2d(x, 2), nn.AvgPool2d(2), [x]),
        ("softmax dim=-1", lambda x: F.softmax(x, -1), nn.Softmax(-1), [scores]),
        (
            "conv2d padding=1",
            lambda x, w, b: F.conv2d(x, w, b, 1, 1),
            conv,
            [x, conv.weight, conv.bias],
        ),
    ]
    for line, function, module, tensors in layers:
        yield f"`{line}`", partial(tilewright.op(line), *tensors), partial(function, *tensors)
        ours = tilewright.torch.accelerate(copy.deepcopy(module))
        name = f"`nn.{type(module).__name__}`, accelerated"
        yield name, partial(ours, tensors[0]), partial(module, tensors[0])


def microseconds(call: Call, count: int, device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) * 1e6 / count


def compare(ours: Call, theirs: Call, count: int, device: str) -> list[float]:
    loops = [[microseconds(each, count, device) for each in (ours, theirs)] for _ in range(_LOOPS)]
    return [statistics.median(times) for times in zip(*loops, strict=True)]


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300, help="in a loop")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only checks")
    arguments = parser.parse_args()
    print(*table_header(["call", "ours", "PyTorch", "ratio"]), sep="\n")
    for name, ours, theirs in rows(arguments.device):
        torch.testing.assert_close(ours(), theirs(), rtol=1e-2, atol=1e-2)
        our_time, their_time = compare(ours, theirs, arguments.calls, arguments.device)
        print(f"| {name} | {our_time:.1f} | {their_time:.1f} | {their_time / our_time:.2f}x |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
