"""What was decided for a graph's nodes, for the report and for `strict`."""

import operator
from collections.abc import Iterable

from torch.fx import Node

from ..._native import InvalidArgument
from .._import import place_of
from .._report import Entry, Report


def _entry(node: Node, cause: str = "") -> Entry:
    return Entry(place_of(node), str(getattr(node.target, "overloadpacket", node.target)), cause)


def summarize(served: Iterable[Node], left: dict[Node, str], strict: bool) -> Report:
    summary = Report(
        [_entry(node) for node in served if node.target is not operator.getitem],
        [_entry(node, cause) for node, cause in left.items()],
    )
    if strict and left:
        raise InvalidArgument(f"strict: nodes are left to PyTorch\n{summary.what_was_left()}")
    return summary


def add(summary: Report, report: Report) -> None:
    report.served += summary.served
    report.left += summary.left
    report.problems += summary.problems
