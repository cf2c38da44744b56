import sys
from collections.abc import Sequence
from types import MappingProxyType, ModuleType
from typing import Any

from . import _frameworks, _native

INPUT_NAMES = {each.name: tuple(each.inputs) for each in _native.list_operators()}


def _torch_call() -> ModuleType:
    if "tilewright._torch_call" not in sys.modules:
        from . import _torch_call  # noqa: F401
    return sys.modules["tilewright._torch_call"]


class Operator:
    """Any operator with its parameters. One object serves any number of shapes and threads."""

    def __init__(self, call: str, *, runtime: _native.Runtime | None = None) -> None:
        """`call` is a problem line without tensors, such as "conv2d stride=2 padding=1"."""
        if not _frameworks.is_compiling():
            self._native = _native.Operator(call, runtime)
            call = self._native.text
        self._name, _, self._parameters = call.partition(" ")

    def __repr__(self) -> str:
        return f"tilewright.op({self._native.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return op, (self._native.text,)

    def __deepcopy__(self, memo: Any) -> "Operator":
        return self

    def __call__(
        self,
        *tensors: Any,
        out: Any = None,
        stream: Any = None,
        workspace: Any = None,
        **named: Any,
    ) -> Any:
        """Returns the output, or a tuple of two. `out` gives the caller's own, in the same form.

        `stream` is a torch.cuda.Stream or a native handle; by default PyTorch's current stream.
        """
        inputs = self._in_order(tensors, named)
        if _frameworks.is_compiling() and out is None:
            from ._torch_library import traced_call

            return traced_call(self._name, self._parameters, inputs)
        stream = getattr(stream, "cuda_stream", stream)
        outputs = None if out is None else _as_sequence(out)
        if _frameworks.is_torch(inputs[0]):
            outputs = _torch_call().call(self._native, inputs, outputs, stream, workspace)
        else:
            outputs = self._call_through_dlpack(inputs, outputs, stream or 0, workspace)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def problem(self, *tensors: Any, out: Any = (), **named: Any) -> _native.ProblemLine:
        """The line that names this call in a workload file."""
        return self._native.problem(self._exported(tensors, named), _export_all(out, 0))

    def workspace_bytes(self, *tensors: Any, out: Any = (), **named: Any) -> int:
        """Chooses the kernels as a first call would, and returns the scratch that they need."""
        inputs = self._exported(tensors, named)
        stream = _torch_call().current_stream(tensors) if "torch" in sys.modules else 0
        return self._native.workspace_bytes(inputs, _export_all(out, stream), stream)

    def tiling(self, *tensors: Any, **named: Any) -> MappingProxyType[str, Any]:
        """How a convolution would be cut up. Nothing is run or tuned."""
        return MappingProxyType(self._native.tiling(self._exported(tensors, named)))

    def _in_order(self, tensors: tuple[Any, ...], named: dict[str, Any]) -> Sequence[Any]:
        if not named:
            return tensors or (None,)
        rest = INPUT_NAMES[self._name][len(tensors) :]
        for name in named:
            if name not in rest:
                raise TypeError(
                    f"{self._name}: '{name}' is given twice, or is none of its tensors "
                    f"({', '.join(INPUT_NAMES[self._name])})"
                )
        return (*tensors, *[named.get(name) for name in rest])

    def _exported(self, tensors: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        export = _torch_call().export_input if "torch" in sys.modules else _frameworks.export_input
        return [export(tensor, 0) for tensor in self._in_order(tensors, named)]

    def _call_through_dlpack(
        self, tensors: Sequence[Any], outputs: Sequence[Any] | None, stream: int, workspace: Any
    ) -> Sequence[Any]:
        inputs = [_frameworks.export_input(tensor, stream) for tensor in tensors]
        if outputs is None:
            if workspace is not None:
                raise TypeError(f"{self._name}: give `out` together with `workspace`")
            return _frameworks.like_input(tensors[0], self._native.call(inputs, stream))
        scratch = _frameworks.export(workspace, stream)
        self._native.run(inputs, _export_all(outputs, stream), stream, scratch)
        return outputs


def _as_sequence(out: Any) -> Sequence[Any]:
    return out if isinstance(out, (tuple, list)) else (out,)


def _export_all(out: Any, stream: int) -> list[Any]:
    return [_frameworks.export(tensor, stream) for tensor in _as_sequence(out)]


def op(call: str, *, runtime: _native.Runtime | None = None) -> Operator:
    """The operator of a problem line without tensors, such as "conv2d stride=2 padding=1"."""
    return Operator(call, runtime=runtime)
