"""A result that no other library allocated."""

import sys
from typing import Any

from . import _frameworks, _native, _streams

_CONSUMER_SYNCHRONIZES = -1


class Tensor:
    """An output for another library to take through DLPack."""

    def __init__(
        self,
        native: _native.Tensor,
        pool_stream: _native.Stream | None = None,
        current_stream: _frameworks.CurrentStream | None = None,
    ) -> None:
        self._native = native
        self._pool_stream = pool_stream  # None where freeing waits for the device by itself
        self._current_stream = current_stream  # of the library whose tensors it was computed from
        self._written: _native.Event | None = None
        self._captured_on: int | None = None  # the stream, if a graph writes it
        self._consumers: dict[int, object] = {}  # their streams, with what keeps each alive
        self._has_unknown_consumer = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self._native.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._native.strides

    @property
    def dtype(self) -> str:
        return self._native.dtype

    @property
    def device(self) -> str:
        return self._native.device.name

    def __repr__(self) -> str:
        return f"<tilewright.Tensor {self._native.text} on {self.device}>"

    def __reduce__(self) -> Any:
        raise TypeError("a tilewright.Tensor is not copied; give it to a library's from_dlpack")

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._native.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a tilewright.Tensor is exported only where it is, without a copy")
        if not self._native.device.is_host:
            self._add_consumer(stream)
        return self._native.export(self, max_version is not None and max_version[0] >= 1)

    def _add_consumer(self, stream: int | None) -> None:
        if stream != _CONSUMER_SYNCHRONIZES:
            self._order_before(stream)
        if stream is None or stream == _CONSUMER_SYNCHRONIZES:
            self._has_unknown_consumer = True
        elif stream <= _streams.PER_THREAD:  # the default stream waits for each thread's own
            self._consumers[_streams.DEFAULT] = None
        elif keeper := _frameworks.find_stream(stream, self.__dlpack_device__()[1]):
            self._consumers[stream] = keeper
        else:
            self._has_unknown_consumer = True

    def _order_before(self, stream: int | None) -> None:
        """Makes `stream`, or without one the host, wait until the values are there."""
        device, written = self._native.device, self._written
        if self._captured_on is not None and stream is not None:
            _streams.order(device, [self._captured_on], [stream])
        elif self._captured_on is not None:
            device.record(self._captured_on).synchronize()
        elif written is not None and (stream is None or device.is_capturing(stream)):
            written.synchronize()  # a graph cannot wait for what is outside it
        elif written is not None and stream is not None:
            written.block(stream)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        """The memory is freed on the pool's stream, which first waits for all that use it."""
        if self._pool_stream is None or is_finalizing():
            return
        device, pool = self._native.device, self._pool_stream.handle
        try:
            if self._has_unknown_consumer or any(map(device.is_capturing, self._consumers)):
                device.synchronize()  # their streams may be gone, or take no event of ours
            else:
                _streams.order(device, self._consumers, [pool])
                self._order_before(pool)
        except _native.Error:  # the device is lost, or this is a forked child
            pass
