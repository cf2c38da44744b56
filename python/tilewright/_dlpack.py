"""A call on any library's tensors: after their producers, and before their consumers."""

import sys
from collections.abc import Sequence
from typing import Any

from . import _frameworks, _native, _streams
from ._tensor import Tensor

_CUDA, _ROCM, _CUDA_MANAGED = 2, 10, 13  # DLPack's device types
_NO_ORDERING = -1


def export(tensor: Any, stream: int, *, is_output: bool = False) -> Any:
    """What the native module takes for `tensor`.

    A library whose streams are not known is asked to make `stream` wait for the tensor.
    """
    if tensor is None or type(tensor).__name__ == "PyCapsule":
        return tensor
    if isinstance(tensor, Tensor):
        return tensor._native
    if _frameworks.is_torch(tensor):
        from .torch._call import export as export_torch

        return export_torch(tensor, is_output)
    if _frameworks.is_numpy(tensor):
        tensor = viewable_array(tensor, is_output)
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"a {type(tensor).__name__} is no tensor: it has no __dlpack__ method")
    options = {}
    if _frameworks.is_cupy(tensor):
        options["stream"] = _NO_ORDERING
    elif (device_type := tensor.__dlpack_device__()[0]) in (_CUDA, _CUDA_MANAGED):
        options["stream"] = stream or _streams.LEGACY
    elif device_type == _ROCM:
        options["stream"] = stream
    try:
        return tensor.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before DLPack 1.0
        return tensor.__dlpack__(**options)


def viewable_array(array: Any, is_output: bool = False) -> Any:
    """A NumPy array in a form that DLPack can describe."""
    numpy = sys.modules["numpy"]
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise _native.InvalidArgument(f"an array is of {array.dtype}; convert it to float32")
    if hasattr(array, "mask") and numpy.any(array.mask):
        raise _native.InvalidArgument(
            "an array has masked elements, and no operator takes a mask; fill them in first"
        )
    is_viewable = array.dtype.isnative and array.flags.aligned
    if is_output and not is_viewable:
        raise _native.InvalidArgument("an output is unaligned, or not in the machine's byte order")
    if is_output:
        return array
    # Host arrays are copied in any case, so what the library cannot view costs little more.
    if is_viewable and min(array.strides, default=0) >= 0:
        return numpy.asarray(array)
    return numpy.array(array, array.dtype.newbyteorder("="), order="C")


def current_stream(tensors: Sequence[Any]) -> int:
    """That of the first tensor whose library has one, and else the default stream."""
    current = _library_of(tensors)
    return current() if current else _streams.DEFAULT


def call(
    operator: _native.Operator | _native.Network,
    inputs: Sequence[Any],
    outputs: Sequence[Any] | None,
    stream: int | None,
    workspace: Any,
) -> Sequence[Any]:
    tensors = [each for each in (*inputs, *(outputs or ()), workspace) if each is not None]
    is_stream_given = stream is not None
    if stream is None:
        stream = current_stream(tensors)
    read = [export(tensor, stream) for tensor in inputs]
    written = [export(tensor, stream, is_output=True) for tensor in outputs or ()]
    scratch = export(workspace, stream, is_output=True)
    device, size = operator.locate(read, written)
    if device.is_host:  # the call waits
        if outputs is None:
            return _like_input(inputs[0], [Tensor(each) for each in operator.call(read, stream)])
        operator.run(read, written, stream, scratch)
        return outputs

    is_capturing = device.is_capturing(stream)
    others = _streams_of(tensors) - {stream}
    if is_capturing:  # whoever launches the graph orders it with what is outside
        others = set(filter(device.is_capturing, others))
    _streams.order(device, others, [stream])
    for tensor in tensors:
        if isinstance(tensor, Tensor):
            tensor._order_before(stream)

    library = _library_of(tensors)
    if outputs is not None:
        results = outputs
        operator.run(read, written, stream, scratch)
    elif is_capturing:
        results = [Tensor(each, None, library) for each in operator.call(read, stream)]
    else:
        pool = _streams.pool_stream(device, stream)
        written = operator.allocate(read, pool)
        _streams.order(device, [pool.handle], [stream])
        results = [Tensor(each, pool, library) for each in written]
        operator.run(read, written, stream, None)

    _streams.order(device, [stream], others)
    finished = None if is_capturing else device.record(stream)
    for result in results:
        if isinstance(result, Tensor):
            result._written, result._captured_on = finished, stream if is_capturing else None
    if finished and not is_stream_given and not all(map(_has_known_consumers, results)):
        finished.synchronize()
    elif finished:
        exported = (read, scratch) if outputs is None else (read, written, scratch)
        _streams.in_flight.add(finished, (tensors, exported), size, device.memory_bytes)
    return _like_input(inputs[0], results) if outputs is None else results


def _current_stream_of(tensor: Any) -> _frameworks.CurrentStream | None:
    if isinstance(tensor, Tensor):
        return tensor._current_stream
    return _frameworks.current_stream_of(tensor)


def _library_of(tensors: Sequence[Any]) -> _frameworks.CurrentStream | None:
    return next(filter(None, map(_current_stream_of, tensors)), None)


def _streams_of(tensors: Sequence[Any]) -> set[int]:
    """Those on which the tensors are known to be used."""
    streams = {current() for current in map(_current_stream_of, tensors) if current}
    return streams.union(*[each._consumers for each in tensors if isinstance(each, Tensor)])


def _has_known_consumers(output: Any) -> bool:
    """DLPack cannot make a producer's stream wait, so for any other the host has to."""
    if isinstance(output, Tensor):
        return not output._has_unknown_consumer
    return _frameworks.current_stream_of(output) is not None


def _like_input(first_input: Any, results: Sequence[Tensor]) -> Sequence[Any]:
    """The results as NumPy's arrays if the input is one, and NumPy has their dtype."""
    if not _frameworks.is_numpy(first_input):
        return results
    numpy = sys.modules["numpy"]
    return [result if result.dtype == "bf16" else numpy.from_dlpack(result) for result in results]
