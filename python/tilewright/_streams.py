"""Ordering streams, and keeping tensors alive until the device has finished with them."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from . import _native

DEFAULT = 0
LEGACY = 1  # CUDA's and DLPack's name for the default stream
PER_THREAD = 2

_POLL_SECONDS = 0.01
_MEMORY_SHARE = 0.125


def order(device: _native.Device, earlier: Iterable[int], later: Iterable[int]) -> None:
    """Makes each of the `later` streams wait for what the `earlier` ones have been given."""
    for first in earlier:
        for second in later:
            if first != second:
                device.record(first).block(second)


def pool_stream(device: _native.Device, stream: int) -> _native.Stream:
    """Where the results of calls on `stream` are allocated and freed.

    The application may destroy its stream, or capture it, before it drops a result. So each has a
    companion that belongs to us.
    """
    return _native.Stream() if stream == DEFAULT else _companion(device, stream)


@functools.lru_cache(maxsize=64)
def _companion(device: _native.Device, stream: int) -> _native.Stream:
    return device.create_stream()


class _Call(NamedTuple):
    finished: _native.Event
    tensors: object
    bytes: int


class CallsInFlight:
    """Holds the tensors of calls that have been submitted, so that no allocator reuses them yet."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._bytes = 0
        self._lock = threading.Lock()
        self._is_polled = False

    def add(self, finished: _native.Event, tensors: object, size: int, memory_bytes: int) -> None:
        self._drop_finished(everywhere=False)
        # A host that runs far ahead would fill the device with tensors that it has dropped.
        while self._bytes > _MEMORY_SHARE * memory_bytes and (oldest := self._calls[:1]):
            oldest.pop().finished.synchronize()
            self._drop_finished(everywhere=False)
        with self._lock:
            self._calls.append(_Call(finished, tensors, size))
            self._bytes += size
            was_polled, self._is_polled = self._is_polled, True
        if not was_polled:
            with contextlib.suppress(RuntimeError):  # the interpreter is exiting
                threading.Thread(target=self._poll, name="tilewright", daemon=False).start()

    def abandon(self) -> None:
        """For a forked child, which has neither the polling thread nor the right to ask."""
        _abandoned.append(self._calls)
        self.__init__()  # type: ignore[misc]

    def _poll(self) -> None:
        # No daemon: Python would end that in the middle of a tensor's deleter.
        while threading.main_thread().is_alive():
            time.sleep(_POLL_SECONDS)
            self._drop_finished(everywhere=True)
            with self._lock:
                if not self._calls:
                    self._is_polled = False
                    return

    def _drop_finished(self, everywhere: bool) -> None:
        """Calls on one stream finish in order, so a caller need only look at the oldest."""
        dropped = []  # outside the lock, since a tensor's deleter may do anything
        with self._lock:
            place = 0
            while place < len(self._calls):
                if _is_over(self._calls[place].finished):
                    dropped.append(self._calls.pop(place))
                    self._bytes -= dropped[-1].bytes
                elif everywhere:
                    place += 1
                else:
                    break


def _is_over(event: _native.Event) -> bool:
    try:
        return event.is_complete()
    except _native.Error:  # a lost device runs nothing more, and the next call reports it
        return True


_abandoned: list[object] = []
in_flight = CallsInFlight()
os.register_at_fork(after_in_child=in_flight.abandon)
