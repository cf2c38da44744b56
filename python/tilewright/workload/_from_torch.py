from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .._native import list_operators
from .._spelling import spell_call
from ..torch._modules import transposed_shape
from ..torch._shapes import describe
from ..torch._state import allows_tf32
from . import Workload

_OPERATORS = {each.name: each for each in list_operators()}
_RENAMED = {"linalg_vector_norm": "vector_norm"}
_OUR_OWN = ("allow_tf32", "activation", "constant_weight", "target", "scratch_limit")
_TRANSPOSED = {"stride": 1, "padding": 0, "output_padding": 0, "groups": 1, "dilation": 1}
# PyTorch's positional arguments, where they are not in the order of our parameters.
_POSITIONS = {
    "var": ("dim", "unbiased", "keepdim"),
    "std": ("dim", "unbiased", "keepdim"),
    "var_mean": ("dim", "unbiased", "keepdim"),
    "conv_transpose": tuple(_TRANSPOSED),
}
_KEYWORDS = {"self": "input", "x": "input", "axis": "dim", "keepdims": "keepdim"}


def _name_arguments(name: str, values: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
    tensors = ("input", "weight", "bias") if name.startswith("conv") else ("input",)
    positions = _POSITIONS.get(name[:-2] if name.startswith("conv_transpose") else name)
    if positions is None:
        positions = tuple(p.name for p in _OPERATORS[name].parameters if p.name not in _OUR_OWN)
    given = dict(zip((*tensors, *positions), values, strict=False))
    given.update({_KEYWORDS.get(key, key): value for key, value in named.items()})
    if "unbiased" in positions and isinstance(given.get("dim"), bool):
        given["unbiased"] = given.pop("dim")
    if "unbiased" in given:
        given["correction"] = int(given.pop("unbiased"))
    ignored = ("_stacklevel", "return_indices", "out")
    return {key: value for key, value in given.items() if value is not None and key not in ignored}


def _as_backward_input(given: dict[str, Any]) -> dict[str, Any]:
    geometry = SimpleNamespace(**{key: given.get(key, usual) for key, usual in _TRANSPOSED.items()})
    given.pop("output_padding", None)
    gradient = given.pop("input")
    shape = transposed_shape(gradient.shape, given["weight"].shape, geometry)
    return {"grad_output": gradient, "input_size": shape, **given}


def _line(name: str, values: Sequence[Any], named: dict[str, Any]) -> str:
    given = _name_arguments(name, values, named)
    if name.startswith("conv_transpose"):
        name, given = f"conv{name[-2:]}_backward_input", _as_backward_input(given)
    if name.startswith("conv"):
        given["allow_tf32"] = allows_tf32()
    for key, value in given.items():
        if isinstance(value, torch.Tensor):
            given[key] = describe(value)
    return spell_call(name, given)


class _Recorder(TorchFunctionMode):
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.layers = [""]

    def enter(self, name: str) -> None:
        self.layers.append(name)

    def leave(self, *_: Any) -> None:
        self.layers.pop()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").removesuffix(".default")
        name = _RENAMED.get(name, name)
        if name in _OPERATORS or name.startswith("conv_transpose"):
            with self.workload.skipping_refusals(self.layers[-1] or name):
                self.workload.add(_line(name, args, kwargs or {}), self.layers[-1])
        return result


def record(workload: Workload, model: Any, inputs: Sequence[Any]) -> None:
    recorder = _Recorder(workload)
    hooks = []
    for name, module in model.named_modules() if isinstance(model, torch.nn.Module) else ():
        hooks.append(module.register_forward_pre_hook(lambda *_, name=name: recorder.enter(name)))
        hooks.append(module.register_forward_hook(recorder.leave))
    try:
        with torch.no_grad(), recorder:
            model(*inputs)
    finally:
        for hook in hooks:
            hook.remove()
