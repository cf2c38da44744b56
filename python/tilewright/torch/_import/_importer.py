"""Walks a functional graph of ATen's operators, and writes its lines."""

import operator
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node, map_arg

from ... import _native
from .._shapes import describe, example_of
from ._rules import DTYPE_NAMES, Call, Size, Unserved, Value, is_free, rule_for, spell

_SIZE_ARITHMETIC = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.floordiv,
    operator.mod,
    operator.neg,
)


class Importer:
    """Give it the placeholders, then the graph. `unserved` has the cause for each node left out."""

    def __init__(self) -> None:
        self.constants: dict[str, torch.Tensor] = {}
        self.unserved: dict[Node, str] = {}
        self._lines: list[str] = []
        self._names: set[str] = set()
        self._values: dict[Node, Any] = {}
        self._known: dict[Node, Any] = {}  # the real values of nodes that depend on no input
        self._labels: dict[Node, str] = {}
        self._fixed: set[Node] = set()  # all nodes that depend on no input
        self._outputs: list[Any] = []

    def add_input(self, node: Node, example: torch.Tensor, free_axes: Sequence[int]) -> None:
        if example.dtype not in DTYPE_NAMES:
            self.unserved[node] = f"it is {example.dtype}"
        self._values[node] = value = Value(self._new_name(node.name), node.meta["val"])
        free = f" free={spell(free_axes)}" if free_axes else ""
        self._lines.append(f"input {spell(value)} {describe(example)}{free}")

    def add_size(self, node: Node) -> None:
        """An integer that each call gives as the shape of an empty tensor: see `size_shape`."""
        name = self._new_name(node.name)
        self._values[node] = Size(f"(%{name}[0]-%{name}[1])")
        shape = size_shape(example_of(node.meta["val"]))
        self._lines.append(f"input %{name} f32[{spell(shape)}] free=0,1")

    def add_constant(self, node: Node, tensor: torch.Tensor, name: str) -> None:
        self._known[node], self._labels[node] = tensor.detach(), name
        self._fixed.add(node)

    def add_graph(self, graph: torch.fx.Graph) -> None:
        """Translates what the outputs need. Assertions on shapes are not among that."""
        *nodes, output = graph.nodes
        needed = set(output.all_input_nodes)
        for node in reversed(nodes):
            if node in needed:
                needed.update(node.all_input_nodes)
        for node in nodes:
            if node in needed and node.op != "placeholder":
                self.add_node(node)
        for place, result in enumerate(output.args[0]):
            if not isinstance(result, Node) or not isinstance(result.meta["val"], torch.Tensor):
                self.unserved[output] = f"output {place} is no tensor"
                continue
            try:
                self.add_output(result)
            except Unserved as cause:
                self.unserved[output] = str(cause)

    def add_output(self, node: Node) -> None:
        name = f"output{len(self._outputs) or ''}"
        self._outputs.append(node.meta["val"])
        self._lines.append(f"output {name} {spell(self._value_of(node))}")

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)

    def check_outputs(self, specs: Sequence["_native.Spec"]) -> None:
        """Holds the network's own rules against PyTorch's, on the extents that are not free."""
        for place, (fake, (dtype, shape, _)) in enumerate(zip(self._outputs, specs, strict=True)):
            agree = [
                is_free(theirs) or theirs == ours
                for theirs, ours in zip(fake.shape, shape, strict=False)
            ]
            if dtype != DTYPE_NAMES[fake.dtype] or len(shape) != fake.dim() or not all(agree):
                raise _native.Error(
                    f"output {place} would be {dtype}{list(shape)}, not PyTorch's {describe(fake)}"
                )

    def add_node(self, node: Node) -> None:
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        if (
            not is_random
            and node.op == "call_function"
            and self._fixed.issuperset(node.all_input_nodes)
        ):
            self._fixed.add(node)
        written = len(self._lines)
        try:
            self._values[node] = _with_fakes(self._translate(node), node.meta.get("val"))
        except Unserved as cause:
            # Constants that it has declared stay, since other nodes may share them.
            self._lines[written:] = [each for each in self._lines[written:] if each[0] != "%"]
            if node not in self._fixed:  # PyTorch computes those, when they are needed
                self.unserved[node] = str(cause)
                self._values[node] = _stand_in(node.name, node.meta.get("val"))

    def _translate(self, node: Node) -> Any:
        result = node.meta.get("val")
        if isinstance(result, (int, float, torch.SymInt, torch.SymFloat)) and not is_free(result):
            return float(result) if isinstance(result, (float, torch.SymFloat)) else int(result)
        if node.target is operator.getitem:
            whole, place = node.args
            if whole not in self._values or (part := self._values[whole][place]) is None:  # type: ignore[index]
                raise Unserved(f"result {place} of {whole} is not computed")
            return part
        rule = rule_for(node.target)
        if rule is None and node.target not in _SIZE_ARITHMETIC:
            raise Unserved(f"{node.target} has no translation")
        for each in result if isinstance(result, (tuple, list)) else [result]:
            if isinstance(each, torch.Tensor) and each.dtype not in DTYPE_NAMES:
                raise Unserved(f"its result is {each.dtype}")
        arguments, keywords = map_arg((node.args, node.kwargs), self._value_of)
        if rule is None:
            return node.target(*arguments)  # type: ignore[operator]
        return rule(self._call_of(node, arguments, keywords))

    def _call_of(self, node: Node, arguments: Sequence[Any], keywords: Any) -> Call:
        def emit(operator: str, count: int = 1, **items: Any) -> Any:
            values = [Value(self._new_name(node.name)) for _ in range(count)]
            given = "".join(
                f" {key}={spell(item)}" for key, item in items.items() if item is not None
            )
            self._lines.append(f"{', '.join(map(spell, values))} = {operator}{given}")
            return values[0] if count == 1 else tuple(values)

        def constant(tensor: torch.Tensor) -> Value:
            return self._declare(f"{node.name}.constant", tensor)

        return Call.of(node, arguments, keywords, emit=emit, constant=constant)

    def _value_of(self, node: Node) -> Any:
        if node not in self._values:
            known = self._compute(node)
            is_tensor = isinstance(known, torch.Tensor)
            self._values[node] = (
                self._declare(self._labels.get(node, node.name), known) if is_tensor else known
            )
        return self._values[node]

    def _compute(self, node: Node) -> Any:
        """Has PyTorch compute a constant, such as a table of positions or a normalized weight."""
        if node not in self._known:
            arguments, keywords = map_arg((node.args, node.kwargs), self._compute)
            self._known[node] = node.target(*arguments, **keywords)  # type: ignore[operator]
        return self._known[node]

    def _declare(self, name: str, tensor: torch.Tensor) -> Value:
        if tensor.dtype not in DTYPE_NAMES:
            raise Unserved(f"the constant {name} is {tensor.dtype}")
        value = Value(self._new_name(name), tensor)
        self.constants[value.name] = tensor
        self._lines.append(f"constant {spell(value)}")
        return value

    def _new_name(self, stem: str) -> str:
        name = stem = re.sub(r"[^\w.]", "_", stem, flags=re.ASCII)
        repeats = 0
        while name in self._names:
            repeats += 1
            name = f"{stem}:{repeats}"
        self._names.add(name)
        return name


def size_shape(size: int) -> tuple[int, int]:
    return max(size, 0), max(-size, 0)


def place_of(node: Node) -> str:
    """The path of the module that the node comes from, or nothing."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values() if path]
    # Dynamo spells it as the source of a guard: L['self']._modules['body'].0
    words = re.findall(r"\w+", re.sub(r"^.*?[LG]\['\w+'\]", "", paths[-1])) if paths else []
    return ".".join(word for word in words if word not in ("_modules", "_orig_mod"))


def _with_fakes(value: Any, fake: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [_with_fakes(*each) for each in zip(value, fake, strict=False)] + [None] * (
            len(fake) - len(value)
        )
    return Value(value.name, fake) if isinstance(value, Value) else value


def _stand_in(name: str, fake: Any) -> Any:
    """For an unserved node, so that its users are judged on their own."""
    if isinstance(fake, (tuple, list)):
        return [_stand_in(name, each) for each in fake]
    return Value(name, fake) if isinstance(fake, torch.Tensor) else Size(name)
