"""Calls on other libraries' GPU tensors, while their streams are kept busy."""

import time
import weakref
from types import SimpleNamespace

import pytest
import tilewright
import torch
from tilewright import _frameworks, _streams

SHAPE = (256, 4096)
SPIN = 'extern "C" __global__ void spin(long long n) { for (n += clock64(); clock64() < n;); }'


class Foreign:
    """An array of a library that says nothing of its streams beyond DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class PretendEvent:
    def __init__(self):
        self.is_done = False

    def is_complete(self):
        return self.is_done

    def synchronize(self):
        self.is_done = True


def hold(calls, size):
    event, tensor = PretendEvent(), PretendEvent()
    calls.add(event, tensor, size, memory_bytes=800)
    return event, weakref.ref(tensor)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def test_tensors_are_held_until_their_call_has_finished_and_no_longer():
    calls = _streams.CallsInFlight()
    (slow, slow_tensor), (quick, quick_tensor) = hold(calls, 1), hold(calls, 1)
    quick.is_done = True
    assert eventually(lambda: quick_tensor() is None)
    assert slow_tensor() is not None
    slow.is_done = True
    assert eventually(lambda: slow_tensor() is None)


def test_a_host_far_ahead_of_the_device_waits_for_the_oldest_call():
    calls = _streams.CallsInFlight()
    events = [hold(calls, 60)[0] for _ in range(3)]
    assert [event.is_done for event in events] == [True, False, False]
    for event in events:
        event.synchronize()


@pytest.mark.parametrize(
    "stream",
    [
        7,
        SimpleNamespace(ptr=7),
        SimpleNamespace(cuda_stream=7),
        SimpleNamespace(__cuda_stream__=lambda: (0, 7)),
    ],
)
def test_a_stream_is_an_object_or_a_handle(stream):
    assert _frameworks.handle_of(stream) == 7


def test_what_is_no_stream_is_refused():
    with pytest.raises(TypeError, match="stream object"):
        tilewright.Sum()(torch.ones(1), stream="default")


@pytest.fixture
def gpu():
    cupy = pytest.importorskip("cupy")
    spin, scan = cupy.RawKernel(SPIN, "spin"), tilewright.Cumsum(-1)

    def occupy(stream):
        with stream:
            spin((1,), (1,), (cupy.int64(200_000_000),))

    own, other = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    for stream in (cupy.cuda.Stream.null, other, own):  # first uses load kernels, which waits
        with stream:
            spin((1,), (1,), (cupy.int64(0),))
            arrays = [cupy.full(SHAPE, 2, "f").copy() for _ in range(4)]
            arrays += [scan(arrays[0]), scan(arrays[0]), cupy.ones(SHAPE, "f")]
            arrays[0].fill(1)
            cupy.cuda.Device().synchronize()
    del arrays
    with own:
        x = cupy.ones(SHAPE, "f")
        own.synchronize()

        def is_right(result):
            cupy.cuda.Device().synchronize()
            return bool((result[:, -1] == SHAPE[1]).all())

        yield SimpleNamespace(**locals(), default=cupy.cuda.Stream.null)
    cupy.cuda.Device().synchronize()


def wrap(array, library):
    return Foreign(array) if library == "unknown" else array


any_library = pytest.mark.parametrize("library", ["cupy", "unknown"])


@any_library
def test_a_call_follows_its_producer_and_does_not_wait(gpu, library):
    x = gpu.cupy.full(SHAPE, 2, "f")
    gpu.occupy(gpu.own)
    x.fill(1)
    gpu.scan(wrap(x, library))
    result = gpu.cupy.from_dlpack(gpu.scan(wrap(x, library))).copy()
    assert not gpu.own.done
    assert gpu.is_right(result)


@pytest.mark.parametrize("form", [lambda stream: stream, lambda stream: stream.ptr])
def test_a_call_on_another_stream_is_joined_and_does_not_wait(gpu, form):
    out = gpu.cupy.full(SHAPE, 2, "f")
    gpu.occupy(gpu.other)
    gpu.scan(gpu.x, stream=form(gpu.other))
    gpu.scan(gpu.x, out=out, stream=form(gpu.other))
    gpu.x.fill(2)
    assert not gpu.other.done
    assert gpu.is_right(out.copy())


@any_library
def test_an_output_is_written_before_it_is_read(gpu, library):
    out = gpu.cupy.full(SHAPE, 2, "f")
    gpu.occupy(gpu.default)
    gpu.scan(wrap(gpu.x, library), out=wrap(out, library))
    assert gpu.is_right(out.copy())


@any_library
def test_an_input_outlives_the_call(gpu, library):
    with gpu.other:
        x = gpu.cupy.ones(SHAPE, "f")
    gpu.other.synchronize()
    gpu.occupy(gpu.own)
    result = gpu.scan(wrap(x, library))
    del x
    with gpu.other:
        gpu.cupy.full(SHAPE, 2, "f")
    assert gpu.is_right(gpu.cupy.from_dlpack(result))


@any_library
def test_a_result_outlives_its_consumer_on_another_stream(gpu, library):
    twos = gpu.cupy.full(SHAPE, 2, "f")
    result = gpu.scan(gpu.x)
    consumer = gpu.other if library == "cupy" else gpu.cupy.cuda.ExternalStream(gpu.other.ptr)
    with consumer:
        taken = gpu.cupy.from_dlpack(result)
        gpu.occupy(consumer)
        copy = taken.copy()
    del result, taken
    gpu.scan(twos)
    assert gpu.is_right(copy)


def test_a_result_outlives_its_stream(gpu):
    with gpu.cupy.cuda.Stream(non_blocking=True):
        result = gpu.cupy.from_dlpack(gpu.scan(gpu.x))
    assert gpu.is_right(result)


def test_a_result_goes_into_a_call_on_another_stream(gpu):
    gpu.occupy(gpu.own)
    result = gpu.scan(gpu.x)
    with gpu.other:
        last = gpu.cupy.from_dlpack(tilewright.Amax(-1, keepdim=True)(result))
    assert gpu.is_right(last)


def test_cupy_captures_a_warm_call(gpu):
    out, earlier = gpu.cupy.full(SHAPE, 2, "f"), gpu.cupy.from_dlpack(gpu.scan(gpu.x))
    gpu.own.begin_capture()
    gpu.scan(gpu.x, out=out)
    result = gpu.scan(gpu.x)
    del earlier
    gpu.own.end_capture().launch(gpu.own)
    assert gpu.is_right(out)
    assert gpu.is_right(gpu.cupy.from_dlpack(result))


def test_pytorch_joins_a_call_on_another_stream(gpu):
    x = torch.ones(SHAPE, device="cuda")
    gpu.occupy(gpu.other)
    result = gpu.scan(x, stream=gpu.other)
    x.fill_(2)
    assert gpu.is_right(result.clone())


def test_negative_strides_are_named(gpu):
    with pytest.raises(tilewright.InvalidArgument, match="negative stride"):
        gpu.scan(gpu.x[::-1])
