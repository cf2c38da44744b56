"""Each operator in terms of PyTorch: the benchmarks' peer, and the tests' source of truth."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional
from torch.nn import grad as gradients

Tensor = torch.Tensor
Parameters = dict[str, Any]

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "bool": torch.bool,
    "i32": torch.int32,
    "i64": torch.int64,
}
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}
_TF32_TOLERANCE = 2e-3
_SMALLEST_F16 = 2.0**-24
_WORDS = {"true": True, "false": False, "none": None, "[]": (), **DTYPES}
_ONLY_OURS = ("target", "scratch_limit", "allow_tf32", "constant_weight", "validate_inputs")


def parameters_of(call: str) -> Parameters:
    """Reads a canonical line without tensors."""

    def value_of(text: str) -> Any:
        if "," in text:
            return tuple(value_of(entry) for entry in text.split(","))
        for convert in (int, float):
            try:
                return convert(text)
            except ValueError:
                continue
        return _WORDS.get(text, text)

    items = (item.split("=") for item in call.split()[1:])
    return {name: text if name == "expression" else value_of(text) for name, text in items}


def _per_axis(value: int | Sequence[int], axes: int) -> list[int]:
    return [value] * axes if isinstance(value, int) else list(value)


def _same_pads(
    extents: Sequence[int], weight: Tensor, stride: Any, dilation: Any, upper: bool
) -> list[int]:
    strides, dilations = _per_axis(stride, len(extents)), _per_axis(dilation, len(extents))
    totals = [
        max((math.ceil(extent / step) - 1) * step + (taps - 1) * gap + 1 - extent, 0)
        for extent, taps, step, gap in zip(
            extents, weight.shape[2:], strides, dilations, strict=True
        )
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return less + more if upper else more + less


def _convolve(
    x: Tensor, weight: Tensor, stride: list[int], dilation: list[int], groups: int
) -> Any:
    """Without padding. Beyond PyTorch's three axes, it sums over the first axis's taps."""
    axes = weight.dim() - 2
    if axes <= 3:
        return getattr(functional, f"conv{axes}d")(x, weight, None, stride, 0, dilation, groups)
    reach = (weight.shape[2] - 1) * dilation[0] + 1
    if reach > x.shape[2]:
        raise ValueError("the filter is larger than the input")

    def term(start: int, tap: int) -> Any:
        plane = x[:, :, start + tap * dilation[0]]
        return _convolve(plane, weight[:, :, tap], stride[1:], dilation[1:], groups)

    starts = range(0, x.shape[2] - reach + 1, stride[0])
    planes: list[Any] = [sum(term(at, tap) for tap in range(weight.shape[2])) for at in starts]
    return torch.stack(planes, 2)


def _add_bias(y: Tensor, bias: Tensor | None, axes: int) -> Tensor:
    return y if bias is None else y + bias.view(-1, *[1] * axes)


def _onnx_conv(x: Tensor, weight: Tensor, bias: Tensor | None, **given: Any) -> Tensor:
    axes = x.dim() - 2
    stride, dilation = given.get("strides", 1), given.get("dilations", 1)
    pads = _per_axis(given.get("pads", 0), 2 * axes)
    if (auto_pad := given.get("auto_pad", "notset").lower()).startswith("same"):
        pads = _same_pads(x.shape[2:], weight, stride, dilation, auto_pad == "same_upper")
    x = functional.pad(x, [pad for axis in range(axes)[::-1] for pad in pads[axis::axes]])
    groups = given.get("group", 1)
    y = _convolve(x, weight, _per_axis(stride, axes), _per_axis(dilation, axes), groups)
    return _add_bias(y, bias, axes)


def _with_last_windows(
    grad: Tensor, weight: Tensor, input_size: Sequence[int], given: Parameters
) -> Tensor:
    """Adds zeros for the windows that an `output_padding` below the dilation leaves out."""
    axes = weight.dim() - 2
    stride, dilation = (_per_axis(given.get(name, 1), axes) for name in ("stride", "dilation"))
    pads = given.get("pads") or list(_per_axis(given.get("padding", 0), axes)) * 2
    if any(isinstance(pad, str) for pad in _per_axis(pads, 2 * axes)):
        return grad
    ends: list[int] = []
    for axis in range(-1, -axes - 1, -1):
        padded = input_size[axis] + sum(_per_axis(pads, 2 * axes)[axes + axis :: axes])
        covered = (grad.shape[axis] - 1) * stride[axis] + (weight.shape[axis] - 1) * dilation[axis]
        extra = padded - covered - 1
        ends += [0, extra // stride[axis] if 0 <= extra < dilation[axis] else 0]
    return functional.pad(grad, ends) if any(ends) else grad


def _input_gradient(size: Sequence[int], weight: Tensor, grad: Tensor, **given: Any) -> Any:
    """As autograd calls it. `nn.grad` would make cuDNN transpose channels-last tensors."""
    axes = weight.dim() - 2
    layout = {2: torch.channels_last, 3: torch.channels_last_3d}.get(axes)
    if layout is None or grad.is_contiguous() or not grad.is_contiguous(memory_format=layout):
        return getattr(gradients, f"conv{axes}d_input")(size, weight, grad, **given)
    x = torch.empty(tuple(size), dtype=grad.dtype, device=grad.device, memory_format=layout)
    defaults = {"stride": 1, "padding": 0, "dilation": 1}
    window = [_per_axis(given.get(name, value), axes) for name, value in defaults.items()]
    return torch.ops.aten.convolution_backward(
        grad, x, weight, None, *window, False, [0], given.get("groups", 1), (True, False, False)
    )[0]


def _backward_input(
    grad: Tensor, weight: Tensor, bias: Tensor | None, input_size: Sequence[int], **given: Any
) -> Tensor:
    axes = weight.dim() - 2
    grad = _with_last_windows(grad, weight, input_size, given)
    if (pads := given.pop("pads", None)) is None:
        return _add_bias(_input_gradient(input_size, weight, grad, **given), bias, axes)
    pads = _per_axis(pads, 2 * axes)
    padded = [extent + sum(pads[axis::axes]) for axis, extent in enumerate(input_size[2:])]
    y = _input_gradient([*input_size[:2], *padded], weight, grad, **given)
    for axis, extent in enumerate(input_size[2:]):
        y = y.narrow(2 + axis, pads[axis], extent)
    return _add_bias(y, bias, axes)


def _backward_weight(grad: Tensor, x: Tensor, weight_size: Sequence[int], **given: Any) -> Tensor:
    axes = len(weight_size) - 2
    if x.dim() == axes + 1 == grad.dim():
        grad, x = grad[None], x[None]
    weight = torch.empty(weight_size, device="meta")
    if isinstance(given.get("padding"), str):
        is_same, stride = given.pop("padding") == "same", given.get("stride", 1)
        if is_same and any(step != 1 for step in _per_axis(stride, axes)):
            raise ValueError("padding=same needs stride=1")
        if is_same:
            given["pads"] = _same_pads(x.shape[2:], weight, 1, given.get("dilation", 1), True)
    grad = _with_last_windows(grad, weight, x.shape, given)
    if (pads := given.pop("pads", None)) is not None:
        pads = _per_axis(pads, 2 * axes)
        x = functional.pad(x, [pad for axis in range(axes)[::-1] for pad in pads[axis::axes]])
    result: Tensor = getattr(gradients, f"conv{axes}d_weight")(x, weight_size, grad, **given)
    return result


def _backward_weight_with_bias(grad: Tensor, x: Tensor, **given: Any) -> tuple[Tensor, Tensor]:
    channels = grad.dim() - len(given["weight_size"]) + 1
    others = [axis for axis in range(grad.dim()) if axis != channels]
    return _backward_weight(grad, x, **given), grad.sum(others)


def _fused(
    convolve: Callable[..., Tensor], activation: str | None = None, **given: Any
) -> Callable[..., Tensor]:
    def run(x: Tensor, weight: Tensor, bias: Any = None, residual: Any = None) -> Tensor:
        y = convolve(x, weight, bias, **given)
        y = y if residual is None else y + residual
        return y if activation in (None, "none") else getattr(functional, str(activation))(y)

    return run


def _matmul(x: Tensor, other: Tensor, bias: Tensor | None) -> Tensor:
    return x @ other if bias is None else x @ other + bias


def _unevenly_padded_pool(x: Tensor, *, name: str, pads: Any, **given: Any) -> Tensor:
    axes, pool = int(name[-2]), getattr(functional, name)
    pads, window = _per_axis(pads, 2 * axes), _per_axis(given["kernel_size"], axes)
    if any(pad >= window[i % axes] for i, pad in enumerate(pads)):
        raise ValueError("a pad is as large as the window")
    sides = [pads[axis + side] for axis in reversed(range(axes)) for side in (0, axes)]
    y: Tensor = pool(functional.pad(x, sides, value=-math.inf if "max" in name else 0), **given)
    if not given.get("count_include_pad", True) and "divisor_override" not in given:
        y = y / pool(functional.pad(torch.ones_like(x), sides), **given)
    # No window starts in the padding at the end.
    for axis, stride in enumerate(_per_axis(given.get("stride", window), axes), -axes):
        starts = math.ceil((x.shape[axis] + pads[axes + axis]) / stride)
        y = y.narrow(axis, 0, min(y.shape[axis], starts))
    return y


def _pool_backward(
    grad: Tensor, indices: Any = None, *, name: str, input_size: Sequence[int], **given: Any
) -> Tensor:
    x = grad.new_zeros(input_size, requires_grad=True)
    with torch.enable_grad():
        y = torch_function(name, given)(x)
    if y.shape != grad.shape:
        raise ValueError("grad_output does not have the pooling's shape")
    if indices is None:
        return torch.autograd.grad(y, x, grad, create_graph=grad.requires_grad)[0]
    first = x.dim() - int(name[-2])
    planes = x.detach().flatten(first)
    return planes.scatter_add(first, indices.flatten(first), grad.flatten(first)).view(x.shape)


def _norm(name: str, given: Parameters) -> Callable[..., Tensor]:
    function = getattr(functional, name)
    if name == "rms_norm":
        given.setdefault("eps", 2.0**-23)
    if isinstance(given.get("normalized_shape"), int):
        given["normalized_shape"] = [given["normalized_shape"]]
    names = ["running_mean", "running_var"] * (name == "batch_norm") + ["weight", "bias"]
    return lambda x, *others: function(x, **dict(zip(names, others, strict=False)), **given)


def _mean_pooling(x: Tensor, offsets: Any = None, indices: Any = None, *, size: int) -> Tensor:
    if offsets is None and x.shape[1] % size == 0:
        return torch.unflatten(x, 1, (x.shape[1] // size, size)).mean(2)
    if offsets is None:
        return torch.stack([chunk.mean(1) for chunk in x.split(size, 1)], 1)
    bounds = offsets.tolist()
    chunks = [
        x[:, bounds[sequence] : bounds[sequence + 1]].split(size, 1)[chunk].mean(1)
        for sequence, chunk in indices.tolist()
    ]
    return torch.stack(chunks, 1) if chunks else x[:, :0]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "min": torch.minimum,
    "max": torch.maximum,
    "trunc_divide": functools.partial(torch.div, rounding_mode="trunc"),
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "prelu": lambda x, slope: torch.where(x > 0, x, x * slope),
    **{name: functools.partial(Tensor.to, dtype=dtype) for name, dtype in DTYPES.items()},
}


def _elementwise(expression: str, dtype: torch.dtype | None = None) -> Callable[..., Any]:
    """But for its definitions, an expression is Python."""
    scope: dict[str, Any] = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}
    operands = sorted(set(re.findall(r"\b[a-z]\w*\b(?![(:])", expression)) - set(scope))
    for name in re.findall(r"(\w+)\(", expression):
        scope[name] = _OPERATIONS.get(name) or getattr(functional, name, getattr(torch, name, None))
    *definitions, results = expression.split(";")
    steps = [f"({each.replace(':', ':=')})" for each in definitions]
    function = eval(
        f"lambda {','.join(operands)}: [{','.join([*steps, f'({results})'])}][-1]", scope
    )
    if dtype is None:
        return lambda *tensors: function(*tensors)
    return lambda *tensors: tuple(each.to(dtype) for each in as_tuple(function(*tensors)))


def _sum_of(expression: str, dim: Any = None) -> Callable[..., Any]:
    def run(*tensors: Tensor) -> Any:
        dtype = functools.reduce(torch.promote_types, [x.dtype for x in tensors], torch.float32)
        terms = _elementwise(expression, dtype)(*torch.broadcast_tensors(*tensors))
        return tuple(each.sum(dim, keepdim=True) for each in terms)

    return run


def _squeeze_excite(hidden: str = "relu(acc)", activation: str = "none") -> Callable[..., Any]:
    def run(x: Tensor, first: Tensor, second: Tensor, *others: Any) -> Any:
        hidden_bias, bias, residual = (*others, None, None, None)[:3]
        units = _elementwise(hidden)(functional.linear(x.flatten(2).mean(2), first, hidden_bias))
        y = functional.linear(units, second.mT, bias).view(*x.shape[:2], *[1] * (x.dim() - 2))
        y = y if residual is None else y + residual
        return y if activation == "none" else getattr(functional, activation)(y)

    return run


def _expanded_conv2d(
    stride: Any = 1, pads: Any = 0, hidden: str = "relu(acc)", activation: str = "none"
) -> Callable[..., Any]:
    def run(x: Tensor, first: Tensor, second: Tensor, hidden_bias: Any = None, *others: Any) -> Any:
        wide = _elementwise(hidden)(functional.conv2d(x, first[:, :, None, None], hidden_bias))
        depthwise = _fused(_onnx_conv, activation, strides=stride, pads=pads, group=len(first))
        return depthwise(wide, second, *others)

    return run


def _interpolate(x: Tensor, mode: str = "nearest", **given: Any) -> Any:
    if mode == "linear":
        mode = ("linear", "bilinear", "trilinear")[x.dim() - 3]
    return functional.interpolate(x, mode=mode.replace("_", "-"), **given)


def torch_function(name: str, parameters: Parameters) -> Callable[..., Any]:
    """What takes the operator's tensors in order, and returns a tensor or a tuple of two."""
    given = {key: value for key, value in parameters.items() if key not in _ONLY_OURS}
    if name == "elementwise":
        return _elementwise(**given)
    if name == "sum_of":
        return _sum_of(**given)
    if name == "squeeze_excite":
        return _squeeze_excite(**given)
    if name == "expanded_conv2d":
        return _expanded_conv2d(**given)
    if name == "interpolate":
        return functools.partial(_interpolate, **given)
    if name == "pad":
        return functools.partial(functional.pad, **given)
    if name == "onnx_conv":
        return _fused(_onnx_conv, **given)
    if name.endswith("backward_input"):
        return _fused(_backward_input, **given)
    if name.endswith("backward_weight"):
        return functools.partial(_backward_weight, **given)
    if name.endswith("backward_weight_with_bias"):
        return functools.partial(_backward_weight_with_bias, **given)
    if name.startswith("conv"):
        return _fused(getattr(functional, name), **given)
    if name in ("matmul", "linear"):
        return _fused(_matmul if name == "matmul" else functional.linear, **given)
    if name == "mean_pooling":
        return functools.partial(_mean_pooling, size=given["chunk_size"])
    if name.endswith("_backward"):
        return functools.partial(_pool_backward, name=name.removesuffix("_backward"), **given)
    if name.endswith("_with_indices"):
        name = name.removesuffix("_with_indices")
        given["return_indices"] = True
    if name.startswith("adaptive") and given["output_size"] is None:
        given["output_size"] = (None, None)
    if name.startswith("cum"):
        given.setdefault("dim", -1)
    given = {key: value for key, value in given.items() if value is not None}
    if name.endswith("_norm") and name != "vector_norm":
        return _norm(name, given)
    if "pads" in given:
        return functools.partial(_unevenly_padded_pool, name=name, **given)
    in_functional = "pool" in name or "softmax" in name
    module = functional if in_functional else torch.linalg if name == "vector_norm" else torch
    function = getattr(module, name)
    return lambda x: function(x, **given)


