"""A graph that records gradients: Inductor compiles both passes, around our convolutions.

Nearly every activation is kept for the backward pass, so a network would have little to fuse or to
plan, and Inductor is good at the norms and the elementwise work in between.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves

from .. import _report
from . import Options, _lowering, _passes, _summary
from ._verdicts import is_view, tensors_of


def records_gradients(module: GraphModule) -> bool:
    nodes = module.graph.nodes
    enables = any(each.target is torch._C._set_grad_enabled and each.args[0] for each in nodes)
    values = tree_leaves([each.meta.get("example_value") for each in nodes])
    has_history = any(isinstance(each, torch.Tensor) and each.grad_fn for each in values)
    return has_history and (torch.is_grad_enabled() or enables)


class _TakeConvolutions(CustomGraphPass):
    """Inductor's last pass, after the one that the application may have given it."""

    def __init__(self, target: str | None, earlier: Any) -> None:
        self._target, self._earlier = target, earlier

    def __call__(self, graph: Graph) -> None:
        if self._earlier:
            self._earlier(graph)
        _lowering.replace_convolutions(graph, self._target)

    def uuid(self) -> Any:
        """For Inductor's cache, which None turns off."""
        theirs = self._earlier.uuid() if hasattr(self._earlier, "uuid") else None
        if self._earlier and theirs is None:
            return None
        return get_hash_for_files((_passes.__file__, _lowering.__file__)), self._target, theirs


def _computes(node: Node) -> bool:
    is_call = node.op == "call_function" and node.target is not operator.getitem
    return is_call and bool(tensors_of(node)) and not is_view(node)


def _summarize(graph: Graph, options: Options) -> _report.Report:
    taken, refusals = _passes.judge(graph, options.target)
    passes = [each for some in taken.values() for each in some]
    served = dict.fromkeys([*taken, *[node for each in passes for node in each.nodes]])
    left = {
        node: refusals.get(node, "in training, Inductor fuses it with its neighbours")
        for node in graph.nodes
        if _computes(node) and node not in served
    }
    summary = _summary.summarize(served, left, options.strict)
    summary.problems = [(each.line, each.layer) for each in passes]
    return summary


def compile_module(
    module: GraphModule, examples: Sequence[Any], options: Options
) -> Callable[..., Any]:
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    summaries = []  # the backward graph is compiled when it first runs

    def compile_pass(one: GraphModule, *arguments: Any, **named: Any) -> Any:
        summaries.append(_summarize(one.graph, options))
        return compile_fx_inner(one, *arguments, **named)

    hook = "post_grad_custom_post_pass"
    earlier = options.inductor.get(hook, getattr(torch._inductor.config, hook))
    settings = {**options.inductor, hook: _TakeConvolutions(options.target, earlier)}
    with torch._functorch.config.patch(enable_autograd_cache=False):  # a hit would skip the summary
        function: Any = compile_fx(module, examples, compile_pass, settings)

    def run(*arguments: Any) -> Any:
        if report := _report.current.get():
            for summary in summaries:
                _summary.add(summary, report)
        return function(*arguments)

    return run
