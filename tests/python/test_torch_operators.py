"""Operator objects and torch.ops.tilewright under autograd, transforms and symbolic shapes."""

import contextlib

import numpy
import pytest
import tilewright
import tilewright.torch
import torch
from draws import Draw
from tilewright._spelling import spell_tensor
from tilewright.torch import _shapes
from tilewright.torch._call import DTYPES
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

DESCRIPTIONS = {each.name: each for each in tilewright.list_operators() if each.inputs}


@pytest.fixture
def scan():
    torch.compiler.reset()
    return tilewright.Cumsum(0)


def compiled(function, **options):
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


@pytest.mark.parametrize("prepare", [lambda f: f, compiled])
def test_without_a_derivative_only_the_backward_pass_raises(prepare):
    conv, x = tilewright.OnnxConv(), torch.ones(1, 1, 1, 1, 1, 3, requires_grad=True)
    result = prepare(lambda x: conv(x, x.detach()))(x)
    assert result.item() == 3
    with pytest.raises(NotImplementedError, match="onnx_conv has no gradient"):
        (result + x).sum().backward()


def test_a_call_under_autograd_keeps_its_runtime():
    runtime = tilewright.Runtime(tuning="cache-only", cache_path="")
    with pytest.raises(tilewright.CacheMiss):
        tilewright.Sum(runtime=runtime)(torch.ones(3, requires_grad=True))


@pytest.mark.parametrize("x", [torch.ones(3), numpy.ones(3, numpy.float32)])
def test_out_counts_as_a_change(scan, x):
    saved = torch.ones(4)
    loss = (torch.ones(4, requires_grad=True) * saved).sum()
    scan(x, out=saved[1:])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_under_autograd(scan):
    leaf, out = torch.zeros(3, requires_grad=True), torch.zeros(3)
    for refused in (leaf, leaf * 2):
        with pytest.raises(RuntimeError, match="automatic differentiation"):
            scan(torch.ones(3), out=refused)
    with torch.no_grad():
        assert scan(torch.ones(3), out=leaf).tolist() == [1, 2, 3]
    for _ in range(2):
        assert scan(leaf, out=out).tolist() == [1, 3, 6]
    out.sum().backward()
    assert leaf.grad.tolist() == [3, 2, 1]


