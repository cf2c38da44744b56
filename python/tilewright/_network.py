"""A whole network: fused, with its memory planned, and replayed as one recording."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _dlpack, _frameworks, _native


class Network:
    """One object serves any number of shapes and threads."""

    def __init__(
        self,
        text: str,
        constants: Mapping[str, Any],
        *,
        target: str | None = None,
        runtime: _native.Runtime | None = None,
        resident: Mapping[str, Any] | None = None,
    ) -> None:
        """From a graph's text, and the tensors that it calls constants, which are copied.

        `target` is the device for calls on host tensors. `resident` has device tensors that hold
        the values of some constants, and will go on to: kernels read those there if they can.
        """
        exported = {name: _dlpack.export(_on_host(each), 0) for name, each in constants.items()}
        lent = {name: _dlpack.export(each, 0) for name, each in (resident or {}).items()}
        self._native = _native.Network(_native.Graph.parse(text, exported), target, runtime, lent)

    @property
    def text(self) -> str:
        return self._native.graph.text()

    @property
    def input_names(self) -> list[str]:
        return self._native.graph.input_names

    @property
    def output_names(self) -> list[str]:
        return self._native.graph.output_names

    def __repr__(self) -> str:
        return f"<tilewright.Network from {self.input_names} to {self.output_names}>"

    def __call__(self, *inputs: Any, out: Any = None, stream: Any = None) -> Any:
        """Returns the output, or a tuple of several. `out` and `stream` are as for an operator."""
        outputs: Any = out if out is None or isinstance(out, (tuple, list)) else (out,)
        handle = None if stream is None else _frameworks.handle_of(stream)
        if inputs and _frameworks.is_torch(inputs[0]):
            from .torch._network_call import call

            outputs = call(self._native, inputs, outputs, handle)
        else:
            outputs = _dlpack.call(self._native, inputs, outputs, handle, None)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def plan(self, *inputs: Any, out: Sequence[Any] = ()) -> _native.NetworkPlan:
        """What a call on such inputs, or on the graph's examples, would run. It needs no device."""
        return self._native.plan(
            *[[_dlpack.export(each, 0) for each in some] for some in (inputs, out)]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        self._native.graph.save(os.fspath(path))


def _on_host(tensor: Any) -> Any:
    """The library reads a constant at once, and would not wait for its producer's stream."""
    if _frameworks.is_torch(tensor):
        return tensor.cpu()
    return tensor.get() if _frameworks.is_cupy(tensor) else tensor


def load(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    runtime: _native.Runtime | None = None,
) -> Network:
    """A saved network. It needs no PyTorch."""
    network = object.__new__(Network)
    network._native = _native.Network(_native.Graph.load(os.fspath(path)), target, runtime, {})
    return network
