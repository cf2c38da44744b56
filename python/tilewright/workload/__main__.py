"""Writes the problems of a PyTorch model or an ONNX file as a workload for `tilewright tune`."""

import argparse
import importlib
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from .._native import InvalidArgument, ProblemLine
from . import Workload, from_onnx, from_torch

MOST_SKIPPED_SHOWN = 10  # one unserved node can take hundreds of shape operators with it


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tilewright.workload", description=__doc__)
    add = parser.add_argument
    add("model", help="FILE.onnx; or MODULE:NAME or FILE.py:NAME, a model or a function making one")
    add("--input", action="append", default=[], help="a PyTorch model's: f16[1,80,100..3000]")
    add("--size", action="append", default=[], metavar="NAME=N", help="an ONNX file's open extent")
    add("--value", action="append", default=[], metavar="NAME=X,...", help="an ONNX input's")
    add("--precision", choices=("tf32", "f32", "f16"), default="tf32", help="the ONNX provider's")
    add("-o", "--output", type=Path, help="by default, standard output")
    return parser.parse_args()


def load_torch_model(name: str) -> Any:
    import torch

    source, _, attribute = name.rpartition(":")
    if not source:
        raise InvalidArgument(f"'{name}' is not FILE.onnx, MODULE:NAME or FILE.py:NAME")
    is_file = source.endswith(".py")
    names = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    if attribute not in names:
        raise InvalidArgument(f"{source} has no '{attribute}'")
    found = names[attribute]
    return found if isinstance(found, torch.nn.Module) else found()


def record_torch_model(name: str, specs: list[str]) -> Workload:
    import torch

    from ..torch._call import DTYPES

    if not specs:
        raise InvalidArgument("a PyTorch model needs --input, as in --input 'f16[8,3,224,224]'")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = []
    for spec in specs:
        dtype, shape, strides = ProblemLine(f"any input={spec}").inputs["input"]
        inputs.append(
            torch.empty_strided(shape, strides, dtype=DTYPES[dtype], device=device).zero_()
        )
    model = load_torch_model(name).eval().to(device)
    first = inputs[0]
    if first.is_floating_point():
        model = model.to(first.dtype)
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(first.dim())
    if layout and not first.is_contiguous() and first.stride(1) == 1:
        model = model.to(memory_format=layout)
    return from_torch(model, *inputs)


def parse_sizes(items: list[str]) -> dict[str, int]:
    sizes = dict(item.rpartition("=")[::2] for item in items)
    if "" in sizes or not all(number.isdigit() for number in sizes.values()):
        raise InvalidArgument(f"--size takes NAME=N, not {' '.join(items)}")
    return {name: int(number) for name, number in sizes.items()}


def parse_values(items: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for item in items:
        name, _, text = item.rpartition("=")
        try:
            numbers = [float(each) for each in text.split(",")]
        except ValueError:
            numbers = []
        if not name or not numbers:
            raise InvalidArgument(f"--value takes NAME=X or NAME=X,Y,..., not {item}")
        values[name] = numbers if len(numbers) > 1 else numbers[0]
    return values


def record_model(arguments: argparse.Namespace) -> Workload:
    """Once, or at both ends of the ranges among the extents."""

    def at_end(group: str) -> Workload:
        sizes, inputs = (
            [re.sub(r"(\d+)\.\.(\d+)", group, text) for text in texts]
            for texts in (arguments.size, arguments.input)
        )
        if arguments.model.lower().endswith(".onnx"):
            return from_onnx(
                arguments.model,
                parse_sizes(sizes),
                parse_values(arguments.value),
                arguments.precision,
            )
        return record_torch_model(arguments.model, inputs)

    has_range = any(".." in text for text in arguments.size + arguments.input)
    return at_end(r"\1").up_to(at_end(r"\2")) if has_range else at_end(r"\1")


def main() -> int:
    arguments = parse_arguments()
    try:
        workload = record_model(arguments)
        if arguments.output:
            arguments.output.write_text(str(workload), encoding="utf-8")
        else:
            print(workload, end="")
    except Exception as error:  # the model's own code and the file's parser may raise anything
        print(f"tilewright.workload: {arguments.model}: {error}", file=sys.stderr)
        return 2
    for skipped in workload.skipped[:MOST_SKIPPED_SHOWN]:
        print(f"skipped {skipped}", file=sys.stderr)
    if others := workload.skipped[MOST_SKIPPED_SHOWN:]:
        print(f"skipped {len(others)} more, which the workload lists at its end", file=sys.stderr)
    if not workload.labels:
        print(f"tilewright.workload: {arguments.model}: nothing is served", file=sys.stderr)
    return 0 if workload.labels else 1


if __name__ == "__main__":
    sys.exit(main())
