"""Networks from Python: saving a PyTorch model, loading it, and calling it."""

import subprocess
import sys

import numpy
import pytest
import tilewright
import tilewright.torch
import torch
from tilewright.torch import to_network
from torch import nn
from torch.nn import functional as F  # noqa: N812

TEXT = """
input %x f32[2,3] free=0
constant %offset
%sum = elementwise expression=add(a,b) a=%x b=%offset
%total = sum input=%sum dim=1
output sum %sum
output total %total
"""


@pytest.fixture(autouse=True)
def exact_inference():
    torch.manual_seed(0)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture(scope="module")
def network():
    return tilewright.Network(TEXT, {"offset": numpy.float32([1, 2, 3])})


class Function(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def assert_close(result, expected):
    torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-4)


def test_a_network_takes_any_librarys_tensors(network, device):
    assert (network.input_names, network.output_names) == (["x"], ["sum", "total"])
    assert network(numpy.zeros((1, 3), numpy.float32))[1].tolist() == [6]
    x, out = torch.ones(2, 3, device=device), [torch.empty(n, device=device) for n in ((2, 3), 2)]
    assert network(x)[1].tolist() == network(x, out=out)[1].tolist() == [9, 9]
    assert out[0]._version > 0
    with pytest.raises(tilewright.InvalidArgument, match="x: .*float64"):
        network(x.double())


def test_a_network_drops_no_gradient_and_fools_no_tracer(network):
    with torch.enable_grad():
        total = network(torch.ones(2, 3, requires_grad=True))[1].sum()
    with pytest.raises(NotImplementedError, match="no gradient"):
        total.backward()
    with pytest.raises(tilewright.InvalidArgument, match="transform"):
        torch.vmap(lambda x: network(x))(torch.ones(1, 2, 3))
    compiled = torch.compile(lambda x: network(x + 1)[1], backend="eager")
    assert compiled(torch.zeros(2, 3)).tolist() == [9, 9]


def test_a_saved_model_runs_without_pytorch_at_other_sizes(tmp_path):
    layers = [nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True)]
    layers += [
        nn.ConvTranspose2d(4, 2, 2, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(2, 3),
    ]
    model, x = nn.Sequential(*layers).eval(), torch.randn(3, 2, 5, 4)
    model[1].running_var.uniform_(0.5, 2)
    tilewright.torch.save(model, (torch.ones(1, 2, 4, 4),), tmp_path / "net", free=[0, 2])
    numpy.save(tmp_path / "x", x.numpy())
    code = (
        "import numpy, sys, tilewright; y = tilewright.load('net')(numpy.load('x.npy'));"
        "numpy.save('y', y); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_close(torch.from_numpy(numpy.load(tmp_path / "y.npy")), model(x))


def views(x):
    a, b = x.chunk(2, 1)
    x = torch.cat([b, a.roll(1, -1)], 1)
    x[:, 1:3] = x[:, :1].clone()
    return F.pixel_shuffle(x, 2)[:, -1, ::2].mT.unsqueeze(0).repeat(2, 1, 1, 1), x.squeeze()


def pointwise(x):
    y = F.hardswish(x) + F.gelu(x, approximate="tanh") * F.selu(x) - F.softplus(x, 2) / 3
    y = torch.where(x > 0, y, 0.5).clamp(max=2).add(F.leaky_relu(x, 0.2), alpha=2)
    y = 1 - y.masked_fill(~(x < 1), 2) ** 2 + torch.arange(4).double().cos().float()
    return y + torch.ones_like(x), (x > 0).float()


def pools(x):
    pooled = F.max_pool2d(x, 2) + F.avg_pool2d(x, 3, 2, 1) + x.mean((2, 3), keepdim=True)
    return pooled.softmax(1), *x.max(1), x.var(1, unbiased=False)


def resizing(x):
    x = F.pad(F.interpolate(x, scale_factor=1.5), (1, 0, 0, 2), "reflect")
    return F.pad(F.interpolate(x, (3, 5), mode="bilinear", align_corners=True), (1, 1), value=2)


def attention(x, project):
    query, key, value = project(x).chunk(3, -1)
    seen = torch.tensor([[True, False, True, True]] * 3 + [[False] * 4])
    causal = F.scaled_dot_product_attention(query, key, value, is_causal=True)
    return causal + F.scaled_dot_product_attention(query, key, value, seen)


def norms():
    layers = [nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LayerNorm(4), nn.RMSNorm(4)]
    for parameter in nn.Sequential(*layers).parameters():
        parameter.normal_()
    return Function(lambda x, *parts: tuple(each(x) for each in parts), *layers)


def convolutions():
    normalized = nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 4, 2, padding="same"))
    return nn.Sequential(
        normalized, nn.PReLU(4), tilewright.torch.accelerate(nn.ConvTranspose2d(4, 2, 2, 2))
    )


MODELS = {
    "views": lambda: Function(views),
    "pointwise": lambda: Function(pointwise),
    "pools": lambda: Function(pools),
    "resizing": lambda: Function(resizing),
    "attention": lambda: Function(attention, nn.Linear(4, 12)),
    "norms": norms,
    "convolutions": convolutions,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_the_importer_keeps_pytorchs_meaning(name):
    model, x = MODELS[name]().eval(), torch.randn(3, 4, 4, 4)
    assert_close(to_network(model, (x[:2],), free=[0])(x), model(x))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Sequential(nn.Identity(), Function(lambda x: x.sort()[0])), "sort in 1: aten.sort"),
        (nn.BatchNorm1d(2), "eval"),
        (nn.Dropout(), "no operator serves"),
        (Function(lambda x: x + 1 if x.shape[0] % 2 else x), "decides on a free extent"),
    ],
)
def test_what_cannot_be_saved_is_named(model, message, tmp_path):
    with pytest.raises(tilewright.InvalidArgument, match=message):
        tilewright.torch.save(model, (torch.ones(3, 2),), tmp_path / "net", free=[0])
    assert not list(tmp_path.iterdir())
