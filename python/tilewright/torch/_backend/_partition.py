"""Cuts a functional graph into regions, which become networks, and the nodes between them.

Views belong to neither side: each side has its own copy of those that it needs, so a network
writes whole tensors, and outputs alias as they do in PyTorch.
"""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch.fx import Graph, Node

from .._import import is_free
from ._verdicts import is_number, is_view, parts_of, preference_for_pytorch, refusal_of, tensors_of

aten = torch.ops.aten

# A network keeps a copy of its constants, which for a matrix this large costs more than it gains.
_LARGE_BYTES = 8 << 20
_COPIES = ("_to_copy", "cat", "copy", "full", "full_like", "pad", "repeat", "slice_scatter")


@dataclass(eq=False)
class Region:
    members: list[Node] = field(default_factory=list)
    body: list[Node] = field(default_factory=list)  # the members and their views
    inputs: list[Node] = field(default_factory=list)  # tensors and integers
    outputs: list[Node] = field(default_factory=list)
    constants: list[Node] = field(default_factory=list)
    prelude: list[Node] = field(default_factory=list)  # computes the constants from the weights

    @property
    def weights(self) -> list[Node]:
        return [node for node in self.prelude if node.op == "placeholder"]

    @property
    def device(self) -> torch.device:
        return tensors_of(self.members[0])[0].device


class Partition:
    """`schedule` has the regions and the other nodes in order, and `left` the causes."""

    def __init__(self, graph: Graph, weights: Iterable[Node], serves_all: bool) -> None:
        self._nodes: list[Node] = list(graph.nodes)
        self._serves_all = serves_all
        on_gpu = any(each.is_cuda for node in self._nodes for each in tensors_of(node))
        self.refusal = functools.cache(lambda node: refusal_of(node, "cuda" if on_gpu else "cpu"))
        self._weights = {node for node in weights if not _is_large_matrix(node)}
        self._given_up: set[Node] = set()
        while not self._settle():
            pass

    @property
    def regions(self) -> list[Region]:
        return [each for each in self.schedule if isinstance(each, Region)]

    def _settle(self) -> bool:
        """Partitions the graph, and says whether the result stands."""
        self._fixed = self._find_fixed()
        self.schedule, read_outside = self._prune(self._sweep())
        self.left = {
            node: cause
            for node in self.schedule
            if isinstance(node, Node) and not _is_bookkeeping(node)
            if (cause := self._cause(node))
        }
        # Other kernels take a weight's address as if to write, so it would never look untouched.
        if shared := self._weights & read_outside:
            self._weights -= shared
            return False
        if self._serves_all or not self.left:
            return True
        light = [each.members for each in self.regions if all(map(_is_fusible, each.members))]
        self._given_up.update(*light)
        return not light

    def _find_fixed(self) -> set[Node]:
        fixed = set(self._weights)
        for node in self._nodes:
            if fixed.issuperset(node.all_input_nodes) and _can_precompute(node):
                fixed.add(node)
        return fixed

    def _cause(self, node: Node) -> str | None:
        if node in self._fixed and not is_view(node):
            return "it depends on no input, and PyTorch needs its result"
        if node in self._given_up:
            return "Inductor fuses it with its neighbours"
        return self.refusal(node) or (None if self._serves_all else preference_for_pytorch(node))

    def _is_shared_view(self, node: Node) -> bool:
        whole = _whole_of(node)
        return is_view(whole) and not self.refusal(whole)

    def _sweep(self) -> list[Node | Region]:
        """A region stays open until another node needs one of its results."""
        schedule: list[Node | Region] = []
        region = Region()
        pending: dict[Node, None] = {}  # its members and the views of them

        def close() -> None:
            nonlocal region
            if region.members:
                schedule.extend([region, *[each for each in pending if self._is_shared_view(each)]])
            region = Region()
            pending.clear()

        taken: set[Node] = set()
        for node in self._nodes:
            waits = any(each in pending for each in node.all_input_nodes)
            if node in taken:
                continue
            if node in self._fixed:
                schedule.append(node)
            elif self._is_shared_view(node):
                pending.setdefault(node) if waits else schedule.append(node)
            elif _is_bookkeeping(node) or self._cause(node):
                if waits or _is_mutation(node):
                    close()
                schedule.append(node)
            else:
                if region.members and region.device != tensors_of(node)[0].device:
                    close()
                group = [node, *parts_of(node)]
                region.members += group
                pending.update(dict.fromkeys(group))
                taken.update(group)
        return schedule

    def _prune(self, schedule: list[Node | Region]) -> tuple[list[Node | Region], set[Node]]:
        """Drops what only regions need. Also returns the nodes whose values are needed outside."""
        kept: list[Node | Region] = []
        needed: set[Node] = set()
        for item in reversed(schedule):
            if isinstance(item, Region):
                item.outputs = [node for node in item.members if node in needed]
                if item.outputs:
                    self._gather(item)
                    needed.update(item.inputs)
                    kept.append(item)
            elif item in needed or item.is_impure():
                needed.update(item.all_input_nodes)
                kept.append(item)
        return kept[::-1], needed

    def _gather(self, region: Region) -> None:
        members, wanted = set(region.members), set(region.outputs)
        sources: set[Node] = set()
        for node in reversed(self._nodes):
            if node in wanted:
                is_fixed = node in self._fixed
                # As a constant, a broadcast would be written out.
                is_inside = not is_fixed or node.target is aten.expand.default
                if node in members or (is_inside and self._is_shared_view(node)):
                    region.body.insert(0, node)
                    wanted.update(node.all_input_nodes)
                elif is_fixed:
                    region.constants.insert(0, node)
                    sources.add(node)
                else:
                    region.inputs.insert(0, node)
            if node in sources:
                region.prelude.insert(0, node)
                sources.update(node.all_input_nodes)


