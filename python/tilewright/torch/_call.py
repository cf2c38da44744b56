"""A call on plain PyTorch tensors, with its current stream and its allocator."""

import weakref
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import starmap
from typing import Any

import torch
from torch._C import _to_dlpack as to_dlpack
from torch.autograd.graph import increment_version

from .. import _dlpack, _native
from . import _state

DTYPES: dict[str, torch.dtype] = {
    ours: getattr(torch, name) for ours, name in _native.DTYPES.items()
}

Runnable = _native.Operator | _native.Network
Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]  # a shape, strides and a dtype

_MOST_SIGNATURES = 256
_known_layouts: weakref.WeakKeyDictionary[Runnable, dict[bytes | None, list[Layout]]]
_known_layouts = weakref.WeakKeyDictionary()
_is_deterministic = False


def _public_stream(index: int) -> int:
    return int(torch.cuda.current_stream(index).cuda_stream)


# The public way builds a Stream object, which takes longer than a launch.
_raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", _public_stream)
# What Inductor's programs allocate with: on the current device, past the dispatcher.
_empty_strided_cuda = torch._C._dynamo.guards._empty_strided_cuda  # type: ignore[attr-defined]


def export(tensor: torch.Tensor, is_output: bool) -> Any:
    """For a call that PyTorch does not see, such as one whose first input is NumPy's."""
    if not is_output:
        return to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor)
    if tensor.is_neg() or (tensor.requires_grad and torch.is_grad_enabled()):
        raise _native.InvalidArgument("an output requires gradients, or is a negated view")
    increment_version(tensor)
    return to_dlpack(tensor)


def _as_capsules(tensors: Sequence[Any]) -> list[Any]:
    return [None if each is None else to_dlpack(each) for each in tensors]


# From PyTorch 2.10 the native module reads tensors themselves.
exported: Callable[[Sequence[Any]], list[Any]] = (
    _as_capsules if _native.needs_capsules(torch.Tensor) else list
)


def call(
    operator: Runnable, tensors: Sequence[Any], layouts: Sequence[Layout] | None = None
) -> list[torch.Tensor]:
    """Allocates the outputs and runs. The tensors are PyTorch's, or None."""
    inputs, index = exported(tensors), tensors[0].get_device()
    outputs = allocate(layouts or _layouts(operator, inputs), index)
    _run(operator, index, inputs, exported(outputs))
    return outputs


def run(operator: Runnable, tensors: Sequence[Any], outputs: Sequence[torch.Tensor]) -> None:
    _run(operator, tensors[0].get_device(), exported(tensors), exported(outputs))


def call_with(
    operator: Runnable,
    tensors: Sequence[Any],
    outputs: Sequence[Any] | None,
    stream: int | None,
    workspace: Any,
) -> Sequence[Any]:
    """With the caller's outputs, stream or scratch, or with other libraries' tensors."""
    first = tensors[0]
    given = [each for each in (*tensors, *(outputs or ())) if each is not None]
    if (
        stream is None
        and workspace is None
        and all(
            [
                _state.is_plain(each) and (each.is_cpu or each.device == first.device)
                for each in given
            ]
        )
    ):
        if outputs is None:
            return call(operator, tensors)
        for output in outputs:
            increment_version(output)
        run(operator, tensors, outputs)
        return outputs
    if outputs is None:
        inputs = [_dlpack.export(each, stream or 0) for each in tensors]
        outputs = allocate(_layouts(operator, inputs), first.get_device())
    return _dlpack.call(operator, tensors, outputs, stream, workspace)


def _layouts(operator: Runnable, inputs: list[Any]) -> list[Layout]:
    """Remembered, since the rules take longer than a launch."""
    known = _known_layouts.get(operator)
    if known is None or len(known) == _MOST_SIGNATURES:
        known = _known_layouts[operator] = {}
    if layouts := known.get(signature := _native.signature_of(inputs)):
        return layouts
    specs = operator.output_specs(inputs)
    layouts = [(shape, strides, DTYPES[dtype]) for dtype, shape, strides in specs]
    if signature is not None:
        known[signature] = layouts
    return layouts


def allocate(layouts: Sequence[Layout], index: int) -> list[torch.Tensor]:
    """On the GPU of that index, or for -1 on the host."""
    if index >= 0 and index == torch._C._cuda_getDevice():
        return list(starmap(_empty_strided_cuda, layouts))
    device = "cpu" if index < 0 else index
    return [torch.empty_strided(*layout, dtype=dtype, device=device) for *layout, dtype in layouts]


@cache
def _scratch_allocator(index: int) -> Callable[[int], Any]:
    return lambda size: exported(allocate([((size,), (1,), torch.bool)], index))[0]


def _follow_determinism() -> None:
    global _is_deterministic
    if torch._C._get_deterministic_algorithms() is not _is_deterministic:
        _is_deterministic = not _is_deterministic
        _native.Runtime.shared().freeze_kernels(_is_deterministic)


def _run(operator: Runnable, index: int, inputs: list[Any], outputs: list[Any]) -> None:
    _follow_determinism()
    if index < 0:
        return operator.run(inputs, outputs, 0, None)
    operator.run(inputs, outputs, _raw_stream(index), _scratch_allocator(index))


def _admits_state() -> bool:
    _follow_determinism()
    return not _state.is_observed()


_CONDITIONS = _native.Conditions(
    plain_types=_state.PLAIN_TYPES,
    # While these hold, `admits_state` would do nothing and say yes, and so is not asked.
    usual_state=[
        *_state.UNOBSERVED,
        (torch._C._get_deterministic_algorithms, False),
        (partial(globals().get, "_is_deterministic"), False),
    ],
    admits_state=_admits_state,
    records_gradients=torch.is_grad_enabled,
    to_capsule=None if exported is list else to_dlpack,
)


def new_shortcuts() -> _native.Shortcuts:
    """For calls that only kernels have to see, by all that their tensors have but addresses."""
    return _native.Shortcuts(_CONDITIONS)


def launch_for(
    operator: _native.Operator, inputs: Sequence[Any], outputs: Sequence[torch.Tensor]
) -> _native.Launch:
    """What `call` does, for tensors like these."""
    index = outputs[0].get_device()
    is_current = index >= 0 and index == torch._C._cuda_getDevice()
    makers = [
        partial(_empty_strided_cuda, tuple(each.shape), each.stride(), each.dtype)
        if is_current
        else partial(
            torch.empty_strided, each.shape, each.stride(), dtype=each.dtype, device=each.device
        )
        for each in outputs
    ]
    examples = exported(inputs), exported(outputs)
    if index < 0:
        return _native.Launch(operator, *examples, makers, lambda: 0, None, [])
    stays_current = [(torch._C._cuda_getDevice, index)] if is_current else []
    stream = partial(_raw_stream, index)
    # Asking on each call would take a twentieth of its time. Should a later kernel want scratch
    # after all, it gets the runtime's own.
    scratch = _scratch_allocator(index) if operator.workspace_bytes(*examples, stream()) else None
    return _native.Launch(operator, *examples, makers, stream, scratch, stays_current)
