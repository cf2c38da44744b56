"""Tuning ahead of time, and looking into what was chosen."""

import os
from collections.abc import Iterable
from typing import TypeAlias

from . import _native
from ._native import ProblemLine, ProblemReport, Runtime
from ._network import Network

Source: TypeAlias = str | os.PathLike[str] | ProblemLine | Network
"""Problem lines, which may have ranges; a workload file; or a network, at its examples' shapes."""


def tune(
    *sources: Source,
    target: str | None = None,
    runtime: Runtime | None = None,
    budget_seconds: float | None = None,
    exhaustive: bool = False,
    retune: bool = False,
) -> list[ProblemReport]:
    """Does what `tilewright tune` does, in this process and in any mode."""
    lines: list[_native.WorkloadLine] = []
    network_steps: list[int] = []
    for source in sources:
        first = sum(len(line.problems) for line in lines)
        if isinstance(source, Network):
            steps = _steps_of(source)
            distinct = list(dict.fromkeys(steps))
            network_steps += [first + distinct.index(step) for step in steps]
        lines += _lines_of([source])
    return _native.tune(
        runtime or Runtime.shared(),
        target,
        lines,
        network_steps,
        budget_seconds,
        exhaustive,
        retune,
    )


def explain(
    *sources: Source, target: str | None = None, runtime: Runtime | None = None
) -> list[ProblemReport]:
    """What would run for each problem, and why. It compiles and runs nothing."""
    return _native.explain(runtime or Runtime.shared(), target, _lines_of(sources))


def preload(*sources: Source, target: str | None = None, runtime: Runtime | None = None) -> None:
    """Does all that the problems' first calls would but launch, and keeps their kernels loaded."""
    _native.preload(runtime or Runtime.shared(), target, _lines_of(sources))


def _steps_of(network: Network) -> list[str]:
    plan = network.plan()
    return [str(step.problem) for step in (*plan.steps, *plan.rivals) if step.problem is not None]


def _lines_of(sources: Iterable[Source]) -> list[_native.WorkloadLine]:
    lines: list[_native.WorkloadLine] = []
    for number, source in enumerate(sources, 1):
        if isinstance(source, Network):
            texts = list(dict.fromkeys(_steps_of(source)))
        elif isinstance(source, ProblemLine) or (isinstance(source, str) and "[" in source):
            texts = [each for each in str(source).splitlines() if not ProblemLine.is_blank(each)]
        else:
            lines += _native.read_workload(os.fspath(source))
            continue
        lines += [_native.WorkloadLine(text, f"argument {number}") for text in texts]
    return lines
