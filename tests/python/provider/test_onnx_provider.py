"""The ONNX Runtime provider: partitions, options, device tensors and streams."""

import concurrent.futures
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tilewright
import torch
from onnx_sessions import (
    IS_RECENT,
    PROVIDER,
    assert_close,
    left_to_the_cpu,
    on_cpu,
    on_tilewright,
    onnx,
    onnxruntime,
    open_session,
    parse,
    partitions,
    random,
    session_options,
)

BLOCK = parse(
    """block (float[n, 3, h, 8] x) => (float[n, 4, h, 8] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, w)
        y = Relu (a)
    }""",
    w=random(4, 3, 3, 3),
)
CUT = parse(
    """cut (float[n, 6] x) => (float[n, m] y, float[n, 6] a) {
        a = Tanh (x)
        shape = Shape (a)
        b = Atan (a)
        c = Mul (b, a)
        y = Reshape (c, shape)
    }"""
)
FEED = {"x": random(2, 3, 5, 8)}


def assert_as_on_cpu(session, model, feed, tolerance=1e-4):
    assert_close(session.run(None, feed), on_cpu(model).run(None, feed), tolerance)


@pytest.mark.skipif(not IS_RECENT, reason="`providers` does not take a plugin's name yet")
def test_the_registered_name_is_a_provider():
    provider = tilewright.onnxruntime.register()
    assert tilewright.onnxruntime.register() == provider
    session = onnxruntime.InferenceSession(
        BLOCK.SerializeToString(), session_options(), providers=[(provider, {"precision": "f32"})]
    )
    assert partitions(session) == [["Conv", "Relu"]]
    assert_as_on_cpu(session, BLOCK, FEED)


def test_the_library_links_nothing_of_onnx_runtime():
    needed = subprocess.check_output(["ldd", tilewright.onnxruntime.library_path()], text=True)
    assert "libtilewright.so" in needed
    assert "libonnxruntime" not in needed


def test_free_extents_and_an_empty_batch():
    session = on_tilewright(BLOCK)
    for shape in ((2, 3, 5, 8), (1, 3, 2, 8), (2, 3, 5, 8)):
        assert_as_on_cpu(session, BLOCK, {"x": random(*shape)})
    assert session.run(None, {"x": random(0, 3, 5, 8)})[0].shape == (0, 4, 5, 8)


def test_shape_arithmetic_cuts_nothing():
    model = parse(
        """net (float[n, 4, h] x) => (float[n, m] y, int64[2] wanted) {
            shape = Shape (x)
            n = Gather (shape, zero)
            h = Gather (shape, two)
            real = Cast <to = 1> (h)
            half = Div (real, divisor)
            up = Ceil (half)
            kept = Cast <to = 7> (up)
            front = Slice (x, zero, kept, two)
            wanted = Concat <axis = 0> (n, open)
            flat = Reshape (front, wanted)
            y = Softmax (flat)
        }""",
        zero=np.array([0]),
        two=np.array([2]),
        open=np.array([-1]),
        divisor=np.array(2, np.float32),
    )
    session = on_tilewright(model)
    assert (len(partitions(session)), left_to_the_cpu(session)) == (1, [])
    for shape in ((2, 4, 5), (3, 4, 2)):
        assert_as_on_cpu(session, model, {"x": random(*shape)})


def test_an_unserved_node_is_left_and_shapes_pass_around_it():
    session = on_tilewright(CUT, optimizes=False)
    assert (len(partitions(session)), left_to_the_cpu(session)) == (2, ["Atan"])
    for batch in (3, 1):
        assert_as_on_cpu(session, CUT, {"x": random(batch, 6)})


def test_the_bodies_of_a_loop_and_of_a_branch():
    model = parse(
        """net (float[4] x, bool flag) => (float[4] y) <float[4] z> {
            z = Loop (count, "", x) <body = step (int64 i, bool go, float[4] v)
                                                 => (bool again, float[4] next) {
                again = Identity (go)
                sum = Add (v, x)
                next = Mul (sum, w)
            }>
            y = If (flag) <then_branch = yes () => (float[4] a) { a = Sigmoid (z) },
                           else_branch = no () => (float[4] b) { b = Sub (z, w) }>
        }""",
        count=np.array(3),
        w=random(4, seed=1),
    )
    session = on_tilewright(model)
    assert len(partitions(session)) == (3 if IS_RECENT else 0)
    for flag in (True, False):
        assert_as_on_cpu(session, model, {"x": random(4), "flag": np.array(flag)})


def test_an_initializer_that_is_an_input_can_be_overridden():
    model = parse("net (float[4] x, float[4] w) => (float[4] y) { y = Mul (x, w) }", w=random(4))
    session = on_tilewright(model)
    assert partitions(session) == [["Mul"]]
    assert_as_on_cpu(session, model, {"x": random(4)})
    assert_as_on_cpu(session, model, {"x": random(4), "w": random(4, seed=1)})


def test_shapes_that_do_not_fit_are_an_error_and_the_session_goes_on():
    model = parse("net (float[n] x, float[m] z) => (float[n] y) { y = Add (x, z) }")
    session = on_tilewright(model)
    with pytest.raises(Exception, match="%y"):
        session.run(None, {"x": random(3), "z": random(4)})
    assert_as_on_cpu(session, model, {"x": random(4), "z": random(4)})


