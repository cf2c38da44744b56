"""A region at run time: a network for each set of weights, made anew when those change."""

import functools
import itertools
import operator
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node, map_arg

from ..._network import Network
from .. import _call, _report, _state
from .._import import Importer, place_of, size_shape
from . import Options, _weights
from ._partition import Region
from ._verdicts import declare_inputs, is_number, tensors_of

# A leaky bucket: each call on untouched weights drains 1. Once it overflows, the weights change too
# often for copies to pay, and the region reads them where they are.
_COST_OF_COMPARING, _COST_OF_COPYING, _BUCKET = 2, 16, 128
_MOST_COPIES = 256

Problems = list[tuple[str, str]]  # each line, and its first layer

_numbers = itertools.count()
RUNNERS: weakref.WeakValueDictionary[str, "Runner"] = weakref.WeakValueDictionary()


@functools.lru_cache(maxsize=4096)
def _as_tensor(size: int, device: torch.device) -> torch.Tensor:
    return torch.empty(size_shape(size), dtype=torch.float32, device=device)


class Runner:
    def __init__(self, region: Region, module: GraphModule, options: Options) -> None:
        self._region, self._module, self._options = region, module, options
        self.device = region.device
        self.outputs = [(each.dtype, each.dim()) for (each,) in map(tensors_of, region.outputs)]
        self.tensors = [node for node in region.inputs if not is_number(node)]
        self.sizes = [node for node in region.inputs if is_number(node)]
        # Inductor's cache knows the call by this, and has to tell its results apart.
        self.key = f"{next(_numbers)} {self.device} {self.outputs}"
        RUNNERS[self.key] = self

        self._from_weights = set(region.weights)
        for node in region.prelude:
            if not self._from_weights.isdisjoint(node.all_input_nodes):
                self._from_weights.add(node)
        self._variables = [node for node in region.constants if node in self._from_weights]
        self._lock = threading.Lock()
        self._copies: dict[Any, tuple[Network, _weights.Snapshot, list[Any]]] = {}
        self._readers: dict[bool, Network] = {}
        self._latest: Any = None  # the last call's key among the copies
        self._cost = 0

    def unflatten(self, layouts: Sequence[int]) -> list[_call.Layout]:
        """`layouts` has each output's extents, and then its strides."""
        numbers, outputs, at = tuple(layouts), [], 0
        for dtype, rank in self.outputs:
            outputs.append((numbers[at : at + rank], numbers[at + rank : at + 2 * rank], dtype))
            at += 2 * rank
        return outputs

    def run(
        self,
        weights: Sequence[torch.Tensor],
        tensors: Sequence[torch.Tensor],
        sizes: Sequence[int],
        layouts: Sequence[int],
    ) -> list[torch.Tensor]:
        inputs = [*tensors, *[_as_tensor(size, self.device) for size in sizes]]
        network = self._with_copy_of(weights)
        reads_weights = network is None
        if network is None:
            values = self._precompute(weights, self._from_weights)
            network = self._reader(weights)
            inputs += [values[node] for node in self._variables]
        outputs = _call.call(network._native, inputs, self.unflatten(layouts))
        if report := _report.current.get():
            report.problems += self._problems(network, inputs, outputs)
            if reads_weights and self._variables:
                report.notes.append("A network read its weights where they are, unfolded.")
        return outputs

    def _with_copy_of(self, weights: Sequence[torch.Tensor]) -> Network | None:
        """A network whose constants are these weights, or None where they have to be read."""
        if self._cost > _BUCKET or not self._options.constant_weights or not weights:
            return None
        tf32, key = _state.allows_tf32(), self._latest
        copy = self._copies.get(key)
        is_current = copy and key[0] == tf32 and copy[1].recognizes(weights)
        if not is_current:
            self._latest = key = (tf32, _weights.identity_of(weights))
            copy = self._copies.get(key)
            is_current = copy and copy[1].is_untouched(weights)
        if copy and is_current:
            self._cost = max(self._cost - 1, 0)
            return copy[0]
        # Nothing can be read back during a capture.
        if self.device.type == "cuda" and torch.cuda.is_current_stream_capturing():
            return None
        with self._lock:
            return self._renew(key, weights)

    def _renew(self, key: Any, weights: Sequence[torch.Tensor]) -> Network | None:
        can_watch = _weights.can_watch(weights)
        if copy := self._copies.get(key):
            if can_watch and copy[1].has_same_values(weights):
                self._charge(_COST_OF_COMPARING)
                return copy[0]
            self._drop(key)
        if not can_watch or self._cost > _BUCKET or len(self._copies) == _MOST_COPIES:
            return None
        network = self._import(self._precompute(weights), variables=[], lent=weights)
        this = weakref.ref(self)

        def forget(_: Any) -> None:
            if runner := this():
                runner._drop(key)

        watchers = [weakref.ref(each.untyped_storage(), forget) for each in weights]
        self._copies[key] = network, _weights.Snapshot(weights), watchers
        return network

    def _drop(self, key: Any) -> None:
        if self._copies.pop(key, None):
            self._charge(_COST_OF_COPYING)

    def _charge(self, cost: int) -> None:
        self._cost += cost
        if self._cost > _BUCKET:
            self._copies.clear()

    def _reader(self, weights: Sequence[torch.Tensor]) -> Network:
        """The network that takes whatever depends on the weights as inputs."""
        tf32 = _state.allows_tf32()
        if tf32 not in self._readers:
            self._readers[tf32] = self._import(self._precompute(weights), self._variables)
        return self._readers[tf32]

    def _precompute(self, weights: Sequence[torch.Tensor], only: Any = None) -> dict[Node, Any]:
        values: dict[Node, Any] = dict(zip(self._region.weights, weights, strict=True))

        def compute(node: Node) -> Any:
            if node in values:
                return values[node]
            if node.op == "get_attr":
                return operator.attrgetter(str(node.target))(self._module)
            arguments, keywords = map_arg((node.args, node.kwargs), compute)
            values[node] = node.target(*arguments, **keywords)  # type: ignore[operator]
            return values[node]

        return {
            node: compute(node) for node in self._region.prelude if only is None or node in only
        }

    def _import(
        self, values: dict[Node, Any], variables: list[Node], lent: Sequence[torch.Tensor] = ()
    ) -> Network:
        importer = Importer()
        declare_inputs(importer, [*self.tensors, *self.sizes, *variables])
        for node in self._region.constants:
            if node not in variables:
                importer.add_constant(node, values[node], node.name)
        for node in self._region.body:
            importer.add_node(node)
        for node in self._region.outputs:
            importer.add_output(node)
        resident = _weights.lend(importer.constants, lent)
        return Network(
            importer.text(), importer.constants, target=self._options.target, resident=resident
        )

    def _problems(self, network: Network, inputs: list[Any], outputs: list[Any]) -> Problems:
        layers = {node.name: place_of(node) for node in self._region.body}
        plan = network.plan(*inputs, out=outputs)
        return [
            (str(step.problem), layers.get(step.nodes[0].split(":")[0], ""))
            for step in (*plan.steps, *plan.rivals)
        ]

    def plan(self, weights: Sequence[torch.Tensor]) -> Problems:
        """What a region of fixed shapes would run. It needs no device."""

        def stand_in(node: Node) -> torch.Tensor:
            fake = node.meta["val"]
            memory = torch.empty(fake.untyped_storage().nbytes(), dtype=torch.uint8, device="cpu")
            return memory.view(fake.dtype).as_strided(
                fake.shape, fake.stride(), fake.storage_offset()
            )

        network = self._import(self._precompute(weights), variables=[])
        return self._problems(
            network, [*map(stand_in, self.tensors)], [*map(stand_in, self._region.outputs)]
        )


