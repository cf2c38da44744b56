import json
import sys
from xml.etree import ElementTree

import chart
import compare_torch
import pytest
import tilewright
import timing
import torch
from comparisons import Comparison
from problem import Problem
from report import Report, Row

ROWS = """
conv2d input=f16[1,4,6,6]:channels_last weight=f16[2,4,3,3] bias=f16[2]  # conv
var_mean input=f32[4,9] dim=1  # statistics
"""


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_NEIGHBOUR_RATIO", "1")

    def run(*options):
        (tmp_path / "tiny.txt").write_text(ROWS)
        files = [tmp_path / "tiny.txt", "--json", tmp_path / "out.json"]
        monkeypatch.setattr(sys, "argv", ["compare", "--device=cpu", *map(str, files), *options])
        return compare_torch.main(), json.loads((tmp_path / "out.json").read_text())

    return run


def test_the_peer_is_the_faster_of_two(compare, tmp_path):
    status, report = compare("--markdown", str(tmp_path / "out.md"))
    conv, statistics = report["rows"]
    assert status == 0
    assert conv["compiled"] is None
    peer = min(statistics["eager"], statistics["compiled"])
    product = conv["eager"] / conv["ours"] * peer / statistics["ours"]
    assert report["suites"]["tiny"]["speedup"] == pytest.approx(product**0.5)
    assert "| var_mean | statistics |" in (tmp_path / "out.md").read_text()


def test_a_wrong_row_fails_and_the_run_goes_on(compare, monkeypatch):
    right = compare_torch.tilewright.op
    monkeypatch.setattr(
        compare_torch.tilewright,
        "op",
        lambda call: right(call + " activation=relu" * ("conv" in call)),
    )
    status, report = compare("--peers=eager")
    assert status == 1
    assert [bool(row["error"]) for row in report["rows"]] == [True, False]
    assert report["suites"]["tiny"]["failed"] == 1


def test_each_comparison_has_rows_and_a_mean_of_its_own(compare):
    status, report = compare("--peers=eager", *(f"--comparison={each}" for each in Comparison))
    assert status == 0
    rows = {suite: summary["rows"] for suite, summary in report["suites"].items()}
    assert rows == {"tiny": 2, "tiny (cudnn-best)": 1, "tiny (foreign-kernel)": 2}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "conv1d input=f16[2,4,9] weight=f16[6,4,3] bias=f16[6] stride=2 padding=1",
            "conv2d input=f16[2,4,1,9]:channels_last weight=f16[6,4,1,3]:channels_last "
            "bias=f16[6] stride=1,2 padding=0,1",
        ),
        (
            "conv1d_backward_input grad_output=f16[2,6,8] weight=f16[6,4,3] input_size=2,4,9 "
            "pads=1,0",
            "conv2d_backward_input grad_output=f16[2,6,1,8]:channels_last "
            "weight=f16[6,4,1,3]:channels_last input_size=2,4,1,9 pads=0,1,0,0",
        ),
    ],
)
def test_cudnn_at_its_best_gets_channels_last_tensors_of_two_axes(given, expected):
    line = Comparison.CUDNN_BEST.line_for(tilewright.ProblemLine(given))
    assert line == str(tilewright.ProblemLine(expected))


def test_a_peer_can_leave_out_the_bias_alone():
    problem = Problem(
        "conv1d input=f32[1,2,5] weight=f32[3,2,1] bias=f32[3] residual=f32[1,3,5]", "cpu"
    )
    x, weight, _, residual = inputs = problem.random_inputs()
    expected = torch.nn.functional.conv1d(x, weight) + residual
    assert torch.equal(problem.peer(with_bias=False)(*inputs), expected)


def test_the_foreign_kernels_own_time_is_taken_off(monkeypatch):
    times = iter([5.0, 1.5])
    monkeypatch.setattr(timing.HostLoop, "microseconds", lambda _: next(times))
    recording = timing.BehindForeignKernel([lambda: "result"], "cpu")
    assert (recording.microseconds(), recording.results) == (3.5, ["result"])


def test_the_chart_has_a_dot_for_each_right_row_on_a_logarithmic_axis():
    rows = [Row("suite", "sum", "<a>", "", ours=1, eager=peer) for peer in (1, 2, 4)]
    rows.append(Row("suite", "sum", "wrong", "", ours=1, eager=9, error="it differs"))
    svg = ElementTree.fromstring(chart.chart(Report("GPU", {}, rows=rows)))
    first, second, third = (float(dot.get("cx")) for dot in svg.findall("{*}circle"))
    assert third - second == pytest.approx(second - first, abs=0.2) and first < second
