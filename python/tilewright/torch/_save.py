"""From a PyTorch model to a network, through torch.export."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from traceback import FrameSummary
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from .._native import InvalidArgument
from .._network import Network
from ._import import Importer, is_translated, place_of

FreeAxes = Sequence[int] | Mapping[int, Sequence[int]]

# Their own tests of an extent choose a layout or a kernel, and change no value.
_LIBRARIES = {Path(torch.__file__).parent, Path(__file__).parent}


def to_network(
    model: torch.nn.Module, examples: Sequence[torch.Tensor], *, free: FreeAxes = (), **options: Any
) -> Network:
    """The model as a network, with a copy of its weights as they are now.

    `free` lists the axes that calls may change: of every input, or by an input's position. The
    options are those of `tilewright.Network`.
    """
    if isinstance(examples, torch.Tensor) or not all(
        isinstance(each, torch.Tensor) for each in examples
    ):
        raise TypeError("the examples are a tuple of tensors, such as (x,)")
    free_axes = _axes_of_each(examples, free)
    program = _export(model, examples, free_axes)
    signature = program.graph_signature
    for output in signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise InvalidArgument(f"the model changes {output.target} in place; is it in eval()?")

    importer, given = Importer(), zip(examples, free_axes, strict=True)
    weights = {**program.state_dict, **program.constants}
    placeholders = [node for node in program.graph.nodes if node.op == "placeholder"]
    for node, spec in zip(placeholders, signature.input_specs, strict=True):
        if spec.kind == InputKind.USER_INPUT:
            importer.add_input(node, *next(given))
        else:
            importer.add_constant(node, weights[spec.target], spec.target)
    importer.add_graph(program.graph)
    if importer.unserved:
        causes = [f"\n  {_place_of(node)}: {cause}" for node, cause in importer.unserved.items()]
        raise InvalidArgument(
            f"no operator serves {len(causes)} of the model's nodes:{''.join(causes[:20])}"
        )
    network = Network(importer.text(), importer.constants, **options)
    importer.check_outputs(network.plan().outputs)
    return network


def save(
    model: torch.nn.Module,
    examples: Sequence[torch.Tensor],
    path: str | os.PathLike[str],
    *,
    free: FreeAxes = (),
) -> None:
    """Writes the model for `tilewright.load`, C++ and the command line. See `to_network`."""
    to_network(model, examples, free=free).save(path)


def _axes_of_each(examples: Sequence[torch.Tensor], free: FreeAxes) -> list[list[int]]:
    by_input = free if isinstance(free, Mapping) else dict.fromkeys(range(len(examples)), free)
    for place, axes in by_input.items():
        rank = examples[place].dim() if place in range(len(examples)) else 0
        if not all(-rank <= axis < rank for axis in axes):
            raise InvalidArgument(f"free: input {place} does not have the axes {list(axes)}")
    return [
        sorted({axis % each.dim() for axis in by_input.get(place, ())})
        for place, each in enumerate(examples)
    ]


def _export(
    model: torch.nn.Module, examples: Sequence[torch.Tensor], free_axes: list[list[int]]
) -> Any:
    # torch.export takes an extent of 0 or 1 for a fixed one. Contiguous tensors of their own keep
    # strides and aliases out of the graph.
    traced = tuple(
        each.new_empty([max(n, 2) if axis in axes else n for axis, n in enumerate(each.shape)])
        for each, axes in zip(examples, free_axes, strict=True)
    )
    shapes: Any = torch.export.ShapesCollection()
    for each, axes in zip(traced, free_axes, strict=True):
        shapes[each] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    with torch.no_grad():
        program = torch.export.export(
            model, traced, dynamic_shapes=shapes if any(free_axes) else None, strict=False
        )
        _refuse_decisions_on_extents(program)
        decompositions = torch.export.default_decompositions()
        for overload in list(decompositions.keys()):
            if is_translated(overload):
                decompositions.pop(overload)
        return program.run_decompositions(decompositions)


def _refuse_decisions_on_extents(program: Any) -> None:
    """The graph holds only the branch that the example took, and a network checks no condition."""
    examples = [node.meta.get("val") for node in program.graph.nodes if node.op == "placeholder"]
    mode = torch._guards.detect_fake_mode(examples)
    for guard in mode.shape_env.guards if mode and mode.shape_env else ():
        frame: Any = guard.sloc.framework_loc
        if isinstance(frame, FrameSummary) and not _LIBRARIES & set(Path(frame.filename).parents):
            raise InvalidArgument(
                f"{frame.filename}:{frame.lineno} decides on a free extent ({guard.expr}); "
                "leave that axis fixed"
            )


def _place_of(node: torch.fx.Node) -> str:
    return f"{node.name} in {place_of(node)}" if place_of(node) else node.name
