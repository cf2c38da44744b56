"""Has the execution provider write its own problems, so they are the ones that a session runs."""

import tempfile
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .._native import InvalidArgument
from ..onnxruntime import add_provider
from . import Workload

_SKIPPED = "# skipped "
_DTYPES = {"float": "float32", "double": "float64"}
_ONNX_BFLOAT16 = 16
_ERRORS_ONLY = 3


def _extents(argument: Any) -> list[int | str]:
    """A free extent without a name is called after its place: "x[2]"."""
    return [
        f"{argument.name}[{axis}]" if extent is None else extent
        for axis, extent in enumerate(argument.shape)
    ]


def _example(argument: Any, sizes: Mapping[str, int], value: Any) -> Any:
    shape = [sizes[each] if isinstance(each, str) else each for each in _extents(argument)]
    dtype = argument.type.removeprefix("tensor(").removesuffix(")")
    try:
        array = np.full(
            shape, value, "float32" if dtype == "bfloat16" else _DTYPES.get(dtype, dtype)
        )
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"{argument.name} is {argument.type}{shape}: {error}") from error
    if dtype != "bfloat16":
        return array
    return (array.view(np.uint32) >> 16).astype(np.uint16)


def _run(session: Any, sizes: Mapping[str, int], values: Mapping[str, Any]) -> None:
    inputs = session.get_inputs()
    names = {extent for each in inputs for extent in _extents(each) if isinstance(extent, str)}
    if names != set(sizes):
        wanted = " ".join(f"--size {name}=N" for name in sorted(names)) or "no --size"
        raise InvalidArgument(f"the model's inputs take {wanted}, but {sorted(sizes)} are given")
    if unknown := set(values) - {each.name for each in inputs}:
        raise InvalidArgument(f"the model has no input called {', '.join(sorted(unknown))}")

    arrays = [_example(each, sizes, values.get(each.name, 1)) for each in inputs]
    feed = {
        each.name: onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, _ONNX_BFLOAT16)
        if each.type == "tensor(bfloat16)"
        else onnxruntime.OrtValue.ortvalue_from_numpy(array)
        for each, array in zip(inputs, arrays, strict=True)
    }
    session.run_with_ort_values(None, feed)


def record(
    workload: Workload,
    path: str | PathLike[str],
    sizes: Mapping[str, int],
    values: Mapping[str, Any],
    precision: str,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workload.txt")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        add_provider(
            options, {"precision": precision, "tuning": "off", "workload": file, "plan_only": 1}
        )
        _run(
            onnxruntime.InferenceSession(fspath(path), options, enable_fallback=False),
            sizes,
            values,
        )
        lines = file.read_text(encoding="utf-8", errors="replace").split("\n")
    for line in dict.fromkeys(filter(None, lines)):
        if line.startswith(_SKIPPED):
            workload.skipped.append(line.removeprefix(_SKIPPED))
        else:
            workload.add(*line.partition("#")[::2])
