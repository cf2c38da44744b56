"""Has PyTorch's multi-tensor kernels announce their writes, as all others do.

On a GPU, the `_foreach_` operators and the fused optimizers write through addresses that they took
for reading, which leaves a storage's copy-on-write mark on.
"""

import functools
import re
from typing import Any

import torch

_KEY = torch._C.DispatchKey.BackendSelect  # the last before the kernel, and active in every mode


def _announcing(overload: Any) -> Any:
    written = [
        place
        for place, each in enumerate(overload._schema.arguments)
        if each.alias_info and each.alias_info.is_write and isinstance(each.type, torch.ListType)
    ]

    def kernel(keys: Any, *arguments: Any, **named: Any) -> Any:
        for place in written:
            for tensor in arguments[place]:
                if torch._C._has_storage(tensor):
                    tensor.data_ptr()
        return overload.redispatch(keys.remove(_KEY), *arguments, **named)

    return torch.compiler.disable(kernel)


@functools.cache
def announce_writes() -> torch.library.Library:
    """For as long as the result lives, which the cache sees to."""
    library = torch.library.Library("aten", "IMPL")
    for name in torch._C._dispatch_get_all_op_names():
        if found := re.fullmatch(r"aten::(_(?:foreach|fused)_\w+_)(?:\.(\w+))?", name):
            overload = getattr(getattr(torch.ops.aten, found[1]), found[2] or "default")
            library.impl(overload, _announcing(overload), _KEY.name, with_keyset=True)
    return library
