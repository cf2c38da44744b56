import sys

import tilewright.torch
import tilewright.workload
import torch
from tilewright.workload.__main__ import main
from torch import nn

MODEL = """
from torch import nn
def make():
    return nn.Sequential(nn.Conv2d(3, 4, 3, 2, bias=False), nn.MaxPool2d(2), nn.Softmax(1))
"""


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["workload", *map(str, arguments)])
    return main()


def test_a_model_in_a_file(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(MODEL)
    output = tmp_path / "model.txt"
    assert run(monkeypatch, tmp_path / "model.py:make", "-o", output) == 2
    assert not output.exists()
    assert (
        run(monkeypatch, tmp_path / "model.py:make", "--input", "bf16[2,3,9,9]", "-o", output) == 0
    )
    assert output.read_text().splitlines() == [
        "conv2d input=bf16[2,3,9,9] weight=bf16[4,3,3,3] stride=2 constant_weight=true  # 0",
        "max_pool2d input=bf16[2,4,4,4] kernel_size=2  # 1",
        "softmax input=bf16[2,4,2,2] dim=1  # 2",
    ]


def test_the_lines_are_those_that_the_backend_runs():
    model = nn.Sequential(nn.ConvTranspose1d(2, 8, 2, 2), nn.BatchNorm1d(8), nn.ReLU()).eval()

    def function(x):
        y = model(x[:, 1:])
        return y.sum(-1) if y.amax() > 0 else y  # a graph break

    x = torch.randn(2, 3, 3)
    workload = tilewright.workload.from_torch(function, x)
    with torch.no_grad():
        ran = tilewright.torch.report(torch.compile(function, backend="tilewright"), x).problems
    assert list(workload.labels) == [line for line, _ in ran]
    assert ("relu" in ran[0][0], ran[-1][0][:4], workload.skipped) == (True, "sum ", [])


def test_a_layer_that_cannot_be_served_is_listed():
    workload = tilewright.workload.from_torch(nn.Softmax(0), torch.ones(2).double())
    assert (workload.labels, ["float64" in each for each in workload.skipped]) == ({}, [True])


def test_a_range_of_lengths_gives_each_layer_its_own(tmp_path, monkeypatch):
    model = "from torch import nn\nmodel = nn.ConvTranspose1d(2, 4, 4, 2, 1, bias=False)"
    (tmp_path / "model.py").write_text(model)
    output = tmp_path / "model.txt"
    arguments = ("--input", "f32[1,2,10..30]", "-o", output)
    assert run(monkeypatch, tmp_path / "model.py:model", *arguments) == 0
    assert "[1,2,10..30]" in output.read_text() and "20..60" in output.read_text()
    buckets = [report.line for report in tilewright.explain(output)]
    assert "[1,2,10]" in buckets[0] and "[1,2,30]" in buckets[-1]
