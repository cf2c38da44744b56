import copy
import pickle

import pytest
import tilewright
import tilewright.torch
import torch
from torch import nn
from torch.profiler import profile


@pytest.fixture
def model(device):
    torch.manual_seed(0)
    torch.compiler.reset()
    layers = [
        nn.Conv2d(3, 4, 3, padding="same"),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1, bias=False),
        nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"),
        nn.AdaptiveAvgPool2d((None, 3)),
        nn.LogSoftmax(1),
    ]
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield nn.Sequential(*layers).to(device)


def pytorch_convolutions(function, *inputs):
    with profile(activities=[torch.profiler.ProfilerActivity.CPU]) as events:
        function(*inputs)
    return sum(event.name == "aten::convolution" for event in events.events())


def test_accelerate_serves_inference(model, device):
    x = torch.randn(2, 3, 8, 8, device=device)
    fast = pickle.loads(pickle.dumps(tilewright.torch.accelerate(copy.deepcopy(model))))
    assert fast.state_dict().keys() == model.state_dict().keys()
    with torch.no_grad():
        torch.testing.assert_close(fast(x), model(x))
        assert pytorch_convolutions(fast, x) == 1  # the one that reflects


def test_accelerate_leaves_the_rest_to_pytorch(model, device):
    x = torch.randn(2, 3, 8, 8, device=device)
    tilewright.torch.accelerate(model)
    with torch.no_grad():
        assert pytorch_convolutions(model.double(), x.double()) == 3
        with pytest.raises(RuntimeError, match="to have 3 channels"):
            model.float()(x[:, :2])


@pytest.mark.parametrize(
    ("module", "x"),
    [
        (nn.Softmax(1), torch.ones(2, 3, 3, 4).permute(0, 3, 1, 2)),
        (nn.MaxPool1d(2), torch.ones(2, 6, 4).transpose(1, 2)),
        (nn.MaxPool2d(2, return_indices=True), torch.ones(2, 4, 4, 3).permute(0, 3, 1, 2)),
        (nn.Conv2d(2, 2, 2).to(memory_format=torch.channels_last), torch.ones(1, 2, 4, 4)),
    ],
)
def test_accelerate_keeps_pytorchs_layouts(module, x):
    with torch.no_grad():
        expected = module(x)
        result = tilewright.torch.accelerate(module)(x)
    torch.testing.assert_close(result, expected, check_stride=True, rtol=5e-3, atol=5e-3)


def test_an_accelerated_model_compiles_as_one_graph(model, device):
    fast = tilewright.torch.accelerate(copy.deepcopy(model))
    compiled = torch.compile(fast, fullgraph=True, backend="aot_eager")
    with torch.no_grad():
        for size in (8, 6):
            x = torch.randn(2, 3, size, size, device=device)
            torch.testing.assert_close(compiled(x), model(x))


def test_compile_traces_through_operators(device):
    statistics = tilewright.VarMean(dim=1)
    targets = []

    def function(x):
        variance, mean = statistics(x + 1)
        return tilewright.Cumsum(0)(variance * mean)

    def backend(graph, _):
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return graph

    x = torch.randn(4, 9, device=device)
    result = torch.compile(function, fullgraph=True, backend=backend)(x)
    torch.testing.assert_close(result, ((x + 1).var(1) * (x + 1).mean(1)).cumsum(0))
    assert {"tilewright.var_mean", "tilewright.cumsum"} <= set(targets)


def test_the_registration_passes_pytorchs_own_check(device):
    x = torch.randn(2, 3, 4, 4, device=device).to(memory_format=torch.channels_last)
    operator = torch.ops.tilewright.max_pool2d_with_indices.default
    checks = ("test_schema", "test_faketensor")
    results = torch.library.opcheck(
        operator, (x,), {"parameters": "kernel_size=2"}, test_utils=checks
    )
    assert set(results.values()) == {"SUCCESS"}
