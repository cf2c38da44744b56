"""How the tensors of NumPy and other DLPack libraries go into a call, and come out of it."""

import sys
from collections.abc import Sequence
from typing import Any

from . import _native

_DLPACK_CUDA = 2
_DLPACK_ROCM = 10
_CUDA_DEFAULT_STREAM = 1  # DLPack's name for it


def is_torch(tensor: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(tensor, torch.Tensor)


def is_numpy(tensor: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(tensor, (numpy.ndarray, numpy.generic))


def is_compiling() -> bool:
    """Whether torch.compile or torch.export is tracing the caller."""
    return "torch" in sys.modules and bool(sys.modules["torch"].compiler.is_compiling())


def export(tensor: Any, stream: int) -> Any:
    """What the native module takes for `tensor`, whose producer makes `stream` wait for it."""
    if tensor is None or type(tensor).__name__ == "PyCapsule":
        return tensor
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"a {type(tensor).__name__} is no tensor: it has no __dlpack__ method")
    if is_torch(tensor):
        tensor = tensor.detach()
    device_type = tensor.__dlpack_device__()[0]
    options = {}
    if device_type == _DLPACK_CUDA:
        options["stream"] = stream or _CUDA_DEFAULT_STREAM
    elif device_type == _DLPACK_ROCM:
        options["stream"] = stream
    try:
        return tensor.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before DLPack 1.0
        return tensor.__dlpack__(**options)


def export_input(tensor: Any, stream: int) -> Any:
    if is_numpy(tensor):
        tensor = sys.modules["numpy"].asarray(tensor)
        # Host arrays are copied in any case, so what the library cannot view costs little more.
        if not tensor.flags.aligned or any(stride < 0 for stride in tensor.strides):
            tensor = tensor.copy()
    return export(tensor, stream)


def like_input(first_input: Any, results: Sequence[_native.Tensor]) -> list[Any]:
    """The results as NumPy's arrays if the input is one, and NumPy has their dtype."""
    if not is_numpy(first_input):
        return list(results)
    numpy = sys.modules["numpy"]
    return [result if result.dtype == "bf16" else numpy.from_dlpack(result) for result in results]
