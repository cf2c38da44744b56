"""Times calls as docs/performance.md describes, and measures the floor the same way."""

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

_ROTATED_BYTES = 400e6
_FEWEST_CALLS, _MOST_CALLS = 4, 32
_REPLAYS = 10


def call_count(bytes_per_call: int) -> int:
    """How many calls, each on its own tensors, make large problems miss L2."""
    count = math.ceil(_ROTATED_BYTES / max(bytes_per_call, 1))
    return min(max(count, _FEWEST_CALLS), _MOST_CALLS)


class Graph:
    """Calls captured on the current CUDA stream, which must not be the default one."""

    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        for _ in range(2):  # cuDNN, Triton and Tilewright all tune on their first call
            calls[0]()
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        self._graph.capture_begin()
        try:
            # Keeping every result gives each call outputs of its own.
            self.results = [call() for call in calls]
        finally:
            self._graph.capture_end()

    def microseconds(self) -> float:
        timer: Any = functools.partial(torch.cuda.Event, enable_timing=True)
        times = []
        for _ in range(_REPLAYS):
            start, end = timer(), timer()
            self._graph.replay()
            start.record()
            self._graph.replay()
            end.record()
            end.synchronize()
            times.append(float(start.elapsed_time(end)) * 1e3)
        return statistics.median(times) / len(self.results)


class HostLoop:
    """Stands in for a graph, to try the benchmark without CUDA. Its times include the copies."""

    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        self._calls = calls
        self.results = [call() for call in calls]

    def microseconds(self) -> float:
        start = time.perf_counter()
        self.results = [call() for call in self._calls]
        return (time.perf_counter() - start) * 1e6 / len(self._calls)


def record(calls: Sequence[Callable[[], Any]], device: str) -> Graph | HostLoop:
    return Graph(calls) if device == "cuda" else HostLoop(calls)


class BehindForeignKernel:
    """A one-element PyTorch kernel follows each call, and its own time is taken off."""

    def __init__(self, calls: Sequence[Callable[[], Any]], device: str) -> None:
        foreign = functools.partial(torch.empty(1, device=device).fill_, 1)

        def followed(call: Callable[[], Any]) -> Any:
            result = call()
            foreign()
            return result

        self._both = record([functools.partial(followed, call) for call in calls], device)
        # Among many, so that a replay's own start does not count as the kernel's.
        self._alone = record([foreign] * _MOST_CALLS, device)

    @property
    def results(self) -> list[Any]:
        return self._both.results

    def microseconds(self) -> float:
        return self._both.microseconds() - self._alone.microseconds()


@dataclass
class Rates:
    bytes_per_microsecond: float
    flops_per_microsecond: float
    launch_microseconds: float

    def floor(self, size: int, flops: float, is_f32: bool) -> float:
        matrix_rate = self.flops_per_microsecond / (2 if is_f32 else 1)
        return max(size / self.bytes_per_microsecond, flops / matrix_rate, self.launch_microseconds)


def measure_rates(device: str) -> Rates:
    size, side = (1 << 30, 8192) if device == "cuda" else (1 << 20, 64)

    def microseconds(call: Callable[[], Any], count: int = _FEWEST_CALLS) -> float:
        return record([call] * count, device).microseconds()

    source, destination = torch.randn(2, size // 4, device=device)
    a, b, c = torch.randn(3, side, side, dtype=torch.bfloat16, device=device)
    element = torch.empty(1, device=device)
    # In a graph a plain copy goes to the copy engine, which is slower than a kernel that copies.
    copies = (lambda: destination.copy_(source), lambda: torch.neg(source, out=destination))
    return Rates(
        2 * size / min(map(microseconds, copies)),
        2 * side**3 / microseconds(lambda: torch.matmul(a, b, out=c)),
        microseconds(lambda: element.fill_(1), _MOST_CALLS),
    )
