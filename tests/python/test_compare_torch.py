import json
import sys
from xml.etree import ElementTree

import chart
import compare_torch
import pytest
from report import Report, Row

ROWS = """
conv2d input=f16[1,4,6,6]:channels_last weight=f16[2,4,3,3] bias=f16[2]  # conv
var_mean input=f32[4,9] dim=1  # statistics
"""


@pytest.fixture
def compare(tmp_path, monkeypatch):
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


def test_the_chart_has_a_dot_for_each_right_row_on_a_logarithmic_axis():
    rows = [Row("suite", "sum", "<a>", "", ours=1, eager=peer) for peer in (1, 2, 4)]
    rows.append(Row("suite", "sum", "wrong", "", ours=1, eager=9, error="it differs"))
    svg = ElementTree.fromstring(chart.chart(Report("GPU", {}, rows=rows)))
    first, second, third = (float(dot.get("cx")) for dot in svg.findall("{*}circle"))
    assert third - second == pytest.approx(second - first, abs=0.2) and first < second
