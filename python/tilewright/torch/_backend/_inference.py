"""A graph that records no gradients: networks run its regions, and Inductor the rest."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._guards import TracingContext, detect_fake_mode, tracing
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, GraphModule, Node

from ... import _native
from .. import _report
from . import Options, _runner, _summary
from ._partition import Partition
from ._trace import size_from_symbols, trace


def compile_module(
    module: GraphModule, examples: Sequence[Any], options: Options
) -> Callable[..., Any]:
    return trace(module, examples, functools.partial(_compile_functional, options=options))


def _places_of_weights() -> list[int]:
    metadata: Any = TracingContext.get().fw_metadata
    return [place + len(metadata.tokens) for place in metadata.static_input_indices]


def partition_of(module: GraphModule, serves_all: bool) -> Partition:
    """Of the functional graph that is being compiled."""
    placeholders = module.graph.find_nodes(op="placeholder")
    with unset_fake_temporarily():
        return Partition(module.graph, [placeholders[i] for i in _places_of_weights()], serves_all)


def _compile_functional(module: GraphModule, examples: Sequence[Any], options: Options) -> Any:
    partition = partition_of(module, options.strict)
    served = [node for region in partition.regions for node in region.members]
    summary = _summary.summarize(served, partition.left, options.strict)

    runners = [_runner.Runner(region, module, options) for region in partition.regions]
    if partition.left:
        rest = _splice(module, partition, runners, torch.ops.tilewright.network.default)
        function = _compile_with_inductor(rest, examples, _places_of_weights(), options)
    else:
        function = _splice(module, partition, runners, _runner.run).forward

    def run(arguments: list[Any], _owned: Any = runners) -> Any:
        if report := _report.current.get():
            _summary.add(summary, report)
        return function(*arguments)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _splice(
    module: GraphModule,
    partition: Partition,
    runners: list[_runner.Runner],
    call: Callable[..., Any],
) -> GraphModule:
    """The graph with a call in the place of each region."""
    graph, remaining = Graph(), iter(runners)
    copies: dict[Node, Node] = {}
    for item in partition.schedule:
        if isinstance(item, Node):
            copies[item] = graph.node_copy(item, copies.__getitem__)
            continue
        runner = next(remaining)
        fakes = [node.meta["val"] for node in item.outputs]
        layouts = [
            size_from_symbols(graph, n) for each in fakes for n in (*each.shape, *each.stride())
        ]
        if None in layouts:
            raise _native.Error(f"the shapes {fakes} do not follow from the graph's inputs")
        given = [[copies[n] for n in each] for each in (item.weights, runner.tensors, runner.sizes)]
        results = graph.call_function(call, (runner.key, *given, layouts))
        for place, node in enumerate(item.outputs):
            copies[node] = graph.call_function(operator.getitem, (results, place))
            copies[node].meta.update(node.meta)
    return GraphModule(module, graph)


def _compile_with_inductor(
    module: GraphModule, examples: Sequence[Any], static: list[int], options: Options
) -> Callable[..., Any]:
    """It traces the graph again, with its own decompositions."""
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    def compile_inner(*arguments: Any, **named: Any) -> Any:
        # Only Dynamo knew the weights, which CUDA graphs would otherwise copy on every call.
        return compile_fx_inner(*arguments, **{**named, "static_input_idxs": static})

    with (
        tracing(TracingContext(detect_fake_mode(examples))),
        torch._functorch.config.patch(enable_autograd_cache=False),
        torch._C._DisableAutocast(),
        torch.no_grad(),
    ):
        settings = {**options.inductor, "freezing": False}
        return compile_fx(module, examples, compile_inner, settings)  # type: ignore[return-value]
