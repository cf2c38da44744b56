"""A graph that records gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from . import Options, _summary


def records_gradients(module: GraphModule) -> bool:
    nodes = module.graph.nodes
    enables = any(each.target is torch._C._set_grad_enabled and each.args[0] for each in nodes)
    values = tree_leaves([each.meta.get("example_value") for each in nodes])
    has_history = any(isinstance(each, torch.Tensor) and each.grad_fn for each in values)
    return has_history and (torch.is_grad_enabled() or enables)


def compile_module(
    module: GraphModule, examples: Sequence[Any], options: Options
) -> Callable[..., Any]:
    from torch._inductor.compile_fx import compile_fx

    calls = [node for node in module.graph.nodes if node.op.startswith("call")]
    _summary.summarize([], dict.fromkeys(calls, "it records gradients"), options.strict)
    return compile_fx(module, examples, config_patches=options.inductor)  # type: ignore[return-value]
