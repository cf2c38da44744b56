"""Writes the type stubs of the operator classes, which are made from a table at import."""

import inspect
import sys
from pathlib import Path

from tilewright._classes import CLASSES

HEADER = """from collections.abc import Sequence

from ._native import Runtime
from ._operator import Operator
"""


def stub(name: str, signature: inspect.Signature) -> str:
    parameters = ["self"]
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parameters.append(f"{parameter.name}: {parameter.annotation}{default}")
    lines = "".join(f"        {parameter},\n" for parameter in parameters)
    return f"\nclass {name}(Operator):\n    def __init__(\n{lines}    ) -> None: ...\n"


if __name__ == "__main__":
    stubs = (stub(name, inspect.signature(each)) for name, each in CLASSES.items())
    Path(sys.argv[1]).write_text(HEADER + "".join(stubs))
