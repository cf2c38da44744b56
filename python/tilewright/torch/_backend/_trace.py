"""From Dynamo's graph to a functional one of the ATen operators that the importer translates."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._export.utils import _get_decomp_for_cia, _is_preservable_cia_op
from torch.export.exported_program import _override_composite_implicit_decomp
from torch.fx import GraphModule, Node
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from .._import import RULES, is_free, is_translated

aten = torch.ops.aten


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    return {key: rule for key, rule in core_aten_decompositions().items() if not is_translated(key)}


@functools.cache
def _whole_composites() -> dict[Any, Callable[..., Any]]:
    """Autograd would take `linear`, the norms and attention apart before any backend sees them."""
    packets = [getattr(aten, name) for name in RULES if hasattr(aten, name)]
    overloads = [getattr(packet, name) for packet in packets for name in packet.overloads()]
    rules = {each: _keep for each in overloads if _is_preservable_cia_op(each)}
    decompose = _get_decomp_for_cia(aten.instance_norm.default)

    def instance_norm(*arguments: Any) -> Any:
        # Its schema does not say that it updates the running statistics.
        _, _, _, running_mean, _, uses_input_statistics, *_ = arguments
        updates = running_mean is not None and uses_input_statistics
        return decompose(*arguments) if updates else NotImplemented

    return {**rules, aten.instance_norm.default: instance_norm}


def _keep(*_: Any, **__: Any) -> Any:
    return NotImplemented


def trace(
    module: GraphModule, examples: Sequence[Any], compile_functional: Callable[..., Any]
) -> Callable[..., Any]:
    """AOTAutograd looks after aliases, subclasses and autocast. Mutations become final copies."""
    with ExitStack() as tracing:

        def compiler(functional: GraphModule, inputs: Sequence[Any]) -> Any:
            tracing.close()
            _compute_sizes_from_symbols(functional.graph)
            return compile_functional(functional, inputs)

        tracing.enter_context(_override_composite_implicit_decomp(_whole_composites()))
        for overload in _whole_composites():
            overload._dispatch_cache.clear()
        return aot_autograd(
            fw_compiler=compiler,
            decompositions=_decompositions(),
            keep_inference_input_mutations=True,
        )(module, examples)


def _compute_sizes_from_symbols(graph: torch.fx.Graph) -> None:
    """Asking an activation for its size would need it outside of its network."""
    for node in graph.find_nodes(op="call_function", target=aten.sym_size.int):
        with graph.inserting_before(node):
            size = size_from_symbols(graph, node.meta["val"])
        if size is None:
            continue
        for user in list(node.users):
            user.args, user.kwargs = torch.fx.map_arg(
                (user.args, user.kwargs),
                lambda each: size if each is node else each,  # noqa: B023
            )
        graph.erase_node(node)


def size_from_symbols(graph: torch.fx.Graph, size: Any) -> Node | int | None:
    """Adds nodes that compute it from the graph's integer inputs, unless it depends on data."""
    if not is_free(size):
        return int(size)
    tracer = torch.fx.proxy.GraphAppendingTracer(graph)
    symbols: dict[Any, Any] = {
        node.meta["val"].node.expr: torch.fx.Proxy(node, tracer)
        for node in graph.find_nodes(op="placeholder")
        if isinstance(node.meta.get("val"), torch.SymInt)
    }
    if not size.node.expr.free_symbols <= symbols.keys():
        return None
    result: Node = sympy_interp(PythonReferenceAnalysis, symbols, size.node.expr).node
    result.meta["val"] = size
    return result
