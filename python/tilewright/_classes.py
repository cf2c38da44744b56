"""A class for each operator in the library's table."""

import inspect
from typing import Any

from . import _native
from ._frameworks import is_compiling
from ._operator import Operator
from ._spelling import SIZE_PARAMETERS, spell_call

_KEYWORD_ONLY = ("target", "scratch_limit")
_WORDS = {"": inspect.Parameter.empty, "true": True, "false": False, "none": None}


def _signature(description: _native.OperatorDescription) -> inspect.Signature:
    parameters = []
    for parameter in description.parameters:
        text = parameter.default_value
        default = int(text) if text.lstrip("-").isdigit() else _WORDS.get(text, text)
        if parameter.python_type == "str":
            default = text
        by_name = parameter.name in _KEYWORD_ONLY
        parameters.append(
            inspect.Parameter(
                parameter.name,
                inspect.Parameter.KEYWORD_ONLY
                if by_name
                else inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=default,
                annotation=parameter.python_type,
            )
        )
    runtime = inspect.Parameter(
        "runtime", inspect.Parameter.KEYWORD_ONLY, default=None, annotation="Runtime | None"
    )
    return inspect.Signature([*parameters, runtime])


def _make_class(description: _native.OperatorDescription) -> type[Operator]:
    name = description.name
    positional = [each.name for each in description.parameters if each.name not in _KEYWORD_ONLY]

    def initialize(
        self: Operator, *values: Any, runtime: _native.Runtime | None = None, **named: Any
    ) -> None:
        given = dict(zip(positional, values, strict=False))
        if len(values) > len(positional) or any(key in given for key in named):
            raise TypeError(f"{name} takes {', '.join(positional)}, each at most once")
        given.update(named)
        if is_compiling() and name in SIZE_PARAMETERS and SIZE_PARAMETERS[name] in given:
            self._size = list(given.pop(SIZE_PARAMETERS[name]))
        Operator.__init__(self, spell_call(name, given), runtime=runtime)

    members = {
        "__init__": initialize,
        "__signature__": _signature(description),
        "__module__": "tilewright",
        "__doc__": f"The operator `{name}`: ({', '.join(description.inputs)}) "
        f"to ({', '.join(description.outputs)}).",
    }
    return type(description.class_name, (Operator,), members)


CLASSES = {each.class_name: _make_class(each) for each in _native.list_operators()}
globals().update(CLASSES)
__all__ = list(CLASSES)
