import compare_backend
import pytest
from report import Report, Row

HALF = "conv1d input=f16[1,2,8] weight=f16[2,2,3]"
SINGLE = "conv1d input=f32[1,2,8] weight=f32[2,2,3]"
SUM, MEAN = "sum input=f16[8]", "mean input=f16[8]"
REPORT = Report(
    "a GPU",
    {},
    rows=[
        Row("conv_latency", "conv1d", "", HALF, ours=1, eager=6),
        Row("conv_latency", "conv1d", "", SINGLE, ours=1, eager=1),
        Row("reduction", "sum", "", SUM, ours=1, eager=9, compiled=2),
        Row("reduction", "mean", "", MEAN, ours=2, eager=8),
    ],
)


def test_each_group_has_its_geometric_means_and_ranges():
    table = compare_backend.table(REPORT, {HALF: 3, SINGLE: 4, SUM: 1, MEAN: 8})
    assert table.splitlines()[2:] == [
        "| f16 and bf16 convolutions | 1 | 3.00x | 3.00x to 3.00x | 2.00x | 2.00x to 2.00x |",
        "| f32 convolutions | 1 | 4.00x | 4.00x to 4.00x | 0.25x | 0.25x to 0.25x |",
        "| `reduction.txt` | 2 | 2.00x | 1.00x to 4.00x | 1.41x | 1.00x to 2.00x |",
    ]


def test_a_row_with_no_time_is_not_left_out_of_the_mean():
    with pytest.raises(ValueError, match="missing for mean"):
        compare_backend.table(REPORT, {HALF: 3, SINGLE: 4, SUM: 1, MEAN: None})
