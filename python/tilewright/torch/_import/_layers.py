"""Convolutions, matrix products, norms, pools, reductions and resizing."""

import math
import operator
from typing import Any

import torch

from ... import _native
from ..._spelling import SIZE_PARAMETERS
from .. import _state
from .._modules import transposed_shape
from ._elementwise import elementwise
from ._rules import Call, Size, Unserved, Value, translates

_OPERATORS = {each.name: each for each in _native.list_operators()}
_RENAMED = {
    "_softmax": "softmax",
    "_log_softmax": "log_softmax",
    "_adaptive_avg_pool2d": "adaptive_avg_pool2d",
    "adaptive_max_pool2d": "adaptive_max_pool2d_with_indices",
    "linalg_vector_norm": "vector_norm",
}
_POOLS = [
    f"{kind}_pool{axes}d{indices}"
    for axes in (1, 2, 3)
    for kind, indices in (("avg", ""), ("max", ""), ("max", "_with_indices"))
]
_REDUCTIONS = (
    "sum mean prod amax amin var std var_mean argmax argmin logsumexp all any cumsum cumprod"
)


def _tf32(call: Call, allowed: bool) -> bool | None:
    return allowed if call.x.fake.dtype == torch.float32 else None


def _uses(call: Call, result: int) -> bool:
    return any(
        user.target is not operator.getitem or user.args[1] == result for user in call.node.users
    )


@translates(*_RENAMED, *_POOLS, *_REDUCTIONS.split(), "adaptive_avg_pool2d", "count_nonzero")
def _same_parameters(call: Call) -> Any:
    """Our operators' parameters have ATen's names."""
    name = _RENAMED.get(call.name, call.name)
    if name.endswith("_with_indices") and not _uses(call, 1):
        name = name.removesuffix("_with_indices")
    items = {each.name: call.get(each.name) for each in _OPERATORS[name].parameters}
    if items.get("stride") == []:
        del items["stride"]
    if call.get("unbiased") is not None:
        items["correction"] = int(call.unbiased)
    if call.get("half_to_float"):
        items["dtype"] = torch.float32
    results = call.emit(name, len(_OPERATORS[name].outputs), input=call.x, **items)
    return (
        (results,)
        if isinstance(results, Value) and not isinstance(call.result, torch.Tensor)
        else results
    )


@translates("max", "min")
def _extreme(call: Call) -> Any:
    if call.get("other") is not None:
        return elementwise(call, call.name + "({x},{other})")
    items = {"input": call.x, "dim": call.get("dim"), "keepdim": call.get("keepdim")}
    values = call.emit(f"a{call.name}", **items)
    if call.get("dim") is None:
        return values
    return values, call.emit(f"arg{call.name}", **items) if _uses(call, 1) else None


@translates("adaptive_avg_pool3d", "_adaptive_avg_pool3d")
def _global_average(call: Call) -> Any:
    if list(call.output_size) != [1, 1, 1]:
        raise Unserved("a 3-D adaptive pool is served only to one position")
    return call.emit("mean", input=call.x, dim=[-3, -2, -1], keepdim=True)


@translates("convolution")
def _convolution(call: Call) -> Any:
    name = f"conv{call.weight.rank - 2}d"
    items = {
        key: call.get(key) for key in ("weight", "bias", "stride", "padding", "dilation", "groups")
    }
    items["allow_tf32"] = _tf32(call, _state.allows_tf32())
    if not call.transposed:
        return call.emit(name, input=call.x, **items)
    size = transposed_shape(call.x.shape, call.weight.shape, call)
    return call.emit(f"{name}_backward_input", grad_output=call.x, input_size=size, **items)


def _product(call: Call, left: Value, right: Value) -> Any:
    return call.emit(
        "matmul", input=left, other=right, allow_tf32=_tf32(call, _state.allows_tf32_products())
    )


@translates("linear")
def _linear(call: Call) -> Any:
    tf32 = _tf32(call, _state.allows_tf32_products())
    return call.emit("linear", input=call.x, weight=call.weight, bias=call.bias, allow_tf32=tf32)


@translates("matmul", "mm", "bmm")
def _matmul(call: Call) -> Any:
    return _product(call, call.x, call.get("other") or call.mat2)


@translates("addmm")
def _add_product(call: Call) -> Any:
    scaled = "{product}" if call.alpha == 1 else "mul({product},{alpha})"
    term = "{x}" if call.beta == 1 else "mul({x},{beta})"
    expression = scaled if call.beta == 0 else f"add({scaled},{term})"
    return elementwise(call, expression, product=_product(call, call.mat1, call.mat2))


