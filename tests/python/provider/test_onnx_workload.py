"""`tilewright.workload` on ONNX files."""

import os
import subprocess
import sys

import numpy as np
import tilewright.workload
from onnx_sessions import on_tilewright, onnx, parse, random
from tilewright.workload.__main__ import main

# The length of the convolution's input is one of the model's inputs.
STRETCH = parse(
    """net (float[batch, 2, 9] x, int64[1] length) => (float[batch, 4, n] y) {
        front = Slice (x, zero, length, two)
        y = Conv (front, w)
    }""",
    zero=np.array([0]),
    two=np.array([2]),
    w=random(4, 2, 1),
)


def saved(model, folder):
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["workload", *map(str, arguments)])
    return main()


def test_the_lines_are_those_that_a_session_runs(tmp_path, monkeypatch):
    model = parse(
        """net (float[batch, 3, 8, 8] x) => (float[batch, 4] y, int64[batch, 4, 4, 2] at) {
            a = local.block (x, w)
            narrow = ConvTranspose <strides = [1, 2], output_shape = [8, 17]> (a, up)
            b, at = MaxPool <kernel_shape = [2, 3], strides = [2, 8], storage_order = 1> (narrow)
            c = Atan (b)
            axes = Constant <value_ints = [2, 3]> ()
            y = ReduceL1 <keepdims = 0> (c, axes)
        }
        <domain: "local", opset_import: ["" : 21]>
        block (p, q) => (r) {
            s = Conv <pads = [1, 1, 1, 1]> (p, q)
            r = Relu (s)
        }""",
        w=random(4, 3, 3, 3),
        up=random(4, 4, 1, 3),
    )
    workload = tilewright.workload.from_onnx(saved(model, tmp_path), {"batch": 2})
    assert workload.skipped == ["c (Atan): the operator is not served"]
    text = str(workload)
    for piece in ("activation=relu", "input_size=2,4,8,17", "max_pool2d_with", "ord=1 dim=2,3"):
        assert piece in text

    monkeypatch.setenv("TILEWRIGHT_CAPTURE", str(tmp_path / "captured.txt"))
    on_tilewright(model, precision="tf32", tuning="off").run(None, {"x": random(2, 3, 8, 8)})
    captured = (tmp_path / "captured.txt").read_text().splitlines()
    assert {line.partition("#")[0].strip() for line in captured} == set(workload.labels)


def test_a_shape_that_values_decide(tmp_path, monkeypatch, capsys):
    path = saved(STRETCH, tmp_path)
    assert run(monkeypatch, path) == 2
    assert "--size batch=N" in capsys.readouterr().err
    for value in ("length", "length=1,2", "width=3"):
        assert run(monkeypatch, path, "--size=batch=3", "--value", value) == 2
    assert run(monkeypatch, path, "--size=batch=3", "--value=length=7", "--precision=f16") == 0
    assert "conv1d input=f16[3,2,7]" in capsys.readouterr().out


def test_a_model_of_which_nothing_is_served(tmp_path, monkeypatch, capsys):
    path = saved(parse("net (double[4] x) => (double[4] y) { y = Softmax (x) }"), tmp_path)
    assert run(monkeypatch, path) == 1
    assert "dtype" in capsys.readouterr().err


def test_a_long_list_of_skipped_nodes_is_whole_only_in_the_workload(tmp_path, monkeypatch, capsys):
    chain = " ".join(f"v{index + 1} = Atan (v{index})" for index in range(25))
    model = parse(f"net (float[4] v0) => (float[4] y) {{ {chain} y = Softmax (v25) }}")
    assert run(monkeypatch, saved(model, tmp_path)) == 0
    printed = capsys.readouterr()
    assert (printed.out.count("(Atan)"), printed.err.count("(Atan)")) == (25, 10)
    assert "skipped 15 more" in printed.err


def test_one_partition_needs_no_device(tmp_path):
    model = parse("net (bfloat16[?, 4] x) => (bfloat16[?, 4] y) { y = Softmax (x) }")
    printed = subprocess.check_output(
        [sys.executable, "-m", "tilewright.workload", saved(model, tmp_path), "--size=x[0]=5"],
        env=os.environ | {"VK_DRIVER_FILES": str(tmp_path / "none"), "CUDA_VISIBLE_DEVICES": ""},
        text=True,
    )
    assert printed == "softmax input=bf16[5,4] dim=-1  # y\n"
