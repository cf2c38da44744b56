import math
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

import onnx

from .._native import DTYPES, InvalidArgument
from .._spelling import spell_call, spell_tensor
from . import Workload

_DTYPES = {name.upper(): ours for ours, name in DTYPES.items()} | {"FLOAT": "f32"}
_REDUCTIONS = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceProd": "prod",
    "ReduceMax": "amax",
    "ReduceMin": "amin",
    "ReduceLogSumExp": "logsumexp",
    "ReduceL1": "vector_norm ord=1",
    "ReduceL2": "vector_norm",
}
_OPSET_OF_SINGLE_AXIS_SOFTMAX = 13


@dataclass
class _Graph:
    types: dict[str, tuple[str, list[int | None]]]
    constants: dict[str, Any]
    opset: int


class _Node:
    def __init__(self, node: Any, graph: _Graph) -> None:
        self.kind, self.inputs, self.outputs = node.op_type, list(node.input), list(node.output)
        self.graph = graph
        self.attributes: dict[str, Any] = {}
        for attribute in node.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            self.attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value

    def shape(self, name: str) -> list[Any]:
        shape = self.graph.types.get(name, ("", [None]))[1]
        if None in shape:
            raise InvalidArgument(f"the shape of '{name}' is not known before the model runs")
        return shape

    def tensors(self, *roles: str) -> dict[str, Any]:
        return {
            role: spell_tensor(self.graph.types.get(name, ("",))[0], self.shape(name))
            for role, name in zip(roles, self.inputs, strict=False)
            if name
        }

    def constant_input(self, place: int) -> Any:
        name = self.inputs[place] if place < len(self.inputs) else ""
        if name and name not in self.graph.constants:
            raise InvalidArgument(f"'{name}' is not a constant")
        return onnx.numpy_helper.to_array(self.graph.constants[name]).tolist() if name else None

    def window(self) -> dict[str, Any]:
        if self.attributes.get("auto_pad", "NOTSET").startswith("SAME"):
            raise InvalidArgument("auto_pad has no counterpart here; give pads")
        return {name: self.attributes.get(f"{name}s", [1]) for name in ("stride", "dilation")}


def _convolution(node: _Node) -> str:
    return spell_call("onnx_conv", node.tensors("input", "weight", "bias") | node.attributes)


def _transposed_convolution(node: _Node) -> str:
    shape = node.shape(node.outputs[0])
    given = node.tensors("grad_output", "weight", "bias") | node.window()
    given |= {"input_size": shape, "pads": node.attributes.get("pads")}
    given |= {"groups": node.attributes.get("group", 1), "allow_tf32": False}
    return spell_call(f"conv{len(shape) - 2}d_backward_input", given)


def _pool(node: _Node) -> str:
    kernel = node.attributes["kernel_shape"]
    pads = node.attributes.get("pads", [0, 0] * len(kernel))
    if pads[: len(kernel)] != pads[len(kernel) :]:
        raise InvalidArgument(f"pads={pads} must be the same on both sides")
    given = node.tensors("input") | node.window()
    given |= {"kernel_size": kernel, "padding": pads[: len(kernel)]}
    given["ceil_mode"] = bool(node.attributes.get("ceil_mode"))
    if node.kind == "MaxPool":
        suffix = "_with_indices" if any(node.outputs[1:]) else ""
        return spell_call(f"max_pool{len(kernel)}d{suffix}", given)
    if set(given.pop("dilation")) != {1}:
        raise InvalidArgument("an average pooling cannot be dilated")
    given["count_include_pad"] = bool(node.attributes.get("count_include_pad"))
    return spell_call(f"avg_pool{len(kernel)}d", given)


def _global_pool(node: _Node) -> str:
    is_average = node.kind == "GlobalAveragePool"
    axes = list(range(2, len(node.shape(node.inputs[0]))))
    if len(axes) == 2:
        name = "adaptive_avg_pool2d" if is_average else "adaptive_max_pool2d"
        return spell_call(name, node.tensors("input") | {"output_size": 1})
    given = node.tensors("input") | {"dim": axes, "keepdim": True}
    return spell_call("mean" if is_average else "amax", given)


