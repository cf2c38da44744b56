"""torch.compile(model, backend="tilewright"): networks for what they serve, else Inductor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Options:
    inductor: dict[str, Any]  # its settings, from the mode and from the options that are not ours
    strict: bool = False
    constant_weights: bool = True
    target: str | None = None


def compile_graph(
    module: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    from . import _inference, _training  # they import Dynamo, which takes seconds

    theirs = dict(options or {})
    ours = {
        key: theirs.pop(key) for key in ("strict", "constant_weights", "target") if key in theirs
    }
    settings = Options(torch._TorchCompileInductorWrapper(mode, theirs, None).config, **ours)
    half = _training if _training.records_gradients(module) else _inference
    return half.compile_module(module, examples, settings)  # type: ignore[no-any-return]


def register() -> None:
    """An installed wheel has an entry point, and Dynamo refuses a name that it is given twice."""
    from importlib.metadata import entry_points

    if not entry_points(group="torch_dynamo_backends", name="tilewright"):
        from torch._dynamo import register_backend

        register_backend(compile_graph, name="tilewright")