def as_tuple(results: Any) -> tuple[Tensor, ...]:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def exact_results(
    name: str, parameters: Parameters, tensors: Sequence[Any], precision: torch.dtype
) -> tuple[Tensor, ...]:
    """Computes in `precision`, after the cast that a `dtype` parameter asks for."""
    given = dict(parameters)
    cast = given.pop("dtype", None)
    if cast is not None and not cast.is_floating_point:
        return as_tuple(torch_function(name, parameters)(*tensors))
    widened = [
        each.to(cast or each.dtype).to(precision).contiguous()
        if each is not None and (each.is_floating_point() or cast or name == "logsumexp")
        else each
        for each in tensors
    ]
    return as_tuple(torch_function(name, given)(*widened))


def tolerance(name: str, parameters: Parameters, dtype: torch.dtype) -> float:
    """The `rtol` of an output of `dtype`."""
    selects = "max_pool" in name and "backward" not in name
    selects = selects or name in ("amax", "amin") or math.isinf(parameters.get("ord", 2))
    if selects or name == "pad" or not dtype.is_floating_point:
        return 0.0
    tf32 = parameters.get("allow_tf32", name.startswith("conv"))
    return _TF32_TOLERANCE if tf32 and dtype == torch.float32 else _TOLERANCES[dtype]


