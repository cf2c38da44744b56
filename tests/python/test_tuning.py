"""`tune`, `explain` and `preload`."""

import re
from pathlib import Path

import numpy as np
import pytest
import tilewright


def test_a_tuned_range_is_explained_preloaded_and_served(tmp_path: Path) -> None:
    cache = str(tmp_path / "cache.sqlite")
    runtime = tilewright.Runtime(tuning="off", cache_path=cache)
    (tmp_path / "work.txt").write_text("softmax input=f32[2,9..12] dim=1")
    assert tilewright.explain("softmax input=f32[2,9] dim=1", runtime=runtime)[0].seconds == 0
    reports = tilewright.tune(tmp_path / "work.txt", runtime=runtime, budget_seconds=0)
    assert [(each.origin, each.error) for each in reports] == [("tuned", "")] * 2

    shipped = tilewright.Runtime(tuning="cache-only", cache_path=cache)
    (report,) = tilewright.explain(reports[0].line, runtime=shipped)
    assert (report.origin, report.choice) == ("cached", report.candidates[0].name)
    tilewright.preload("softmax input=f32[2,10] dim=1", runtime=shipped)
    assert shipped.statistics()["cache_hits"] == 1
    result = tilewright.Softmax(1, runtime=shipped)(np.zeros((2, 10), "f4"))
    np.testing.assert_allclose(result, 0.1, rtol=1e-6)
    with pytest.raises(tilewright.InvalidArgument, match="argument 1"):
        tilewright.tune("softmax input=f32[2,9] dim=5", runtime=runtime)


def test_a_networks_problems_are_tuned() -> None:
    text = "input %x f32[4]\n%a = cumsum input=%x\n%b = cumsum input=%a\noutput y %b"
    runtime = tilewright.Runtime(tuning="off", cache_path="")
    reports = tilewright.tune(tilewright.Network(text, {}), runtime=runtime, budget_seconds=0)
    assert [each.origin for each in reports] == ["tuned"]


def test_the_version_is_the_projects() -> None:
    project = (Path(__file__).parents[2] / "CMakeLists.txt").read_text()
    assert [tilewright.__version__] == re.findall(r"project\(tilewright VERSION (\S+)", project)
