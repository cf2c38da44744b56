"""Reads which memory each of many tensors has, and who owns it, in one native pass.

Asking PyTorch takes 0.4 µs a tensor, which for a small network is as long as its kernels run. The
way from a tensor to its storage's c10::DataPtr is private, so it is found by trial and then tested.
"""

import functools
from collections.abc import Sequence

import torch

from ... import _native

_DATA_PTR_WORDS = 3  # the address, a deleter and its context
_WORDS_SEARCHED = 6  # each of the three objects is larger


def _follow(tensors: Sequence[torch.Tensor], path: list[int], count: int) -> bytes:
    return _native.read_words(list(tensors), path, count)


@functools.cache
def _path() -> list[int] | None:
    """A tensor's word that points to its TensorImpl, there to its StorageImpl, and the DataPtr."""
    probe, path = torch.empty(1, device="cpu"), list[int]()
    for wanted in (probe._cdata, probe.untyped_storage()._cdata, probe.data_ptr()):
        words = memoryview(_follow([probe], [*path, 0], _WORDS_SEARCHED)).cast("Q").tolist()
        if wanted not in words:
            return None
        path.append(words.index(wanted))
    plain = _follow([probe], path, _DATA_PTR_WORDS)
    torch._lazy_clone(probe)
    marked = _follow([probe], path, _DATA_PTR_WORDS)
    probe.zero_()
    return path if marked != plain == _follow([probe], path, _DATA_PTR_WORDS) else None


def fingerprint(tensors: Sequence[torch.Tensor]) -> bytes | None:
    """Changes when one gets other memory, or loses its copy-on-write mark. None if unknown."""
    path = _path()
    return None if path is None else _follow(tensors, path, _DATA_PTR_WORDS)