def _whole_of(node: Node) -> Node:
    return node.all_input_nodes[0] if node.target is operator.getitem else node


def _is_mutation(node: Node) -> bool:
    return hasattr(node.target, "_schema") and node.target._schema.is_mutable


def _is_bookkeeping(node: Node) -> bool:
    """Arithmetic on sizes, and the copies into inputs that the model changes, need no compiler."""
    if node.op != "call_function" or node.target in (operator.getitem, aten.copy_.default):
        return True
    if node.target is aten.sym_size.int:
        return True
    return not tensors_of(node) and all(map(is_number, node.all_input_nodes))


def _is_fusible(node: Node) -> bool:
    name = getattr(getattr(node.target, "overloadpacket", None), "__name__", None)
    return name in _COPIES or torch.Tag.pointwise in getattr(node.target, "tags", ())


def _bytes_of(node: Node) -> int:
    return sum(each.numel() * each.element_size() for each in tensors_of(node))


def _has_fixed_shape(node: Node) -> bool:
    tensors = tensors_of(node)
    return bool(tensors) and not any(is_free(n) for each in tensors for n in each.shape)


def _is_large_matrix(node: Node) -> bool:
    if not _has_fixed_shape(node):  # of any size
        return True
    return tensors_of(node)[0].dim() <= 2 and _bytes_of(node) >= _LARGE_BYTES


def _can_precompute(node: Node) -> bool:
    if node.op == "placeholder" or not _has_fixed_shape(node):
        return False
    if node.op == "get_attr" or node.target is operator.getitem:
        return True
    if getattr(node.target, "namespace", None) not in ("aten", "prims") or _is_mutation(node):
        return False
    if torch.Tag.nondeterministic_seeded in node.target.tags:  # type: ignore[union-attr]
        return False
    return _bytes_of(node) <= max(_LARGE_BYTES, sum(map(_bytes_of, node.all_input_nodes)))