def run(
    key: str,
    weights: Sequence[torch.Tensor],
    tensors: Sequence[torch.Tensor],
    sizes: Sequence[int],
    layouts: Sequence[int],
) -> list[torch.Tensor]:
    with torch._C._profiler._RecordFunctionFast("tilewright::network"):
        return RUNNERS[key].run(weights, tensors, sizes, layouts)


def _run_for_inductor(key: str, *arguments: Any) -> list[torch.Tensor]:
    return RUNNERS[key].run(*arguments)  # the dispatcher has told the profiler


def _pretend(key: str, *arguments: Any) -> list[torch.Tensor]:
    runner = RUNNERS[key]
    return [
        torch.empty_strided(shape, strides, dtype=dtype, device=runner.device)
        for shape, strides, dtype in runner.unflatten(arguments[-1])
    ]


_library = torch.library.Library("tilewright", "FRAGMENT")
# Inductor's CUDA graphs would skip the look at the weights. A network is one graph launch anyway.
_library.define(
    "network(str key, Tensor[] weights, Tensor[] tensors, SymInt[] sizes, SymInt[] layouts)"
    " -> Tensor[]",
    tags=(torch.Tag.cudagraph_unsafe, torch.Tag.needs_exact_strides),
)
_library.impl("network", _run_for_inductor, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright::network", _pretend, lib=_library)
