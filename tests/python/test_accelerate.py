"""An accelerated module against the plain one: its values and strides, however it is used."""

import copy
import os
import pickle
import random

import pytest
import torch
from tilewright.torch import _call, _modules, accelerate, report, restore
from tilewright.torch._modules import TRANSLATIONS
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

LAYOUT_DRAWS = int(os.environ.get("TILEWRIGHT_LAYOUT_DRAWS", "150"))


@pytest.fixture(autouse=True)
def exact_inference():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def served(monkeypatch):
    """The operators that have run, other than by a shortcut."""
    calls, run = [], _call._run
    monkeypatch.setattr(_modules, "_shortcuts", {})
    monkeypatch.setattr(_call, "_run", lambda op, *rest: (calls.append(op.text), run(op, *rest)))
    return calls


def assert_same(result, expected):
    torch.testing.assert_close(result, expected, check_stride=True, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (nn.Conv2d(2, 2, 3, padding=1), "padding_mode", "reflect"),
        (nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"), "padding_mode", "zeros"),
        (nn.Conv2d(2, 2, 3), "dilation", [2, 1]),
        (nn.Conv2d(2, 2, 3), "bias", None),
        (nn.ConvTranspose2d(2, 2, 3, stride=2), "output_padding", (1, 0)),
        (nn.ConvTranspose2d(2, 2, 2, dilation=2), "output_padding", (1, 1)),
        (nn.MaxPool2d(2), "return_indices", True),
        (nn.AvgPool2d(2), "divisor_override", 3),
        (nn.AdaptiveAvgPool2d(2), "output_size", (None, 3)),
        (nn.Softmax(1), "dim", 3),
    ],
)
def test_an_attribute_counts_when_it_is_set_later(module, name, value):
    x, fast = torch.randn(1, 2, 6, 6), accelerate(copy.deepcopy(module))
    fast(x)
    for each in (module, fast):
        setattr(each, name, value)
    assert_same(fast(x), module(x))


@pytest.mark.parametrize("compiled", [False, True])
def test_each_call_follows_the_tf32_setting(served, compiled):
    fast = accelerate(nn.Conv1d(1, 1, 1))
    fast = torch.compile(fast, fullgraph=True, backend="aot_eager") if compiled else fast
    for allowed in (True, False):
        torch.backends.cudnn.allow_tf32 = allowed
        fast(torch.ones(1, 1, 2))
    assert served == ["conv1d", "conv1d allow_tf32=false"]


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="before PyTorch 2.9")
def test_the_newer_tf32_setting_counts_too(served):
    torch.backends.cudnn.allow_tf32 = True
    try:
        torch.backends.cudnn.conv.fp32_precision = "ieee"
        accelerate(nn.Conv1d(1, 1, 1))(torch.ones(1, 1, 2))
    finally:
        torch.backends.cudnn.allow_tf32 = False
    assert served == ["conv1d allow_tf32=false"]


def test_accelerating_again_changes_the_target_and_restore_undoes_it(served):
    x, model = torch.randn(1, 1, 2), nn.Sequential(nn.Conv1d(1, 1, 1), nn.Softmax(2))
    before = set(vars(model[1]))
    copy.deepcopy(accelerate(accelerate(model), target="builtin"))(x)
    assert ["target=builtin" in call for call in served] == [True, True]
    nn.utils.parametrizations.weight_norm(model[0])
    _modules._shortcuts.clear()
    assert_same(model(x), restore(model)(x))
    assert len(served) == 4
    assert (type(model[1]), set(vars(model[1]))) == (nn.Softmax, before)


class KeepsForward(nn.Conv1d):
    pass


class HasItsOwn(nn.Conv1d):
    def _conv_forward(self, input, weight, bias):
        return -super()._conv_forward(input, weight, bias)


def test_subclasses_and_parametrized_weights_are_served_and_the_rest_is_reported():
    normalized = nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 2, 1))
    reflects = nn.Conv1d(2, 2, 3, padding=1, padding_mode="reflect")
    model = nn.Sequential(KeepsForward(2, 2, 1), normalized, HasItsOwn(2, 2, 1), reflects)
    x = torch.randn(1, 2, 4)
    expected = model(x)
    assert_same(accelerate(model)(x), expected)
    found = report(copy.deepcopy(model), x)
    assert [each.layer for each in found.served] == ["0", "1"]
    assert [(each.layer, each.cause) for each in found.left] == [
        ("2", "HasItsOwn has its own _conv_forward"),
        ("3", "its padding_mode is reflect"),
    ]
    nn.utils.parametrize.remove_parametrizations(normalized, "weight")
    unpickled = pickle.loads(pickle.dumps(model[:1])) + model[1:]
    assert len(report(unpickled, x).served) == 2
    assert [type(each) for each in restore(unpickled)[:2]] == [KeepsForward, nn.Conv1d]
    assert_same(unpickled(x), expected)


