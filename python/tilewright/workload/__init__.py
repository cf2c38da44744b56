"""Turns a PyTorch model or an ONNX file into a workload file for `tilewright tune`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

from .._native import InvalidArgument, ProblemLine


class Workload:
    """Problems in the order of their first use. `str()` gives the file's text."""

    def __init__(self) -> None:
        self.labels: dict[str, str] = {}
        """Each canonical line, with the name of the first layer that has it."""
        self.skipped: list[str] = []
        """Layers of a kind that Tilewright has, but that it cannot serve, each with the reason."""
        self._calls: list[tuple[str, str]] = []

    def add(self, line: str, label: str) -> None:
        self._calls.append((str(ProblemLine(line)), " ".join(label.split())))
        self.labels.setdefault(*self._calls[-1])

    def up_to(self, largest: "Workload") -> "Workload":
        """With a range wherever the same model's workload on larger inputs has a larger number."""
        if len(self._calls) != len(largest._calls):
            raise InvalidArgument("the model runs other layers at the two ends of the range")
        ranged = Workload()
        ranged.skipped = list(dict.fromkeys(self.skipped + largest.skipped))
        for (first, label), (last, _) in zip(self._calls, largest._calls, strict=True):
            if line := _spanning(first, last):
                ranged.labels.setdefault(line, label)
            else:
                ranged.labels.update({first: label, last: label})
                ranged.skipped.append(f"{label}: its sizes between '{first}' and '{last}'")
        return ranged

    @contextmanager
    def skipping_refusals(self, label: str) -> Iterator[None]:
        try:
            yield
        except InvalidArgument as error:
            self.skipped.append(" ".join(f"{label}: {error}".split()))

    def __str__(self) -> str:
        lines = [f"{line}  # {label}" if label else line for line, label in self.labels.items()]
        return "".join(f"{line}\n" for line in lines + [f"# skipped {s}" for s in self.skipped])


def _spanning(first: str, last: str) -> str | None:
    """None if the lines differ in more than numbers that grow."""
    lows, highs = (re.split(r"(?<![\w.])(\d+)(?![\w.])", line) for line in (first, last))
    if lows[::2] != highs[::2]:
        return None
    for place in range(1, len(lows), 2):
        if int(lows[place]) > int(highs[place]):
            return None
        if lows[place] != highs[place]:
            lows[place] += f"..{highs[place]}"
    return "".join(lows)


def from_torch(model: Any, *inputs: Any) -> Workload:
    """What `torch.compile(model, backend="tilewright")` would run for these inputs.

    PyTorch runs the model once, without gradients. This clears `torch.compile`'s graphs.
    """
    from ._from_torch import record

    workload = Workload()
    record(workload, model, inputs)
    return workload


def from_onnx(
    path: str | PathLike[str],
    sizes: dict[str, int] | None = None,
    values: dict[str, Any] | None = None,
    precision: str = "tf32",
) -> Workload:
    """What the execution provider would run, with that `precision`.

    `sizes` gives the extents that the model's inputs leave open, such as {"batch": 8}. Inputs hold
    ones, or what `values` has to broadcast into them. That matters where they decide a shape.
    """
    from ._from_onnx import record

    workload = Workload()
    record(workload, path, sizes or {}, values or {}, precision)
    return workload
