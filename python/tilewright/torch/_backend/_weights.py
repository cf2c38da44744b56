"""Noticing that weights have changed since a network copied them.

A tensor's version counter misses writes through `.data`, fused optimizers and batch norm's own
updates. So each storage is marked copy-on-write, with no second owner. PyTorch takes that mark
off, and copies nothing, whenever it hands out the address for writing.
"""

import ctypes
import hashlib
import itertools
import weakref
from collections.abc import Mapping, Sequence

import torch

from ._fingerprint import fingerprint
from ._foreach import announce_writes

_is_marked = torch._C._is_cow_tensor  # type: ignore[attr-defined]
_address_of = torch._C._data_address  # type: ignore[attr-defined]  # leaves the mark on
_storage_of = torch.Tensor.untyped_storage
_offset_of = torch.Tensor.storage_offset

# Several networks may watch a storage, and one that marks it again must not hide a write from the
# others. So each marking has a number.
_numbers = itertools.count(1)
_markings: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
_last_marking = 0


def identity_of(weights: Sequence[torch.Tensor]) -> tuple[int, ...]:
    return tuple(map(id, map(_storage_of, weights)))


def _mark(weight: torch.Tensor) -> int:
    global _last_marking
    storage = _storage_of(weight)
    if not _is_marked(weight) or storage not in _markings:
        torch._lazy_clone(weight.detach())
        _markings[storage] = _last_marking = next(_numbers)
    return _markings[storage]


def can_watch(weights: Sequence[torch.Tensor]) -> bool:
    """Not memory that NumPy, a file or another process shares, and could write unseen."""
    for weight in weights:
        storage = _storage_of(weight)
        if not storage.resizable() or (weight.is_cpu and storage.is_shared()):
            return False
        if weight.is_cuda:
            announce_writes()
        try:
            _mark(weight)
        except RuntimeError:  # its allocator is not one of PyTorch's plain ones
            return False
    return True


def lend(
    constants: Mapping[str, torch.Tensor], weights: Sequence[torch.Tensor]
) -> dict[str, torch.Tensor]:
    """Aliases of the constants that lie in the weights' own memory.

    They neither keep that memory nor take its mark off, so only a current `Snapshot` vouches for
    them.
    """
    storages, aliases = set(identity_of(weights)), {}
    for name, tensor in constants.items():
        storage = _storage_of(tensor)
        if id(storage) in storages and not tensor.is_neg():
            memory = torch._C._construct_storage_from_data_pointer(
                _address_of(tensor), tensor.device, storage.nbytes()
            )
            layout = tensor.storage_offset(), tensor.shape, tensor.stride()
            aliases[name] = tensor.new_empty(0).set_(memory, *layout)
    return aliases


def _digest(weight: torch.Tensor) -> bytes:
    copy = weight.detach().to("cpu", copy=True)  # dense, in the order of the weight's strides
    return hashlib.blake2b(ctypes.string_at(copy.data_ptr(), copy.nbytes)).digest()


class Snapshot:
    """Only `recognizes` takes weights of another `identity_of` than it was made from."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self._digests = list(map(_digest, weights))
        are_slices = any(each.nbytes != _storage_of(each).nbytes() for each in weights)
        self._offsets = list(map(_offset_of, weights)) if are_slices else None
        self._addresses = list(map(_address_of, weights))
        self._watch(weights)

    def _watch(self, weights: Sequence[torch.Tensor]) -> None:
        self._markings = list(map(_mark, weights))
        self._last_marking = _last_marking
        self._fingerprint = fingerprint(weights)

    def _has_moved(self, weights: Sequence[torch.Tensor]) -> bool:
        return self._offsets is not None and self._offsets != list(map(_offset_of, weights))

    def recognizes(self, weights: Sequence[torch.Tensor]) -> bool:
        """Whether these are its weights, untouched. Quick, but it may say no when they are."""
        return (
            self._last_marking == _last_marking
            and self._fingerprint is not None
            and self._fingerprint == fingerprint(weights)
            and not self._has_moved(weights)
        )

    def is_untouched(self, weights: Sequence[torch.Tensor]) -> bool:
        if not all(map(_is_marked, weights)) or self._has_moved(weights):
            return False
        if self._last_marking != (latest := _last_marking):
            if self._markings != [_markings.get(_storage_of(each)) for each in weights]:
                return False
            self._last_marking = latest
        return True

    def has_same_values(self, weights: Sequence[torch.Tensor]) -> bool:
        """Reads back those that were touched. If they are as before, they count as untouched."""
        if self._addresses != list(map(_address_of, weights)):  # a network reads some in place
            return False
        for weight, marking, digest in zip(weights, self._markings, self._digests, strict=True):
            if _mark(weight) != marking and _digest(weight) != digest:
                return False
        self._watch(weights)
        return not self._has_moved(weights)