def mismatch(result: Tensor, exact: Tensor, rtol: float) -> str | None:
    """Says where `result` is not within rtol * (|exact| + rms(exact)), if anywhere."""
    if result.shape != exact.shape:
        return f"the shape is {list(result.shape)}, not {list(exact.shape)}"
    if result.numel() == 0:
        return None
    rounded = exact.to(result.dtype)
    right = (result == rounded) | (result.isnan() & rounded.isnan())
    if rtol > 0:
        finite = exact.nan_to_num(0.0, 0.0, 0.0)
        rms = float(torch.linalg.vector_norm(finite)) / max(int(exact.isfinite().sum()), 1) ** 0.5
        floor = max(rtol * rms, _SMALLEST_F16 if result.dtype == torch.float16 else 0.0)
        right |= (result.to(exact.dtype) - exact).abs_() <= finite.abs_().mul_(rtol).add_(floor)
        # Arithmetic may flush a result that is subnormal in f32.
        right |= (result == 0) & (exact.abs() < torch.finfo(torch.float32).tiny)
    if bool(right.all()):
        return None
    wrong = (~right).flatten()
    first = int(wrong.to(torch.uint8).argmax())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements differ; number {first} is "
        f"{result.flatten()[first].item()}, not {exact.flatten()[first].item()}"
    )
