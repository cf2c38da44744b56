"""A graph that records gradients: Inductor compiles both passes, around our operators.

Nearly every activation is kept for the backward pass, so a network would have little to fuse or to
plan. We take the convolutions and the sums over pixels, and leave the elementwise work in between.
"""

import copy
import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves

from ...._tuning import preload
from ... import _report
from .. import Options, _summary
from .._verdicts import is_view, tensors_of
from ._batches import batch_small_kernels
from ._instance_norm import replace_instance_norms
from ._rewrite import rewrite


def records_gradients(module: GraphModule) -> bool:
    nodes = module.graph.nodes
    enables = any(each.target is torch._C._set_grad_enabled and each.args[0] for each in nodes)
    values = tree_leaves([each.meta.get("example_value") for each in nodes])
    has_history = any(isinstance(each, torch.Tensor) and each.grad_fn for each in values)
    return has_history and (torch.is_grad_enabled() or enables)


class _Rewrite(CustomGraphPass):
    """Inductor's last pass, after the one that the application may have given it."""

    def __init__(self, target: str | None, earlier: Any) -> None:
        self._target, self._earlier = target, earlier

    def __call__(self, graph: Graph) -> None:
        if self._earlier:
            self._earlier(graph)
        rewrite(graph, self._target)
        batch_small_kernels(graph)

    def uuid(self) -> Any:
        """For Inductor's cache, which None turns off."""
        theirs = self._earlier.uuid() if hasattr(self._earlier, "uuid") else None
        if self._earlier and theirs is None:
            return None
        sources = tuple(map(str, sorted(Path(__file__).parents[2].rglob("*.py"))))
        return get_hash_for_files(sources), self._target, theirs


def _is_left(node: Node) -> bool:
    is_ours = hasattr(node.target, "_inductor_lowering_function")
    is_call = node.op == "call_function" and node.target is not operator.getitem
    return is_call and not is_ours and bool(tensors_of(node)) and not is_view(node)


def _summarize(graph: Graph, options: Options) -> _report.Report:
    """From a rehearsal, since Inductor runs no pass on a graph that it finds in its cache."""
    graph = copy.deepcopy(graph)
    taken = rewrite(graph, options.target)
    left = {
        node: taken.refusals.get(node, "in training, Inductor fuses it with its neighbours")
        for node in filter(_is_left, graph.nodes)
    }
    summary = _summary.summarize(taken.nodes, left, options.strict)
    summary.problems = taken.problems
    return summary


def _gpu_of(graph: Graph) -> str | None:
    fakes = (each for node in graph.nodes for each in tensors_of(node))
    return next((str(each.device) for each in fakes if each.is_cuda), None)


def compile_module(
    module: GraphModule, examples: Sequence[Any], options: Options
) -> Callable[..., Any]:
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    summaries = []  # the backward graph is compiled when it first runs

    def compile_pass(one: GraphModule, *arguments: Any, **named: Any) -> Any:
        summaries.append(_summarize(one.graph, options))
        lines = [line for line, _ in summaries[-1].problems]
        with ThreadPoolExecutor() as beside:
            # What fails here fails again in the call that needs it.
            beside.submit(preload, *lines, target=options.target or _gpu_of(one.graph))
            return compile_fx_inner(one, *arguments, **named)

    replace_instance_norms(module)
    hook = "post_grad_custom_post_pass"
    earlier = options.inductor.get(hook, getattr(torch._inductor.config, hook))
    settings = {**options.inductor, hook: _Rewrite(options.target, earlier)}
    with torch._functorch.config.patch(enable_autograd_cache=False):  # a hit would skip the summary
        function: Any = compile_fx(module, examples, compile_pass, settings)

    def run(*arguments: Any) -> Any:
        if report := _report.current.get():
            for summary in summaries:
                _summary.add(summary, report)
        return function(*arguments)

    return run