@translates("scaled_dot_product_attention")
def _attention(call: Call) -> Any:
    query, key, mask = call.query, call.key, call.attn_mask
    lengths, width = (query.shape[-2], key.shape[-2]), query.shape[-1]
    if call.dropout_p > 0:
        raise Unserved("it has dropout; is the model in eval()?")
    if call.get("enable_gqa") and query.shape[-3] != key.shape[-3] != 1:
        raise Unserved("its heads share keys in groups")
    if isinstance(width, Size) or (call.is_causal and any(isinstance(n, Size) for n in lengths)):
        raise Unserved("its scale or its causal mask depends on a free extent")
    if call.is_causal:
        mask = call.constant(torch.ones(lengths, dtype=torch.bool).tril())

    transposed = call.emit("permute", input=key, dims=[*range(key.rank - 2), -1, -2])
    expression = "mul({product},{scale})"
    if mask is not None:
        is_selection = mask.fake.dtype == torch.bool
        expression = (
            f"where({{mask}},{expression},-inf)" if is_selection else f"add({expression},{{mask}})"
        )
    scale = 1 / math.sqrt(width) if call.scale is None else call.scale
    has_wider_mask = mask is not None and mask.fake.dtype not in (torch.bool, query.fake.dtype)
    dtype = query.fake.dtype if has_wider_mask else None
    scores = elementwise(
        call, expression, dtype, product=_product(call, query, transposed), scale=scale, mask=mask
    )
    weights = call.emit("softmax", input=scores, dim=-1)
    if call.attn_mask is not None:  # a query that may see no key gives zeros, not NaN
        top = call.emit("amax", input=scores, dim=-1, keepdim=True)
        weights = elementwise(call, "where(eq({top},-inf),0.0,{weights})", top=top, weights=weights)
    return _product(call, weights, call.value)


@translates("layer_norm", "rms_norm", "group_norm")
def _norm(call: Call) -> Any:
    keys = ("weight", "bias", "normalized_shape", "num_groups", "eps")
    return call.emit(call.name, input=call.x, **{key: call.get(key) for key in keys})


@translates("_native_batch_norm_legit_no_training", "_batch_norm_no_update")
def _batch_norm(call: Call) -> Any:
    keys = ("running_mean", "running_var", "weight", "bias", "eps")
    return (call.emit("batch_norm", input=call.x, **{key: call.get(key) for key in keys}),)


@translates("instance_norm")
def _instance_norm(call: Call) -> Any:
    if not call.use_input_stats:
        return _batch_norm(call)[0]
    if call.running_mean is not None:
        raise Unserved("it updates its statistics; is the model in eval()?")
    return _norm(call)


_INTERPOLATIONS = {
    **{f"upsample_nearest{axes}d": "nearest" for axes in (1, 2, 3)},
    **{f"_upsample_nearest_exact{axes}d": "nearest_exact" for axes in (1, 2, 3)},
    **dict.fromkeys(("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"), "linear"),
}


@translates(*_INTERPOLATIONS)
def _interpolate(call: Call) -> Any:
    # A scale places the samples even where the size is given too.
    scales = call.get("scale_factors") or [
        each for key, each in vars(call).items() if key.startswith("scales")
    ]
    extent = (
        {"scale_factor": scales} if scales and None not in scales else {"size": call.output_size}
    )
    mode, corners = _INTERPOLATIONS[call.name], call.get("align_corners") or None
    return call.emit("interpolate", input=call.x, **extent, mode=mode, align_corners=corners)


@translates("pad", "constant_pad_nd")
def _pad(call: Call) -> Any:
    return call.emit(
        "pad", input=call.x, pad=call.pad, mode=call.get("mode"), value=call.value or None
    )


@translates("tilewright")
def _own_operator(call: Call) -> Any:
    """As an accelerated model has them. A network chooses the device for all of its operators."""
    description = _OPERATORS[call.name]
    items: dict[str, Any] = {name: call.get(name) for name in description.inputs}
    if call.get("size") is not None:
        items[SIZE_PARAMETERS[call.name]] = call.size
    if call.get("follow_tf32"):
        items["allow_tf32"] = _state.allows_tf32()
    kept = [
        each
        for each in call.parameters.split()
        if not each.startswith(("target=", "constant_weight="))
    ]
    return call.emit(" ".join([call.name, *kept]), len(description.outputs), **items)
