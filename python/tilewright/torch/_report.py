"""What Tilewright served of one call, what it left to PyTorch, and why."""

from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import nn


class Entry(NamedTuple):
    layer: str  # the module's path in the model, if it has one
    operator: str
    cause: str = ""  # why it was left


@dataclass
class Report:
    served: list[Entry] = field(default_factory=list)
    left: list[Entry] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    """Each problem line that ran, with its first layer. A network's are fused."""
    notes: list[str] = field(default_factory=list)
    layers: dict[nn.Module, str] = field(default_factory=dict, repr=False)
    """Each module's path in the model."""

    def __str__(self) -> str:
        counts = Counter(each.operator for each in self.served).most_common()
        lines = [f"Tilewright served {len(self.served)}, as {len(self.problems)} problems"]
        lines += [f"  {count:4} {operator}" for operator, count in counts]
        lines += [f"PyTorch kept {len(self.left)}", self.what_was_left(), *self.notes]
        return "\n".join(filter(None, lines))

    def what_was_left(self) -> str:
        layers: dict[tuple[str, str], list[str]] = {}
        for each in self.left:
            layers.setdefault((each.operator, each.cause), []).append(each.layer)
        lines = []
        for (operator, cause), names in layers.items():
            place = f" in {names[0]}{', ...' * (len(set(names)) > 1)}" if names[0] else ""
            lines.append(f"  {len(names):4} {operator}{place}: {cause}")
        return "\n".join(lines)


current: ContextVar[Report | None] = ContextVar("report", default=None)


def report(model: Callable[..., Any], /, *inputs: Any, **named: Any) -> Report:
    """Calls a compiled or accelerated model once, and says what served each part of it."""
    from ._accelerate import left_alone

    result = Report()
    if isinstance(model, nn.Module):
        result.layers = {module: name for name, module in model.named_modules()}
        result.left += left_alone(model)
    token = current.set(result)
    try:
        model(*inputs, **named)
    finally:
        current.reset(token)
    return result
