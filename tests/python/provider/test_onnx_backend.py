"""The provider against the `onnx` package's backend tests."""

import concurrent.futures
import ctypes
import multiprocessing
import os
import re
from pathlib import Path

import numpy as np
import pytest
from onnx_sessions import left_to_the_cpu, on_cpu, on_tilewright, onnx, onnxruntime, partitions

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
ROOT = Path(__file__).parents[3]
RUNS_ALL = bool(os.environ.get("TILEWRIGHT_TEST_ALL_ONNX"))
QUICK_MODELS = {"bvlc_alexnet", "squeezenet"}
# Their cases feed a shape, read no tensor, need a newer ONNX Runtime, or do not exist.
WITHOUT_A_CASE = {"ConstantOfShape", "Range", "Size", "CumProd", "SimplifiedLayerNormalization"}
LIGHT_MODELS = [
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
]


def arrays_in(folder, stem):
    paths = [folder / f"{stem}_{i}.pb" for i in range(len(list(folder.glob(f"{stem}_*.pb"))))]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def run(session, feed):
    """Goes by bytes, since ONNX Runtime's arrays have no bfloat16."""
    values = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(
            array, onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        )
        for name, array in feed.items()
    }
    return [
        np.frombuffer(
            ctypes.string_at(each.data_ptr(), each.tensor_size_in_bytes()),
            onnx.helper.tensor_dtype_to_np_dtype(each.element_type()),
        ).reshape(each.shape())
        for each in session.run_with_ort_values(None, values)
    ]


def assert_as_expected(results, expected, rtol=1e-3, atol=1e-7):
    """The tolerances are those of the package's own runner."""
    for result, exact in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (exact.dtype, exact.shape)
        if exact.dtype.kind in "iub":
            np.testing.assert_array_equal(result, exact)
        else:
            np.testing.assert_allclose(result.astype(float), exact.astype(float), rtol, atol)


def make_constant(model, feed):
    """Cases feed their axes, shapes and scales, which real models hold as constants."""
    for name in list(feed)[1:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(feed.pop(name), name))
        model.graph.input.remove(next(each for each in model.graph.input if each.name == name))
    model.ir_version = max(model.ir_version, 4)


def try_to_open(model):
    """None if ONNX Runtime does not know the model's opset or operators."""
    try:
        return on_tilewright(model, optimizes=False)
    except Exception:
        with pytest.raises(Exception):  # noqa: B017
            on_cpu(model)
        return None


def check_case(folder):
    """Returns the operators that were claimed, and what went wrong."""
    model = onnx.load(folder / "model.onnx")
    if not all(
        each.type.HasField("tensor_type") for each in (*model.graph.input, *model.graph.output)
    ):
        return set(), None
    constants = {each.name for each in model.graph.initializer}
    names = [each.name for each in model.graph.input if each.name not in constants]
    data, claimed = folder / "test_data_set_0", set()
    feed = dict(zip(names, arrays_in(data, "input"), strict=True))
    try:
        while session := try_to_open(model):
            if served := set().union(*partitions(session)) - claimed:
                assert_as_expected(run(session, feed), arrays_in(data, "output"))
                claimed |= served
            if len(feed) < 2 or not left_to_the_cpu(session):
                break
            make_constant(model, feed)
    except Exception as error:
        return claimed, f"{folder.name}: {error}"
    return claimed, None


@pytest.mark.parametrize("name", LIGHT_MODELS)
def test_a_light_model(name):
    session = on_tilewright(DATA / "light" / f"light_{name}.onnx")
    assert (len(partitions(session)), left_to_the_cpu(session)) == (1, [])
    if not RUNS_ALL and name not in QUICK_MODELS:
        return  # lavapipe takes minutes to compile the kernels of all nine
    (image,) = session.get_inputs()
    count = np.prod(image.shape)
    feed = {image.name: (np.arange(count) / count).astype(np.float32).reshape(image.shape)}
    assert_as_expected(session.run(None, feed), arrays_in(DATA / "light", f"light_{name}_output"))


def documented_operators():
    page = (ROOT / "docs" / "onnx.md").read_text()
    table = page.partition("| kind | operators |")[2].partition("\n\n")[0]
    return set(re.findall(r"`(\w+)`", table))


@pytest.mark.skipif(not (DATA / "node").exists(), reason="this `onnx` has no node tests")
def test_every_claimed_case_is_right():
    folders = sorted(DATA.glob("[nps]*/test_*"))
    if not RUNS_ALL:  # these are other cases again, as their functions' bodies
        folders = [each for each in folders if "_expanded" not in each.name]
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        claimed, failures = zip(*pool.map(check_case, folders, chunksize=16), strict=True)
    assert not any(failures), "\n".join(filter(None, failures))
    assert documented_operators() - set().union(*claimed) <= WITHOUT_A_CASE
