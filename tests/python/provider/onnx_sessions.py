"""Sessions on the provider and on the CPU, for the tests of the ONNX Runtime provider."""

import numpy as np
import pytest
import tilewright
import tilewright.onnxruntime

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
try:
    tilewright.onnxruntime.library_path()
except tilewright.Error as error:
    pytest.skip(str(error), allow_module_level=True)

PROVIDER = tilewright.onnxruntime.PROVIDER
OPTIMIZATION = onnxruntime.GraphOptimizationLevel
IS_RECENT = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 30)


def parse(graph, opset=21, **constants):
    """A model from ONNX's text, with the given arrays as its initializers."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> {graph}'
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    return model


def session_options(optimizes=True):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if not optimizes:
        options.graph_optimization_level = OPTIMIZATION.ORT_DISABLE_ALL
    return options


def open_session(model, options):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def on_tilewright(model, optimizes=True, **given):
    options = session_options(optimizes)
    tilewright.onnxruntime.add_provider(options, {"precision": "f32"} | given)
    return open_session(model, options)


def on_cpu(model):
    options = session_options(optimizes=False)
    options.add_provider("CPUExecutionProvider", {})
    return open_session(model, options)


def partitions(session):
    """The operators of each partition."""
    return [
        [node.op_type for node in each.get_nodes()]
        for each in session.get_provider_graph_assignment_info()
        if each.ep_name == PROVIDER
    ]


def left_to_the_cpu(session):
    return sorted(
        node.op_type
        for each in session.get_provider_graph_assignment_info()
        if each.ep_name != PROVIDER
        for node in each.get_nodes()
    )


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def assert_close(results, expected, tolerance=1e-4):
    """By the bound of docs/operators.md."""
    assert len(results) == len(expected)
    for result, exact in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (exact.dtype, exact.shape)
        if exact.dtype.kind != "f":
            np.testing.assert_array_equal(result, exact)
            continue
        finite = exact[np.isfinite(exact)].astype(np.float64)
        rms = np.sqrt(np.mean(finite**2)) if finite.size else 0
        np.testing.assert_allclose(result, exact, rtol=tolerance, atol=tolerance * rms)
