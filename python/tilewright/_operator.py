import functools
import sys
from collections.abc import Sequence
from types import MappingProxyType, ModuleType
from typing import Any

from . import _dlpack, _frameworks
from ._native import Operator as NativeOperator
from ._native import ProblemLine, Runtime, Shortcuts, list_operators
from ._spelling import SIZE_PARAMETERS, spell_call

INPUT_NAMES = {each.name: tuple(each.inputs) for each in list_operators()}


@functools.cache
def _torch_calls() -> ModuleType:
    from .torch import _operator_call

    return _operator_call


class Operator:
    """Any operator with its parameters. One object serves any number of shapes and threads."""

    _size: Sequence[int] | None = None  # a parameter that torch.compile may keep symbolic
    _input_names: Sequence[str] = ()  # unknown to one that is made inside a compiled function
    _shortcuts: Shortcuts | None = None  # from its first call on PyTorch's tensors

    def __init__(self, call: str, *, runtime: Runtime | None = None) -> None:
        """`call` is a problem line without tensors, such as "conv2d stride=2 padding=1"."""
        self._runtime = runtime
        if not _frameworks.is_compiling():
            self._native = NativeOperator(call, runtime)
            self._input_names = tuple(self._native.description.inputs)
            call = self._native.text
        self._name, _, self._parameters = call.partition(" ")

    @functools.cached_property
    def _native(self) -> NativeOperator:
        """For an operator that was unpickled, or made inside a compiled function."""
        size = {} if self._size is None else {SIZE_PARAMETERS[self._name]: self._size}
        return NativeOperator(spell_call(f"{self._name} {self._parameters}", size), self._runtime)

    def __repr__(self) -> str:
        return f"tilewright.op({self._native.text!r})"

    def __getstate__(self) -> dict[str, Any]:
        native = ("_native", "_shortcuts")
        return {key: value for key, value in vars(self).items() if key not in native}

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

        `stream` is a stream object or a native handle; by default PyTorch's or CuPy's current one.
        """
        inputs = self._in_order(tensors, named) if named or not tensors else tensors
        if (
            out is stream is workspace is None
            and "torch" in sys.modules
            and not sys.modules["torch"].compiler.is_dynamo_compiling()
            and self._shortcuts
            and (result := self._shortcuts.take(inputs)) is not None
        ):
            return result
        outputs = None if out is None else _as_sequence(out)
        if not (_frameworks.is_torch(inputs[0]) or (outputs and _frameworks.is_torch(outputs[0]))):
            if outputs is None and workspace is not None:
                raise TypeError(f"{self._name}: give `out` together with `workspace`")
            outputs = _dlpack.call(self._native, inputs, outputs, _handle_of(stream), workspace)
        elif _frameworks.is_compiling():
            from .torch._operator_call import dispatch

            outputs = dispatch(self, inputs, outputs)
        else:
            outputs = _torch_calls().call(self, inputs, outputs, _handle_of(stream), workspace)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def problem(self, *tensors: Any, out: Any = (), **named: Any) -> ProblemLine:
        """The line that names this call in a workload file."""
        return self._native.problem(self._exported(tensors, named), _export_all(out))

    def workspace_bytes(self, *tensors: Any, out: Any = (), **named: Any) -> int:
        """Chooses the kernels as a first call would, and returns the scratch that they need."""
        stream = _dlpack.current_stream(self._in_order(tensors, named))
        return self._native.workspace_bytes(
            self._exported(tensors, named), _export_all(out), stream
        )

    def tiling(self, *tensors: Any, **named: Any) -> MappingProxyType[str, Any]:
        """How a convolution would be cut up. Nothing is run or tuned."""
        return MappingProxyType(self._native.tiling(self._exported(tensors, named)))

    def _in_order(self, tensors: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        if not named:
            return tensors or (None,)
        names = self._input_names or _guess_names(INPUT_NAMES[self._name], len(tensors), named)
        rest = names[len(tensors) :]
        for name in named:
            if name not in rest:
                raise TypeError(
                    f"{self._name}: '{name}' is given twice, or is none of its tensors "
                    f"({', '.join(names)})"
                )
        return (*tensors, *[named.get(name) for name in rest])

    def _exported(self, tensors: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        return _export_all(self._in_order(tensors, named))


def _guess_names(fixed: Sequence[str], positional: int, named: dict[str, Any]) -> Sequence[str]:
    """An expression's operands follow the operator's own tensors, in alphabetical order."""
    operands = sorted([name for name in named if name not in fixed])
    return (*fixed, *["?"] * (positional - len(fixed)), *operands)


def _handle_of(stream: Any) -> int | None:
    return None if stream is None else _frameworks.handle_of(stream)


def _as_sequence(out: Any) -> Sequence[Any]:
    return out if isinstance(out, (tuple, list)) else (out,)


def _export_all(tensors: Any) -> list[Any]:
    """For a query, which touches none of them."""
    return [_dlpack.export(tensor, 0) for tensor in _as_sequence(tensors)]


def op(call: str, *, runtime: Runtime | None = None) -> Operator:
    """The operator of a problem line without tensors, such as "conv2d stride=2 padding=1"."""
    return Operator(call, runtime=runtime)