def tangent(function, x):
    with forward_ad.dual_level():
        return function(forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    "use",
    [
        tangent,
        lambda function, x: torch.func.jvp(function, (x,), (x,)),
        lambda function, x: torch.func.jacfwd(function)(x),
        lambda function, x: torch.func.jvp(torch.vmap(function), (x[None],), (x[None],)),
        lambda function, x: torch.func.grad(lambda x: (x + function(x)).sum())(x),
    ],
)
def test_no_derivative_is_dropped(scan, use):
    for function in (scan, torch.ops.tilewright.cumsum):
        with pytest.raises(RuntimeError):
            use(function, torch.ones(3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "use",
    [
        lambda scan, x: make_fx(lambda x: scan(x))(x * 0)(x),
        lambda scan, x: make_fx(lambda x: scan(x, out=x * 0), tracing_mode="symbolic")(x * 0)(x),
        lambda scan, x: torch.jit.trace(lambda x: scan(x), x * 0)(x),
        lambda scan, x: torch.vmap(lambda x: scan(x))(x[None])[0],
        lambda scan, x: torch.func.functionalize(lambda x: scan(x, out=x * 0))(x),
        lambda scan, x: compiled(lambda x: scan(x, out=x * 0))(x),
        lambda scan, x: scan(torch._neg_view(-x)),
        lambda scan, x: scan(x, out=torch._neg_view(x * 0)),
        lambda scan, x: scan(x) + scan(torch._efficientzerotensor(3)),
    ],
)
def test_tracers_and_lazy_tensors_get_the_right_values(scan, use):
    assert use(scan, torch.ones(3)).tolist() == [1, 2, 3]


def test_an_operator_made_in_a_compiled_function_takes_a_symbolic_size():
    def upsample(x, weight):
        return tilewright.Conv1dBackwardInput([x.shape[0], 1, 2 * x.shape[2]], 2)(x, weight)

    torch.compiler.reset()
    function, weight = compiled(upsample, dynamic=True), torch.ones(1, 1, 2)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in ((3, 1, 4), (5, 1, 6)):
            x = torch.ones(shape)
            torch.testing.assert_close(
                function(x, weight), torch.conv_transpose1d(x, weight, None, 2)
            )


@pytest.mark.parametrize("prepare", [lambda f: f, lambda f: compiled(f, dynamic=True)])
def test_an_epilogues_operands_go_by_name_and_under_autograd(prepare):
    conv = tilewright.Conv1d(epilogue="mul(acc,scale),add(acc,shift)")
    x, two = torch.ones(2, 1, 3, requires_grad=True), torch.full((1, 1, 1), 2.0)
    scaled, shifted = prepare(lambda x: conv(x, two, shift=two + 3, scale=two))(x)
    assert (scaled.tolist(), shifted.tolist()) == ([[[4] * 3]] * 2, [[[7] * 3]] * 2)
    (scaled + 3 * shifted).sum().backward()
    assert x.grad.tolist() == [[[10] * 3]] * 2


def test_every_operator_has_a_formula_for_its_shape():
    assert [name for name, each in DESCRIPTIONS.items() if not _shapes.formula_of(each)] == []


def symbolic(mode, tensor):
    context = StatelessSymbolicContext([DimDynamic.DYNAMIC] * tensor.dim())
    return mode.from_tensor(tensor, symbolic_context=context)


def valid_draws(name, count):
    """Each with its parameters as text, and the outputs by the library's own rules."""
    for seed in range(count):
        draw = Draw(name, seed)
        with contextlib.suppress(tilewright.InvalidArgument):
            operator = getattr(tilewright, DESCRIPTIONS[name].class_name)(**draw.parameters)
            specs = operator._native.output_specs(operator._exported(draw.tensors, {}))
            yield draw.tensors, operator._parameters, specs


def test_the_formulas_agree_with_the_librarys_rules():
    for name, description in DESCRIPTIONS.items():
        draws = list(valid_draws(name, 30))
        assert len(draws) > 10
        for tensors, parameters, specs in draws:
            call = _shapes.Call(description, f"{name} {parameters}", tensors, None)
            shape = _shapes.formula_of(description)(call, name)
            assert tuple(shape) == specs[0][1], (name, parameters, call.shapes)


def canonical(tensor):
    """Without the strides of axes of one element, which neither PyTorch nor a kernel reads."""
    return str(tilewright.ProblemLine(f"elementwise a={tensor} expression=a"))


def test_symbolic_outputs_are_the_librarys_and_tie_no_extent_down():
    for name in DESCRIPTIONS:
        for tensors, parameters, specs in valid_draws(name, 2):
            mode = FakeTensorMode(shape_env=ShapeEnv(duck_shape=False))
            fakes = [each if each is None else symbolic(mode, each.detach()) for each in tensors]
            guards = len(mode.shape_env.replacements)
            with mode:
                results = getattr(torch.ops.tilewright, name)(*fakes, parameters=parameters)
            results = results if isinstance(results, tuple) else [results]
            expected = [spell_tensor(DTYPES[dtype], *layout) for dtype, *layout in specs]
            found = [_shapes.describe(each) for each in results]
            assert [*map(canonical, found)] == [*map(canonical, expected)], (name, parameters)
            assert len(mode.shape_env.replacements) == guards


def test_an_extent_may_depend_on_data(scan):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        function = compiled(lambda x: scan(x[x > 0]))
        assert function(torch.tensor([1.0, -1, 2])).tolist() == [1, 3]


def test_elementwise_broadcasts_symbolic_shapes():
    add = tilewright.Elementwise("add(a,b)")
    function = compiled(lambda a, b: add(a, b=b), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, columns in ((2, 3), (4, 5)):
            a, b = torch.randn(rows, 1), torch.randn(columns)
            torch.testing.assert_close(function(a, b), a + b)
