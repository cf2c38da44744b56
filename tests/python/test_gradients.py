"""What the random draws of test_differential.py leave out of the operators' derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import differential_gradients
import draws
import pytest
import tilewright
import tilewright.torch
import torch
from draws import Draw, reference
from torch.nn import functional


def assert_same_derivatives(
    ours: Callable[..., Any], theirs: Callable[..., Any], *shapes: Sequence[int], order: int = 1
) -> None:
    torch.manual_seed(0)
    tensors = [torch.randn(shape, requires_grad=True) for shape in shapes]
    wide = [each.detach().double().requires_grad_() for each in tensors]
    found = differential_gradients.derivatives(ours, tensors, order, 0)
    exact = differential_gradients.derivatives(theirs, wide, order, 0)
    for result, wanted in zip(found, exact, strict=True):
        assert wanted.any()
        assert reference.mismatch(result, wanted, 1e-4) is None


@pytest.mark.parametrize("expression", [*draws.ON_FLOATS, *draws.ON_ANY_NUMBERS])
def test_an_expression_has_pytorchs_value_when_it_is_computed_again(expression: str) -> None:
    """So autograd differentiates the right function."""
    from tilewright.torch._gradients import _expression

    draw = Draw("elementwise", 0)
    tensors = draw.elementwise(expression)
    operator = tilewright.Elementwise(expression)._native
    text = operator.text.partition("=")[2]
    found = _expression.evaluate(text, dict(zip(operator.description.inputs, tensors, strict=True)))
    exact = reference.exact_results("elementwise", draw.parameters, tensors, torch.float64)
    for result, wanted in zip(found, exact, strict=True):
        assert reference.mismatch(result.double(), wanted.double(), 1e-4) is None


@pytest.mark.parametrize("order", [1, 2])
def test_a_convolutions_epilogue(order: int) -> None:
    def theirs(x: Any, weight: Any, bias: Any, scale: Any) -> Any:
        y = functional.conv1d(x, weight, bias) * scale
        return y, functional.silu(y)

    conv = tilewright.Conv1d(epilogue="y:mul(add(acc,bias),scale);y,silu(y)", allow_tf32=False)
    assert_same_derivatives(
        lambda x, weight, bias, scale: conv(x, weight, bias, scale=scale),
        theirs,
        *([2, 3, 5], [4, 3, 2], [4], [2, 1, 4]),
        order=order,
    )


def test_a_norms_epilogue() -> None:
    norm = tilewright.GroupNorm(2, epilogue="mul(acc,gate)")
    assert_same_derivatives(
        lambda x, weight, bias, gate: norm(x, weight, bias, gate=gate),
        lambda x, weight, bias, gate: functional.group_norm(x, 2, weight, bias) * gate,
        *([2, 4, 5], [4], [4], [5]),
    )


@pytest.mark.parametrize(
    ("call", "theirs"),
    [
        ("softmax dim=2", lambda x: x.softmax(2)),
        ("mean dim=1 keepdim=true dtype=f32", lambda x: x.mean(1, keepdim=True)),
        ("max_pool1d kernel_size=2", lambda x: functional.max_pool1d(x, 2)),
        ("adaptive_avg_pool2d output_size=none", lambda x: x),
        ("interpolate size=8", lambda x: functional.interpolate(x, 8)),
    ],
)
def test_the_epilogue_of_an_operator_of_one_input(call: str, theirs: Callable[..., Any]) -> None:
    operator = tilewright.op(f"{call} epilogue=sin(mul(acc,scale))")
    assert_same_derivatives(
        operator, lambda x, scale: (theirs(x) * scale).sin(), [2, 3, 4], [2, 1, 1]
    )


def test_an_activation_under_pytorchs_tf32_setting() -> None:
    conv = torch.ops.tilewright.conv1d
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert_same_derivatives(
            lambda *tensors: conv(*tensors, parameters="activation=tanh", follow_tf32=True),
            lambda *tensors: functional.conv1d(*tensors).tanh(),
            *([2, 3, 5], [4, 3, 2]),
        )


def test_batch_norms_statistics() -> None:
    assert_same_derivatives(
        lambda x, mean, root: tilewright.BatchNorm()(x, mean, root**2),
        lambda x, mean, root: (x - mean) / (root**2 + 1e-5).sqrt(),
        *([5, 3], [3], [3]),
    )


@pytest.mark.parametrize("order", [1, 2])
def test_one_tensor_as_two_inputs(order: int) -> None:
    operator = tilewright.Elementwise("mul(a,sin(b))")
    assert_same_derivatives(lambda x: operator(x, x), lambda x: x * x.sin(), [7], order=order)


def test_nearest_goes_back_to_the_input_that_it_read() -> None:
    """Some of PyTorch's kernels take this factor for 2."""
    x = torch.arange(8.0).view(1, 1, 8).requires_grad_()
    y = tilewright.Interpolate(scale_factor=2.1)(x)
    y.sum().backward()
    assert x.grad.flatten().tolist() == y.detach().flatten().long().bincount().tolist()


def test_an_index_outside_its_window_has_no_derivative() -> None:
    gradient = torch.ones(1, 4, requires_grad=True)
    result = tilewright.MaxPool1dBackward([1, 8], 2)(gradient, torch.tensor([[1, 0, -1, 14]]))
    assert result.tolist() == [[0, 1, 0, 0, 0, 0, 0, 0]]
    (result * torch.arange(2, 10)).sum().backward()
    assert gradient.grad.tolist() == [[3, 0, 0, 0]]


def test_only_what_a_derivative_reads_has_to_stay_unchanged() -> None:
    x, weight = torch.ones(1, 1, 3, requires_grad=True), torch.full((1, 1, 1), 2.0)
    tilewright.Conv1d()(x, weight).relu_().sum().backward()
    assert x.grad.tolist() == [[[2, 2, 2]]]
    result = tilewright.Conv1d()(x, weight)
    weight += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_one_compiled_backward_pass_serves_every_shape() -> None:
    conv = tilewright.Conv1d(padding="same", activation="relu", allow_tf32=False)
    pool, mean = tilewright.MaxPool1d(2), tilewright.Mean(2)

    def theirs(x: Any, weight: Any, bias: Any) -> Any:
        y = functional.conv1d(functional.pad(x, [0, 1]), weight, bias)
        return functional.max_pool1d(y.relu(), 2).mean(2)

    torch.compiler.reset()
    ours = torch.compile(
        lambda *tensors: mean(pool(conv(*tensors))),
        fullgraph=True,
        backend="aot_eager",
        dynamic=True,
    )
    with torch._dynamo.config.patch(error_on_recompile=True):
        for batch, length in ((5, 12), (6, 14)):
            assert_same_derivatives(ours, theirs, [batch, 3, length], [4, 3, 2], [4])
