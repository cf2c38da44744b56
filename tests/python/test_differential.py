import math

import differential
import pytest
import torch

DRAWS_PER_OPERATOR = 4


@pytest.mark.parametrize("name", differential.NAMES)
def test_agrees_with_pytorch(name):
    count = len(differential.NAMES)
    numbers = range(differential.NAMES.index(name), DRAWS_PER_OPERATOR * count, count)
    outcomes = {differential.outcome(number) for number in numbers}
    assert outcomes - {"both refused"} == {"agreed"}


@pytest.mark.parametrize(
    ("result", "exact", "rtol"),
    [
        ([1.0, 1.001], [1.0, 1.0], 1e-4),
        ([1.0, math.nan], [1.0, 1.0], 1e-4),
        ([1.0, 0.0], [1.0, math.nan], 1e-4),
        ([1.0, 0.0], [1.0, math.inf], 1e-4),
        ([1.0, -math.inf], [1.0, math.inf], 1e-4),
        ([1.0, 0.0], [1.0, 1e-40], 0),
        ([1.0], [1.0, 1.0], 1e-4),
    ],
)
def test_the_comparison_sees_a_wrong_result(result, exact, rtol):
    assert differential.reference.mismatch(torch.tensor(result), torch.tensor(exact).double(), rtol)