def _softmax(node: _Node) -> str:
    name = "softmax" if node.kind == "Softmax" else "log_softmax"
    if node.graph.opset >= _OPSET_OF_SINGLE_AXIS_SOFTMAX:
        return spell_call(name, node.tensors("input") | {"dim": node.attributes.get("axis", -1)})
    shape, axis = node.shape(node.inputs[0]), node.attributes.get("axis", 1)
    matrix = [math.prod(shape[:axis]), math.prod(shape[axis:])]
    dtype = node.graph.types[node.inputs[0]][0]
    return spell_call(name, {"input": spell_tensor(dtype, matrix), "dim": 1})


def _reduction(node: _Node) -> str:
    axes = node.attributes.get("axes") or node.constant_input(1)
    if not axes and node.attributes.get("noop_with_empty_axes"):
        raise InvalidArgument("it reduces no axis")
    given = {"dim": axes or list(range(len(node.shape(node.inputs[0]))))}
    keepdim = {"keepdim": bool(node.attributes.get("keepdims", 1))}
    return spell_call(_REDUCTIONS[node.kind], node.tensors("input") | given | keepdim)


def _index_of_extreme(node: _Node) -> str:
    if node.attributes.get("select_last_index"):
        raise InvalidArgument("select_last_index has no counterpart")
    given = {"dim": node.attributes.get("axis", 0), "keepdim": node.attributes.get("keepdims", 1)}
    return spell_call(node.kind.lower(), node.tensors("input") | given)


def _running_sum(node: _Node) -> str:
    if node.attributes.get("exclusive") or node.attributes.get("reverse"):
        raise InvalidArgument("exclusive and reverse have no counterpart")
    return spell_call("cumsum", node.tensors("input") | {"dim": node.constant_input(1)})


_TRANSLATIONS = {
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "CumSum": _running_sum,
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool"), _global_pool),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("ArgMax", "ArgMin"), _index_of_extreme),
    **dict.fromkeys(_REDUCTIONS, _reduction),
}


def _fix_sizes(model: Any, sizes: dict[str, int]) -> None:
    values = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    open_names = {d.dim_param for value in model.graph.input for d in _dimensions(value)} - {""}
    if open_names != set(sizes):
        wanted = " ".join(f"--size {name}=N" for name in sorted(open_names)) or "no --size"
        raise InvalidArgument(f"the model's inputs take {wanted}, but {sorted(sizes)} are given")
    for dimension in (d for value in values for d in _dimensions(value)):
        if dimension.dim_param in sizes:
            dimension.dim_value = sizes[dimension.dim_param]


def _dimensions(value: Any) -> Any:
    return value.type.tensor_type.shape.dim


def _dtype(number: int) -> str:
    name = str(onnx.TensorProto.DataType.Name(number))
    return _DTYPES.get(name, name.lower())


def _read_graph(model: Any) -> _Graph:
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
    types = {name: (_dtype(each.data_type), list(each.dims)) for name, each in constants.items()}
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.type.tensor_type.HasField("shape"):
            shape = [d.dim_value if d.HasField("dim_value") else None for d in _dimensions(value)]
            types[value.name] = (_dtype(value.type.tensor_type.elem_type), shape)
    versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    return _Graph(types, constants, max(versions, default=1))


def record(workload: Workload, path: str | PathLike[str], sizes: dict[str, int]) -> None:
    model = onnx.load(fspath(path), load_external_data=False)
    _fix_sizes(model, sizes)
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph = _read_graph(model)
    for node in model.graph.node:
        if node.op_type in _TRANSLATIONS and node.domain in ("", "ai.onnx"):
            label = node.name or node.output[0]
            with workload.skipping_refusals(label):
                workload.add(_TRANSLATIONS[node.op_type](_Node(node, graph)), label)
