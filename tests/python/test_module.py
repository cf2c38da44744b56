import ast
import copy
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import tilewright
import torch
from torch.nn import functional

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")


class Foreign:
    """A tensor of some other library, which has only the first DLPack protocol."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


def test_every_operator_has_a_class_and_a_stub():
    stubs = ast.parse(Path(tilewright.__file__).with_name("_classes.pyi").read_text())
    names = [description.class_name for description in tilewright.list_operators()]
    assert len(names) == 66
    assert [node.name for node in stubs.body if isinstance(node, ast.ClassDef)] == names
    assert inspect.signature(tilewright.AvgPool2d).parameters["count_include_pad"].default is True


@pytest.mark.parametrize(
    ("operator", "call"),
    [
        (
            lambda: tilewright.Conv2d(2, (1, 0), 3, 4),
            "conv2d stride=2 padding=1,0 dilation=3 groups=4",
        ),
        (lambda: tilewright.Conv1d(padding="same", activation=None), "conv1d padding=same"),
        (lambda: tilewright.Var([0, -1], 0, True), "var dim=0,-1 correction=0 keepdim=true"),
        (lambda: tilewright.Sum(numpy.int64(1), dtype=numpy.float16), "sum dim=1 dtype=f16"),
        (lambda: tilewright.Softmax(0, torch.bfloat16), "softmax dim=0 dtype=bf16"),
        (lambda: tilewright.VectorNorm(float("inf")), "vector_norm ord=inf"),
        (lambda: tilewright.All(dim=()), "all dim=[]"),
        (lambda: tilewright.MaxPool2d(torch.Size([2, 3])), "max_pool2d kernel_size=2,3"),
        (lambda: pickle.loads(pickle.dumps(tilewright.Amax(1))), "amax dim=1"),
    ],
)
def test_parameters_come_in_order_and_by_name(operator, call):
    assert repr(operator()) == f"tilewright.op('{call}')"


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: tilewright.Sum(dims=0), ValueError, "did you mean 'dim'"),
        (lambda: tilewright.Sum(0, dim=0), TypeError, "at most once"),
        (lambda: tilewright.Sum("0 keepdim=true"), tilewright.InvalidArgument, "single value"),
        (lambda: tilewright.Sum()([1.0]), TypeError, "list is no tensor"),
        (lambda: tilewright.Sum()(), tilewright.Error, "'input' is missing"),
        (lambda: tilewright.Sum()(x=torch.ones(1)), TypeError, "none of its tensors"),
        (
            lambda: tilewright.Sum()(numpy.ones(2)),
            tilewright.InvalidArgument,
            "sum: input: .*float64",
        ),
        (lambda: tilewright.Sum()(numpy.array(["a"])), tilewright.InvalidArgument, "U1"),
    ],
)
def test_bad_calls_are_refused(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_torch_tensors_come_back_in_the_inputs_layout(device):
    x = torch.randn(2, 4, 6, 6, device=device).to(memory_format=torch.channels_last)
    values, indices = tilewright.op("max_pool2d_with_indices kernel_size=2")(x)
    assert values.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close((values, indices), functional.max_pool2d_with_indices(x, 2))


def test_tensors_by_name_and_the_callers_output(device):
    x, weight, residual, out = (torch.ones(1, 1, n, device=device) for n in (3, 2, 2, 2))
    assert tilewright.Conv1d()(x, weight=weight, residual=residual, out=out) is out
    assert out.tolist() == [[[3, 3]]]


def test_no_mask_is_ignored():
    values = numpy.float32([1, 2, 4])
    masked = numpy.ma.array(values.copy(), mask=[0, 0, 1])
    with pytest.raises(tilewright.InvalidArgument, match="masked"):
        tilewright.Sum()(masked)
    with pytest.raises(tilewright.InvalidArgument, match="masked"):
        tilewright.Cumsum()(values, out=masked)
    with pytest.raises(tilewright.InvalidArgument, match="masked"):
        tilewright.Conv1d()(torch.ones(1, 3), masked.reshape(1, 1, 3))
    assert tilewright.Sum()(masked[:2]) == 3


def test_numpy_arrays_that_dlpack_cannot_describe():
    swapped = numpy.array([1, 2], numpy.dtype("f4").newbyteorder())
    field = numpy.array([(0, 1), (0, 2)], "i1,f4")["f1"]
    for array in (swapped, field):
        assert tilewright.Cumsum()(array).tolist() == [1, 3]
        with pytest.raises(tilewright.InvalidArgument, match="byte order"):
            tilewright.Cumsum()(numpy.float32([1, 2]), out=array)
    assert tilewright.Sum()(numpy.float32(2)) == 2
    with pytest.raises(tilewright.InvalidArgument, match="negative stride"):
        tilewright.Cumsum()(field, out=numpy.float32([1, 2])[::-1])


def test_numpy_arrays_of_any_strides():
    x = numpy.arange(6, dtype=numpy.float32).reshape(2, 3)
    read_only = numpy.broadcast_to(x[0], (2, 3))
    for view in (x, x.T, x[:, ::-1], read_only):
        result = tilewright.Cumsum(1)(view)
        assert isinstance(result, numpy.ndarray)
        assert result.tolist() == view.cumsum(1).tolist()
    with pytest.raises(tilewright.InvalidArgument, match="read-only"):
        tilewright.Cumsum(1)(x, out=read_only)


def test_other_libraries_take_the_result_through_dlpack(device):
    result = tilewright.Cumsum()(Foreign(torch.ones(3, device=device)))
    assert (result.shape, result.dtype) == ((3,), "f32")
    assert torch.from_dlpack(result).tolist() == [1, 2, 3]
    assert torch.from_dlpack(tilewright.Sum()(result).__dlpack__()) == 6


def test_importing_needs_neither_pytorch_nor_numpy():
    code = "import sys, tilewright; sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_runtime_has_its_own_settings():
    runtime = tilewright.Runtime(tuning="cache-only", cache_path="")
    with pytest.raises(tilewright.CacheMiss):
        tilewright.Sum(runtime=runtime)(torch.ones(3))
    assert runtime.statistics()["compiles"] == 0


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_of_an_operator_keeps_its_runtimes_settings(duplicate):
    runtime = tilewright.Runtime(tuning="cache-only", cache_path="")
    with pytest.raises(tilewright.CacheMiss):
        duplicate(tilewright.Sum(runtime=runtime))(torch.ones(3))


def test_the_tiling_is_read_only():
    tiling = tilewright.Conv2d(2, 1).tiling(torch.ones(1, 4, 8, 6), torch.ones(2, 4, 3, 3))
    assert (tiling["output_height"], tiling["output_width"], tiling["padding_left"]) == (4, 3, 1)
    with pytest.raises(TypeError):
        tiling["c0"] = 2


@needs_cuda
def test_a_warm_call_is_captured_with_its_scratch():
    x = torch.ones(1 << 22, device="cuda")
    total = tilewright.Sum()
    total(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = total(x * 2)
    for value in (1, 0.5):
        x.fill_(value)
        graph.replay()
        assert result == 2 * value * x.numel()


@needs_cuda
def test_a_call_waits_for_the_current_stream():
    x = torch.zeros(1000, device="cuda")
    total = tilewright.Sum()
    assert total(x) == 0
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        assert total(x.fill_(1)) == 1000


def test_the_manuals_samples_run():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    samples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert samples
    for sample in samples:
        exec(sample, {})
