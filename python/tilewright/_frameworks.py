"""Telling the array libraries apart, and finding their streams, without importing any."""

import sys
from collections.abc import Callable
from typing import Any

# Gives the handle of a library's current stream on one device.
CurrentStream = Callable[[], int]


def is_torch(tensor: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(tensor, torch.Tensor)


def is_numpy(tensor: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(tensor, (numpy.ndarray, numpy.generic))


def is_cupy(tensor: Any) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(tensor, cupy.ndarray)


def is_compiling() -> bool:
    """Whether torch.compile or torch.export is tracing the caller."""
    return "torch" in sys.modules and bool(sys.modules["torch"].compiler.is_compiling())


def handle_of(stream: Any) -> int:
    """The native handle of what `stream=` takes."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        stream = (protocol() if callable(protocol) else protocol)[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"stream is {stream!r}; give a stream object or its native handle")
    return handle


def current_stream_of(tensor: Any) -> CurrentStream | None:
    """None for a tensor on the host, or of a library that does not say where its work goes."""
    if is_cupy(tensor):
        index = tensor.device.id
        return lambda: int(sys.modules["cupy"].cuda.get_current_stream(index).ptr)
    if is_torch(tensor) and tensor.is_cuda:
        index = tensor.get_device()
        return lambda: int(sys.modules["torch"].cuda.current_stream(index).cuda_stream)
    return None


def find_stream(handle: int, device_index: int) -> object | None:
    """An object that keeps the stream behind `handle` from being destroyed, if there is one."""
    if cupy := sys.modules.get("cupy"):
        stream = cupy.cuda.get_current_stream(device_index)
        if stream.ptr == handle and isinstance(stream, cupy.cuda.Stream):
            return stream  # type: ignore[no-any-return]
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        stream = torch.cuda.current_stream(device_index)
        # PyTorch's own streams last for good. One that it only wraps has its handle for an id.
        if stream.cuda_stream == handle != stream.stream_id:
            return stream  # type: ignore[no-any-return]
    return None