@pytest.mark.parametrize(
    ("precision", "line", "tolerance"),
    [
        ("tf32", r"conv2d input=f32(?!.*allow_tf32)", 2e-3),
        ("f32", r"conv2d input=f32.*allow_tf32=false", 1e-4),
        ("f16", r"conv2d input=f16", 2e-3),
    ],
)
def test_precision(precision, line, tolerance, tmp_path):
    session = on_tilewright(BLOCK, precision=precision, workload=tmp_path / "lines.txt")
    assert_as_on_cpu(session, BLOCK, FEED, tolerance)
    assert re.search(line, (tmp_path / "lines.txt").read_text())


def test_tuning_and_cache(tmp_path):
    session = on_tilewright(BLOCK, tuning="cache-only", cache=tmp_path / "empty.sqlite")
    with pytest.raises(Exception, match="cache-only"):
        session.run(None, FEED)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("precision", "f8", "tf32, f32 or f16"),
        ("tuning", "fast", "first-call"),
        ("user_compute_stream", "-1", "as a number"),
        ("device", "abacus", "no device suits"),
        ("device_id", "99", "no device suits"),
        ("percision", "f32", "no provider option 'percision'"),
        ("workload", "/no/such/folder/lines.txt", "cannot open"),
        ("save", "/no/such/folder/net.safetensors", "cannot save"),
    ],
)
def test_a_bad_option_is_refused(option, value, message):
    with pytest.raises(Exception, match=message):
        on_tilewright(BLOCK, **{option: value})


def test_saving_a_network(tmp_path):
    path = tmp_path / "block.safetensors"
    on_tilewright(BLOCK, save=path)
    network = tilewright.load(path)
    assert (network.input_names, network.output_names) == (["x"], ["y"])
    assert_close([network(FEED["x"])], on_cpu(BLOCK).run(None, FEED))

    with pytest.raises(Exception, match="Atan"):
        on_tilewright(CUT, save=path)
    assert tilewright.load(path).text == network.text


def first_device():
    tilewright.onnxruntime.register()
    return next(each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER)


def test_tensors_stay_on_the_device_between_sessions():
    second = parse("net (float[n, 4, h, 8] y) => (float[n, 4, h, 8] z) { z = Sqrt (y) }")
    producer, consumer = on_tilewright(BLOCK), on_tilewright(second)
    memory = first_device().memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)
    place = onnxruntime.OrtDevice.make("gpu", memory.device_id, memory.device_vendor_id)

    binding = producer.io_binding()
    binding.bind_cpu_input("x", FEED["x"])
    binding._iobinding.bind_output("y", place._get_c_device())
    producer.run_with_iobinding(binding)
    (y,) = binding.get_outputs()
    assert y.device_name() != "cpu"

    binding = consumer.io_binding()
    binding.bind_ortvalue_input("y", y)
    binding.bind_output("z")
    consumer.run_with_iobinding(binding)
    (expected,) = on_cpu(BLOCK).run(None, FEED)
    assert_close([binding.copy_outputs_to_cpu()[0] ** 2], [expected])
    del binding, y  # ONNX Runtime 1.24 crashes if a session goes before its tensors


def test_a_stream_of_the_application():
    stream = first_device().create_sync_stream()
    session = on_tilewright(CUT, user_compute_stream=stream.get_handle())
    assert_as_on_cpu(session, CUT, {"x": random(3, 6)})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")
def test_bound_cuda_tensors_in_a_graph_on_the_applications_stream():
    stream = torch.cuda.Stream()
    session = on_tilewright(BLOCK, device="cuda:0", user_compute_stream=stream.cuda_stream)
    x, y = torch.zeros(2, 3, 5, 8, device="cuda"), torch.zeros(2, 4, 5, 8, device="cuda")
    torch.cuda.synchronize()
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, y.shape, y.data_ptr())
    session.run_with_iobinding(binding)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        session.run_with_iobinding(binding)
    x.copy_(torch.from_numpy(FEED["x"]))
    graph.replay()
    assert_close([y.cpu().numpy()], on_cpu(BLOCK).run(None, FEED))


def test_threads_share_a_session():
    session, reference = on_tilewright(CUT), on_cpu(CUT)

    def check(seed):
        feed = {"x": random(1 + seed % 2 * 2, 6, seed=seed)}
        assert_close(session.run(None, feed), reference.run(None, feed))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(40)))


def test_a_process_can_unregister_and_exit_with_a_live_session(tmp_path):
    onnx.save(BLOCK, tmp_path / "block.onnx")
    script = """if True:
        import sys, numpy, onnxruntime, tilewright.onnxruntime
        def run():
            options = onnxruntime.SessionOptions()
            tilewright.onnxruntime.add_provider(options)
            session = onnxruntime.InferenceSession(sys.argv[1], options, enable_fallback=False)
            session.run(None, {"x": numpy.ones((2, 3, 5, 8), numpy.float32)})
            return session
        run()
        onnxruntime.unregister_execution_provider_library(tilewright.onnxruntime.PROVIDER)
        session = run()
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "block.onnx"], check=True)


def test_the_device_option_alone_moves_the_work():
    options = session_options()
    options.add_provider_for_devices([first_device()], {"device": "vulkan", "precision": "f32"})
    assert_as_on_cpu(open_session(BLOCK, options), BLOCK, FEED)


def test_the_example_in_cpp(tmp_path):
    library = Path(tilewright.onnxruntime.library_path())
    program = library.parent.parent / "examples" / "onnxruntime" / "example_onnxruntime"
    if not program.exists():
        pytest.skip("the example is not built")
    onnx.save(BLOCK, tmp_path / "block.onnx")
    printed = subprocess.check_output([program, library, tmp_path / "block.onnx"], text=True)
    assert printed.startswith("32 values")
    assert float(printed.split()[-1]) < 1e-4
