import math

import differential
import pytest
import tilewright
import torch

DRAWS_PER_OPERATOR = 4
NOT_DIFFERENTIABLE = {"argmax", "argmin", "all", "any", "count_nonzero"}
DIFFERENTIABLE = [name for name in differential.NAMES if name not in NOT_DIFFERENTIABLE]
ONE_OF_EACH_FAMILY = (
    *("conv1d", "linear", "elementwise", "interpolate", "pad", "avg_pool1d", "max_pool1d"),
    *("mean_pooling", "mean", "var_mean", "cumsum", "softmax", "layer_norm"),
)


@pytest.mark.parametrize("name", differential.NAMES)
def test_agrees_with_pytorch(name):
    count = len(differential.NAMES)
    numbers = range(differential.NAMES.index(name), DRAWS_PER_OPERATOR * count, count)
    outcomes = {differential.outcome(number) for number in numbers}
    assert outcomes - {"both refused"} == {"agreed"}


@pytest.mark.parametrize(
    ("name", "order"),
    [(name, 1) for name in DIFFERENTIABLE] + [(name, 2) for name in ONE_OF_EACH_FAMILY],
)
def test_derivatives_agree_with_pytorch(name: str, order: int) -> None:
    """The first draw that has one. scripts/soak makes many more."""
    count = len(differential.NAMES)
    numbers = range(differential.NAMES.index(name), 20 * count, count)
    outcomes = (differential.outcome(number, order=order) for number in numbers)
    assert next(each for each in outcomes if each != "both refused") == "agreed"


@pytest.mark.parametrize("name", ["sum", "prod", "cumsum", "cumprod", "amin", "argmax"])
def test_integers_are_exact_over_the_whole_range(name: str) -> None:
    """Neighbours up here differ only in bits that a float64, and so `check`, cannot hold."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randint(2**62, 2**62 + 200, (6, 75), generator=generator) | 1
    x[::2] *= -1
    for dim in (0, 1):
        assert torch.equal(getattr(tilewright, name.title())(dim)(x), getattr(torch, name)(x, dim))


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
