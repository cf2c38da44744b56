"""Every operation of an expression against PyTorch, at the edges of its domain."""

import math

import differential
import draws
import pytest
import tilewright
import torch

reference = differential.reference

MAGNITUDES = [0, 1e-30, 1e-6, 0.003, 0.24, 0.5, 0.9999, 1, 1.5, 2.5, 3, 6, 21, 80, 12345.678, 1e30]
FLOATS = torch.tensor([*MAGNITUDES, math.inf, *(-each for each in MAGNITUDES), -math.inf, math.nan])
INTEGERS = torch.tensor([0, 1, -1, 2, -7, 7, 2**31 - 1, -(2**31), 2**53 + 1, -(2**63) + 1, 2**62])


def operands(expression, values):
    every = (values[:, None], values[None, :], values.flip(0)[None, :])
    return every[: sum(f"{name}," in f"{expression},".replace(")", ",") for name in "abc")]


@pytest.mark.parametrize("expression", draws.ON_FLOATS + draws.ON_ANY_NUMBERS)
def test_floats(expression):
    tensors = operands(expression, FLOATS)
    results = reference.as_tuple(tilewright.Elementwise(expression)(*tensors))
    expected = reference.exact_results(
        "elementwise", {"expression": expression}, tensors, torch.float64
    )
    for result, exact in zip(results, expected, strict=True):
        # The tails of gelu have an absolute error, and all else a relative one.
        tolerances = {"rtol": 1e-4, "atol": 1e-6 if expression == "gelu(a)" else 1e-36}
        torch.testing.assert_close(result, exact.to(result.dtype), equal_nan=True, **tolerances)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("expression", [*draws.ON_INTEGERS, "mul(a,b)", "abs(a)", "max(a,b)"])
def test_integers_are_exact(expression, dtype):
    values = INTEGERS.to(dtype).clamp(min=torch.iinfo(dtype).min + 1)
    tensors = operands(expression, values)
    expected = reference.torch_function("elementwise", {"expression": expression})(*tensors)
    torch.testing.assert_close(
        tilewright.Elementwise(expression)(*tensors), expected, rtol=0, atol=0
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_transposing_copy_keeps_every_bit(dtype):
    bits = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(256, 256).T
    copy = tilewright.Elementwise("a")(bits.view(dtype), out=torch.empty(256, 256, dtype=dtype))
    assert torch.equal(copy.view(torch.int16), bits)


def test_tensors_without_axes_and_constants_do_not_widen():
    half, count = torch.ones(2, dtype=torch.float16), torch.ones(2, dtype=torch.int32)
    multiply = tilewright.Elementwise("mul(mul(a,b),2)")
    for a, b in [
        (half, torch.tensor(2.0)),
        (count, torch.tensor(2)),
        (count, half[0]),
        (half, count),
    ]:
        assert multiply(a, b).dtype == (a * b * 2).dtype


@pytest.mark.parametrize(
    ("call", "function"),
    [
        ("max_pool2d kernel_size=3 stride=2", lambda x: torch.max_pool2d(x, 3, 2)),
        ("adaptive_avg_pool2d output_size=1", lambda x: x.mean((2, 3), keepdim=True)),
        ("mean dim=2", lambda x: x.mean(2)),
        ("softmax dim=1", lambda x: x.softmax(1)),
        ("interpolate scale_factor=2", lambda x: x.repeat_interleave(2, 2).repeat_interleave(2, 3)),
    ],
)
def test_an_epilogue_follows_the_operators_result(call, function):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(2, 8, 7, 9, generator=generator).contiguous(memory_format=torch.channels_last)
    raw = function(x)
    scale = torch.randn(raw.shape[-1], generator=generator)
    shift = torch.randn(raw.shape, generator=generator)
    operator = tilewright.Operator(f"{call} epilogue=relu(add(mul(acc,scale),shift)),acc")
    torch.testing.assert_close(operator(x, scale, shift), ((raw * scale + shift).relu(), raw))
