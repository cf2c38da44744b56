"""ATen's pointwise operators as expressions, and tensors of one value."""

import math
import string
from typing import Any

import torch

from ._rules import Call, Size, Unserved, Value, spell, translates

_UNARY = (
    "relu relu6 sigmoid tanh silu hardsigmoid hardswish mish neg abs sign floor ceil trunc exp "
    "expm1 log log1p sqrt rsqrt erf sin cos isnan isinf logical_not"
)
_BINARY = (
    "mul fmod remainder floor_divide eq ne lt le gt ge logical_and logical_or logical_xor "
    "bitwise_and bitwise_or bitwise_xor"
)
# The fields are the arguments' names in ATen's schema.
_EXPRESSIONS = {
    **{name: name + "({x})" for name in _UNARY.split()},
    **{name: name + "({x},{other})" for name in _BINARY.split()},
    "minimum": "min({x},{other})",
    "maximum": "max({x},{other})",
    "pow": "pow({x},{exponent})",
    "reciprocal": "div(1,{x})",
    "exp2": "pow(2.0,{x})",
    "log2": f"mul(log({{x}}),{1 / math.log(2)})",
    "log10": f"mul(log({{x}}),{1 / math.log(10)})",
    "hardtanh": "clamp({x},{min_val},{max_val})",
    "leaky_relu": "leaky_relu({x},{negative_slope})",
    "_prelu_kernel": "prelu({x},{weight})",
    "masked_fill": "where({mask},{value},{x})",
}


def elementwise(
    call: Call, expression: str, dtype: torch.dtype | None = None, **fields: Any
) -> Any:
    """Fills in the expression's fields from `fields`, and else from the call's arguments."""
    operands: dict[str, Value] = {}
    words = {}
    for _, field, _, _ in string.Formatter().parse(expression):
        if field is None or field in words:
            continue
        argument = fields.get(field, call.get(field))
        if isinstance(argument, Value):
            words[field] = string.ascii_lowercase[len(operands)]
            operands[words[field]] = argument
        elif isinstance(argument, (int, float)):
            words[field] = spell(_as_constant(argument))
        else:
            raise Unserved(
                f"its {field} is {'a free extent' if isinstance(argument, Size) else argument}"
            )
    return call.emit("elementwise", expression=expression.format(**words), **operands, dtype=dtype)


def _as_constant(number: float) -> float:
    """Expressions compute in f32, and refuse a constant outside its range."""
    if isinstance(number, int) or 1e-37 < abs(number) < 1e38:
        return number
    return torch.tensor(number, dtype=torch.float64).float().item()


def _pointwise(call: Call, expression: str) -> Any:
    """A `dtype=` would round where fusion need not, so it is only for a result of a new dtype."""
    given = [each for each in vars(call).values() if isinstance(each, Value)]
    is_new = call.result.dtype not in {torch.bool, *[each.fake.dtype for each in given]}
    return elementwise(call, expression, call.result.dtype if is_new else None)


def cast(call: Call, value: Value, dtype: torch.dtype) -> Any:
    return value if value.fake.dtype == dtype else elementwise(call, "{x}", dtype, x=value)


@translates(*_EXPRESSIONS)
def _by_table(call: Call) -> Any:
    return _pointwise(call, _EXPRESSIONS[call.name])


@translates("add", "sub")
def _sum(call: Call) -> Any:
    other = "{other}" if call.get("alpha", 1) == 1 else "mul({other},{alpha})"
    return _pointwise(call, f"{call.name}({{x}},{other})")


@translates("div")
def _quotient(call: Call) -> Any:
    names = {None: "div", "floor": "floor_divide", "trunc": "trunc_divide"}
    return _pointwise(call, names[call.get("rounding_mode")] + "({x},{other})")


@translates("where")
def _where(call: Call) -> Any:
    return _pointwise(call, "where({condition},{self},{other})")


@translates("clamp", "clamp_min", "clamp_max")
def _clamp(call: Call) -> Any:
    floored = "{x}" if call.get("min") is None else "max({x},{min})"
    return _pointwise(call, floored if call.get("max") is None else f"min({floored},{{max}})")


@translates("round")
def _round(call: Call) -> Any:
    if call.get("decimals"):
        raise Unserved("it rounds to decimals")
    return _pointwise(call, "round({x})")


@translates("bitwise_not")
def _complement(call: Call) -> Any:
    return _pointwise(
        call, "logical_not({x})" if call.result.dtype == torch.bool else "sub(-1,{x})"
    )


@translates("gelu")
def _gelu(call: Call) -> Any:
    return _pointwise(call, "gelu_tanh({x})" if call.approximate == "tanh" else "gelu({x})")


@translates("elu")
def _elu(call: Call) -> Any:
    if (call.scale, call.input_scale) == (1, 1):
        return _pointwise(call, "elu({x},{alpha})")
    negative = "mul(expm1(mul({x},{input_scale})),{alpha})"
    return _pointwise(call, f"mul(where(gt({{x}},0),{{x}},{negative}),{{scale}})")


@translates("softplus")
def _softplus(call: Call) -> Any:
    if (call.beta, call.threshold) == (1, 20):
        return _pointwise(call, "softplus({x})")
    smooth = "div(log1p(exp(mul({x},{beta}))),{beta})"
    return _pointwise(call, f"where(gt(mul({{x}},{{beta}}),{{threshold}}),{{x}},{smooth})")


@translates("_to_copy")
def _convert(call: Call) -> Any:
    return cast(call, call.x, call.result.dtype)


@translates("copy")
def _overwrite(call: Call) -> Any:
    return call.emit("expand", input=cast(call, call.src, call.result.dtype), shape=call.x.shape)


@translates("full", "full_like")
def _fill(call: Call) -> Any:
    if isinstance(call.fill_value, Size):
        raise Unserved("its value is a free extent")
    element = call.constant(torch.tensor(call.fill_value, dtype=call.result.dtype))
    return call.emit("expand", input=element, shape=call.x if call.name == "full" else call.x.shape)
