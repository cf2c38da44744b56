"""The backend's own partition and networks, planned while PyTorch computes the results."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ..torch._backend import Options
from ..torch._backend._inference import partition_of
from ..torch._backend._runner import Runner
from ..torch._backend._trace import trace
from ..torch._import import is_translated, place_of
from . import Workload


def record(workload: Workload, model: Any, inputs: Sequence[Any]) -> None:
    def plan(module: GraphModule, _: Any) -> Any:
        partition = partition_of(module, serves_all=False)
        for node in partition.left:
            if is_translated(node.target) and (cause := partition.refusal(node)):
                workload.skipped.append(" ".join(f"{place_of(node) or node.name}: {cause}".split()))

        def run(arguments: list[Any]) -> Any:
            given = dict(zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True))
            for region in partition.regions:
                runner = Runner(region, module, Options(inductor={}))
                for line, layer in runner.plan([given[each] for each in region.weights]):
                    workload.add(line, layer)
            return module(*arguments)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    def backend(module: GraphModule, examples: Sequence[Any]) -> Any:
        return trace(module, examples, plan)

    # Past its limit, Dynamo would run the rest of a model unseen.
    limits = {"recompile_limit": 1 << 20, "accumulated_recompile_limit": 1 << 20}
    try:
        with torch.no_grad(), torch._dynamo.config.patch(limits):
            torch.compile(model, backend=backend, dynamic=False)(*inputs)  # type: ignore[no-untyped-call]
    finally:
        torch.compiler.reset()  # these graphs would count against that limit later