def test_a_parametrized_weight_is_computed_once_even_for_pytorch():
    class Counts(nn.Identity):
        calls = 0

        def forward(self, weight):
            self.calls += 1
            return weight

    for conv in (nn.Conv1d(1, 1, 1), nn.ConvTranspose1d(1, 1, 1)):
        nn.utils.parametrize.register_parametrization(conv.double(), "weight", counts := Counts())
        x = torch.ones(1, 1, 2).double()
        expected, counts.calls = conv(x), 0
        assert_same(accelerate(conv)(x), expected)
        assert counts.calls == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_gives_pytorchs_dtypes(device, dtype, monkeypatch):
    monkeypatch.setattr(_call, "_run", lambda *_: None)  # no kernel is compiled
    for kind, (name, axes, _) in TRANSLATIONS.items():
        module = (kind(2, 2, 1) if "conv" in name else kind(1)).to(device)
        x = torch.ones([2] * (axes + 2), dtype=dtype, device=device)
        with torch.autocast(device, torch.bfloat16):
            assert module(x).dtype == accelerate(module)(x).dtype, name
            assert report(module, x).served, name


def test_calls_show_in_the_profiler():
    fast, x = accelerate(nn.Softmax(0)), torch.ones(2)
    fast(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        fast(x)
    assert "tilewright::softmax" in [event.name for event in profile.events()]


class HalvesConvolutions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        return result / 2 if function is torch.conv2d else result


class HalvesAtenConvolutions(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        return result / 2 if function is torch.ops.aten.convolution.default else result


def within(mode, model, x):
    with mode:
        return model(x)


def tangent(model, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(model(forward_ad.make_dual(x, x + 1))).tangent


def fake_strides(model, x):
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        return model(mode.from_tensor(x)).stride()


def traced(mode, **options):
    def use(model, x):
        trace = make_fx(model, tracing_mode=mode, _allow_non_fake_inputs=True, **options)
        return trace(torch.zeros_like(x))(x)

    return use


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


USES = {
    "make_fx": traced("real"),
    "make_fx fake": traced("fake"),
    "make_fx symbolic": traced("symbolic"),
    "make_fx before dispatch": traced("real", pre_dispatch=True),
    "jit.trace": lambda model, x: torch.jit.trace(model, torch.zeros_like(x))(x),
    "jit.script": lambda model, x: torch.jit.script(model)(x),
    "symbolic_trace": lambda model, x: torch.fx.symbolic_trace(model)(x),
    "vmap": lambda model, x: torch.vmap(model)(torch.stack([x, -x])),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x + 1,)),
    "forward AD": tangent,
    "grad": lambda model, x: torch.func.grad(lambda x: model(x).square().sum())(x),
    "functionalize": lambda model, x: torch.func.functionalize(model)(x),
    "fake": fake_strides,
    "meta": lambda model, x: model.to("meta")(x.to("meta")).stride(),
    "function mode": lambda model, x: within(HalvesConvolutions(), model, x),
    "dispatch mode": lambda model, x: within(HalvesAtenConvolutions(), model, x),
    "negated view": lambda model, x: model(torch._neg_view(x)),
    "zero tensor": lambda model, x: model(torch._efficientzerotensor(x.shape, device=x.device)),
    "export": lambda model, x: torch.export.export(model, (x,), strict=False).module()(x),
    "strict export": lambda model, x: torch.export.export(model, (x,), strict=True).module()(x),
    "compile": lambda model, x: compiled(model)(x),
    "compiled vmap": lambda model, x: compiled(torch.vmap(lambda x: model(x)))(
        torch.stack([x, -x])
    ),
    "compiled jvp": lambda model, x: compiled(lambda x: torch.func.jvp(model, (x,), (x,)))(x),
    "compiled in a mode": lambda model, x: within(HalvesConvolutions(), compiled(model), x),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("use", USES)
def test_transforms_and_tracers_give_pytorchs_answer(use, device):
    layers = [nn.Softmax(1), nn.Conv2d(2, 3, 2), nn.MaxPool2d(2), nn.ConvTranspose2d(3, 2, 2)]
    model = (
        nn.Sequential(*layers).requires_grad_(False).to(device, memory_format=torch.channels_last)
    )
    x, fast = torch.randn(2, 2, 5, 5, device=device), accelerate(copy.deepcopy(model))
    fast(x)  # leaves shortcuts
    result = USES[use](fast, x)
    torch.compiler.reset()
    assert_same(result, USES[use](model, x))
    assert type(fast[1]) is not nn.Conv2d


def test_a_default_device_does_not_stop_the_serving(served):
    with torch.device("cpu"):
        accelerate(nn.Softmax(0))(torch.ones(2))
    assert served == ["softmax dim=0"]


def draw_layout(draw, tensor):
    """The same shape, with its axes in any order, with gaps, broadcasts and odd unit strides."""
    order = list(range(tensor.dim()))
    kind = draw.random()
    if kind < 0.5:
        order.append(order.pop(draw.choice([0, 1, 1, 1])))
    elif kind < 0.75:
        draw.shuffle(order)
    strides, step = [0] * tensor.dim(), 1
    for axis in reversed(order):
        step *= draw.choice([1] * 9 + [2])
        strides[axis], step = step, step * tensor.shape[axis]
        if draw.random() < 0.05 or (tensor.shape[axis] == 1 and draw.random() < 0.2):
            strides[axis] = draw.choice([0, 1, 50]) if tensor.shape[axis] == 1 else 0
    return torch.randn(step, device=tensor.device).as_strided(tensor.shape, strides)


def draw_call(draw, device):
    axes, channels = draw.choice([1, 2, 2, 3]), draw.choice([1, 2, 4])
    shape = [channels] + [draw.choice([1, 2, 3, 4]) for _ in range(axes)]
    kernel, groups = min(*shape[1:], draw.choice([1, 2])), draw.choice([1, 1, channels])
    window = (channels, groups * draw.choice([1, 2]), kernel)
    options = {"groups": groups, "dilation": 1 + (kernel == 1) * draw.choice([0, 1])}
    modules = [
        getattr(nn, f"Conv{axes}d")(*window, padding=draw.choice([0, 1, "same"]), **options),
        getattr(nn, f"ConvTranspose{axes}d")(*window, stride=draw.choice([1, 2]), **options),
        getattr(nn, f"MaxPool{axes}d")(kernel, return_indices=draw.random() < 0.3),
        getattr(nn, f"AvgPool{axes}d")(kernel),
        nn.Softmax(draw.choice([0, 1, -1])),
    ]
    if axes == 2:
        size = draw.choice([1, 2, (1, None)])
        modules += [nn.AdaptiveAvgPool2d(size), nn.AdaptiveMaxPool2d(size)]
    module = draw.choice(modules + modules[:1]).to(device)
    if hasattr(module, "weight") and draw.random() < 0.4:
        module.weight.data = draw_layout(draw, module.weight)
    batch = draw.choice([[], [1], [1], [2], [2], [2]])
    return module, draw_layout(draw, torch.empty(batch + shape, device=device))


def strides_of(results):
    return [each.stride() for each in (results if isinstance(results, tuple) else [results])]


@pytest.mark.filterwarnings("ignore")
def test_any_layout_gives_pytorchs_strides(device, monkeypatch):
    runs, wrong = [], []
    monkeypatch.setattr(_call, "_run", lambda *_: runs.append(None))  # no kernel is compiled
    for seed in range(LAYOUT_DRAWS):
        module, x = draw_call(random.Random(seed), device)
        try:
            expected = strides_of(module(x))
        except RuntimeError:  # PyTorch refuses some layouts
            continue
        result = strides_of(accelerate(module)(x))
        if not result == strides_of(module(x)) == expected:  # the second call takes the shortcut
            weight = strides_of(module.weight) if hasattr(module, "weight") else ""
            wrong.append(f"{module}{weight} {list(x.shape)} {x.stride()}: {result}, not {expected}")
    assert not wrong, "\n".join(wrong)
    assert len(runs) > 0.7 * LAYOUT_DRAWS


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_one_compiled_graph_serves_every_batch(served, layout):
    model = nn.Sequential(nn.Conv2d(2, 2, 2), nn.ConvTranspose2d(2, 2, 2, 2), nn.MaxPool2d(2))
    fast, graphs = accelerate(copy.deepcopy(model)), []
    backend = lambda graph, _: graphs.append(graph) or graph  # noqa: E731
    dynamic = torch.compile(fast, fullgraph=True, dynamic=True, backend=backend)
    example = torch.randn(3, 2, 4, 4).to(memory_format=layout)
    shapes = [{0: torch.export.Dim("batch")}]
    exported = torch.export.export(fast, (example,), dynamic_shapes=shapes).module()
    for batch in (3, 5):
        x = torch.randn(batch, 2, 4, 4).to(memory_format=layout)
        assert_same(dynamic(x), model(x))
        assert_same(exported(x), model(x))
    assert (len(graphs), len(served)) == (1, 12)
