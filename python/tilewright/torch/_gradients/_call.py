"""What a derivative knows of the forward call, and the two ways in which it can compute."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _native
from ..._spelling import SIZE_PARAMETERS, spell_call

Tensors = Mapping[str, Tensor]
Gradients = Mapping[str, Tensor | None]  # by the input's name; one that is absent is zero

_PLACEMENT = ("target", "scratch_limit")


class Signature(NamedTuple):
    inputs: Sequence[str]
    outputs: Sequence[str]
    arguments: Mapping[str, str]  # as the library spells them, with the defaults


@functools.lru_cache(maxsize=1024)
def signature_of(text: str, size_rank: int | None = None) -> Signature:
    """A size that goes apart from the text may be symbolic, so only its rank is given."""
    size_parameter = SIZE_PARAMETERS.get(text.split()[0])
    if size_parameter and size_rank is not None:
        text = spell_call(text, {size_parameter: [1] * size_rank})
    operator = _native.Operator(text)
    description = operator.description
    arguments = {each.name: each.default_value for each in description.parameters}
    arguments |= dict(item.split("=", 1) for item in operator.text.split()[1:])
    arguments.pop(size_parameter or "", None)
    return Signature(description.inputs, description.outputs, arguments)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Mapping[str, str]
    follow_tf32: bool
    dtype: torch.dtype  # of the first input
    outputs: Sequence[str]
    shapes: Mapping[str, Sequence[Any]]  # of the inputs that were given, and of the outputs
    needed: Collection[str]  # the inputs whose gradients are asked for
    tensors: Tensors = field(default_factory=dict)  # those that the derivative has kept

    def numbers(self, name: str, count: int = 1) -> list[int]:
        """A single number stands for `count` of them, and `none` for an empty list."""
        text = self.arguments.get(name, "none").strip("[]")
        numbers = [] if text in ("", "none") else [int(each) for each in text.split(",")]
        return numbers * count if len(numbers) == 1 else numbers

    def run(self, name: str, *tensors: Tensor | None, shape: Any = None, **parameters: Any) -> Any:
        """Another operator, with this call's placement and precision. `shape` is its output's."""
        inherited = {key: self.arguments[key] for key in _PLACEMENT}
        named: dict[str, Any] = {} if shape is None else {"size": list(shape)}
        if "allow_tf32" in self.arguments and ("conv" in name or name in ("matmul", "linear")):
            inherited["allow_tf32"] = self.arguments["allow_tf32"]
            named["follow_tf32"] = self.follow_tf32
            if self.follow_tf32:
                parameters["allow_tf32"] = "none"
        given = {
            key: each
            for key, each in (inherited | parameters).items()
            if each != "none" or key == "output_size"  # which has no default
        }
        operator = getattr(torch.ops.tilewright, name)
        return operator(*tensors, parameters=spell_call("", given), **named)

    def recompute(self, forward: Callable[[Tensors], Any], *gradients: Tensor | None) -> Gradients:
        """Has autograd differentiate `forward`, which gives the call's results again."""
        creates_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            # One tensor may be several of the inputs, and each has its own gradient.
            tensors = {name: self.tensors[name] for name in self.needed}
            sources = {
                name: each.view_as(each) if creates_graph else each.detach().requires_grad_()
                for name, each in tensors.items()
            }
            results = forward({**self.tensors, **sources})
            results = results if isinstance(results, (tuple, list)) else [results]
            pairs = [
                (result.expand(gradient.shape), gradient.to(result.dtype))
                for result, gradient in zip(results, gradients, strict=True)
                if gradient is not None and result.requires_grad
            ]
        if not pairs:
            return {}
        outputs, seeds = zip(*pairs, strict=True)
        found = torch.autograd.grad(
            outputs, list(sources.values()), seeds, create_graph=creates_graph, allow_unused=True
        )
        return dict(zip(sources, found, strict=True))


class Derivative(NamedTuple):
    # Takes the call and the gradient of each output. One of two may be None.
    backward: Callable[..., Gradients]
    # The names of the inputs and outputs that it reads. None stands for all inputs.
    keeps: Collection[str] | None = ()
