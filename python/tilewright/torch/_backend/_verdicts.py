"""Whether a network can serve a node: it is imported alone, and its operator has the last word."""

import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from ..._native import Error
from ..._network import Network
from .._import import Importer, is_free, is_translated

aten = torch.ops.aten

# PyTorch's fused attention serves heads up to this wide.
_WIDEST_FUSED_HEAD = 256


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [each for each in tree_leaves(node.meta.get("val")) if isinstance(each, torch.Tensor)]


def is_number(node: Node) -> bool:
    kinds = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
    return isinstance(node.meta.get("val"), kinds)


def is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def parts_of(node: Node) -> list[Node]:
    """The nodes that pick one of several results."""
    return [user for user in node.users if user.target is operator.getitem]


def declare_inputs(importer: Importer, nodes: Iterable[Node]) -> None:
    for node in nodes:
        value = node.meta["val"]
        if is_number(node):
            importer.add_size(node)
        else:
            importer.add_input(node, value, [i for i, n in enumerate(value.shape) if is_free(n)])


def refusal_of(node: Node, device_type: str) -> str | None:
    """Why no network can serve the node, or None."""
    if not is_translated(node.target):
        return "no operator serves it"
    for each in (*node.all_input_nodes, node):
        value = each.meta.get("val")
        if not tensors_of(each) and not isinstance(value, (int, torch.SymInt)):
            return f"it works on a {type(value).__name__}"
        if has_free_unbacked_symbols(value):
            return "a size depends on data"
    tensors = [tensor for each in (*node.all_input_nodes, node) for tensor in tensors_of(each)]
    if any(each.layout != torch.strided or each.is_neg() or each.is_nested for each in tensors):
        return "a tensor is sparse, nested or negated"
    devices = {each.device for each in tensors}
    if len(devices) > 1 or node.kwargs.get("pin_memory"):
        return "it works across devices"
    if (device := devices.pop()).type != device_type:
        return f"it runs on {device}"
    return _try_alone(node)


def _try_alone(node: Node) -> str | None:
    importer = Importer()
    try:
        declare_inputs(importer, node.all_input_nodes)
        for each in (node, *parts_of(node)):
            importer.add_node(each)
        if importer.unserved:
            return next(iter(importer.unserved.values()))
        for each in parts_of(node) or [node]:
            importer.add_output(each)
        importer.check_outputs(Network(importer.text(), importer.constants).plan().outputs)
    except Error as error:
        return str(error).removeprefix(f"%{node.name}: ")
    except (AttributeError, LookupError, TypeError, ValueError):
        return "this form of it has no translation"
    return None


def preference_for_pytorch(node: Node) -> str | None:
    """Why a node that a network could serve is better left, or None."""
    if node.target is not aten.scaled_dot_product_attention.default:
        return None
    key: Any = node.args[1]
    keys, width = key.meta["val"].shape[-2:]
    # The scores would be larger than the queries, keys, values and results together.
    if width <= _WIDEST_FUSED_HEAD and keys > 4 * width:
        return "PyTorch's fused attention does not store the scores"
    return None
