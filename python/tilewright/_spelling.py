"""Python's values as a problem line spells them."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._native import InvalidArgument, list_operators

# The operators that are told their output's shape, and the parameter that tells them.
SIZE_PARAMETERS = {
    operator.name: parameter.name
    for operator in list_operators()
    for parameter in operator.parameters
    if parameter.name in ("input_size", "weight_size")
}


def spell(value: Any) -> str:
    if isinstance(value, (tuple, list, range)):
        return "[" + ",".join([spell(entry) for entry in value]) + "]"
    if isinstance(value, type):  # numpy.float16 and its kin
        return value.__name__
    if value is None or isinstance(value, (int, float, str)):
        return str(value)
    if type(value).__name__ == "SymInt":  # a parameter's value ties a graph to it
        return str(int(value))
    return spell(value.tolist()) if hasattr(value, "tolist") else str(value)


def spell_call(name: str, parameters: Mapping[str, Any]) -> str:
    call = name
    for key, value in parameters.items():
        text = spell(value)
        if "=" in text or "#" in text:
            raise InvalidArgument(f"{name}: {key}: {text!r} is not a single value")
        call += f" {key}={text}"
    return call


def spell_tensor(dtype: object, shape: Iterable[int], strides: Iterable[int] | None = None) -> str:
    text = spell(dtype) + spell([int(extent) for extent in shape])
    return text if strides is None else f"{text}:strides{spell([int(step) for step in strides])}"
