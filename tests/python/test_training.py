"""Training through the backend and through `accelerate`."""

import copy
import os
import re
import subprocess
import sys
from collections import Counter

import pytest
import tilewright
import torch
from tilewright._spelling import spell_call, spell_tensor
from tilewright.torch import _call, accelerate, report
from tilewright.torch._backend import _training
from tilewright.torch._backend._training import _sums
from torch import nn
from torch.nn import functional as F  # noqa: N812

WAYS = {
    "accelerate": accelerate,
    "backend": lambda model: torch.compile(model, backend="tilewright", fullgraph=True),
}


@pytest.fixture(autouse=True)
def exact():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def classifier():
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.Tanh()),
        *(nn.AvgPool2d(2), nn.Conv2d(4, 4, 2), nn.Flatten()),
    )


def train(model, steps, device, seed=0):
    """To tell which quarter of an image is brightest. Returns the losses."""
    generator, losses = torch.Generator().manual_seed(seed), []
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.5)
    for _ in range(steps):
        x = torch.randn(16, 1, 4, 4, generator=generator).to(device)
        loss = F.cross_entropy(model(x), F.avg_pool2d(x, 2).flatten(1).argmax(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


@pytest.mark.parametrize("way", WAYS)
def test_200_steps_follow_pytorchs_loss_and_give_the_same_weights_twice(way, device):
    model = classifier().to(device)
    first, second = copy.deepcopy(model), copy.deepcopy(model)
    expected = train(model, 200, device)
    assert expected[-20:].mean() < expected[:20].mean() / 2
    for each in (first, second):
        torch.testing.assert_close(train(WAYS[way](each), 200, device), expected, rtol=0, atol=1e-3)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.ConvTranspose1d(8, 8, 3, stride=2, output_padding=1, groups=2)
        self.first, self.second = nn.Conv1d(8, 8, 1), nn.Conv1d(8, 8, 1)
        self.head = nn.Conv1d(8, 3, 2, dilation=2)

    def forward(self, x):
        y = self.up(x).relu()
        z = (y + self.second(self.first(y))).sin()
        return self.head(z), z[:, 1:], z.as_strided((2, 3), (5, 2))


def gradients(model, x):
    with torch.autocast(x.device.type, torch.bfloat16):
        outputs = model(x)
    loss = sum(each.float().square().sum() for each in outputs)
    return outputs, torch.autograd.grad(loss, [x, *model.parameters()])


@pytest.mark.parametrize("way", WAYS)
def test_outputs_and_gradients_under_autocast_are_pytorchs(way, device):
    model = Decoder().to(device)
    x = torch.randn(2, 8, 5, device=device, requires_grad=True)
    fast = WAYS[way](copy.deepcopy(model))
    ours, theirs = gradients(fast, x), gradients(model, x)
    for result, expected in zip(sum(ours, ()), sum(theirs, ()), strict=True):
        assert result.dtype == expected.dtype
        assert (result - expected).norm() < 0.02 * expected.norm()
    assert [each.stride() for each in ours[0]] == [each.stride() for each in theirs[0]]
    with torch.autocast(device, torch.bfloat16):
        found = report(fast, x)
    assert [each.layer for each in found.served][:4] == ["up", "first", "second", "head"]
    if way == "backend":
        lines = [line for line, _ in found.problems]
        kinds = ["conv1d", "conv1d_backward_input", "conv1d_backward_weight"]
        assert sorted(line.split()[0] for line in lines) == sorted(4 * kinds)
        assert any("residual" in line and "epilogue=where" in line for line in lines)


def normed():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 1), nn.BatchNorm2d(8), nn.SiLU(), nn.MaxPool2d(3, 2, 1)),
        *(
            nn.Conv2d(8, 8, 1),
            nn.InstanceNorm2d(8, affine=True),
            nn.LeakyReLU(),
            nn.Conv2d(8, 8, 1),
        ),
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_norms_and_pooling_have_pytorchs_gradients_and_buffers(dynamic, device, monkeypatch):
    monkeypatch.setattr(_sums, "_FEWEST_ELEMENTS", 0)
    model = normed().to(device)
    model[0].bias.data += 300  # plain sums of squares would leave no digit of the variance
    exact = copy.deepcopy(model).double()
    options = {"fx_graph_cache": False}
    fast = torch.compile(model, backend="tilewright", dynamic=dynamic, options=options)
    for shape in [(2, 3, 9, 10), (4, 3, 7, 6)][: 1 + dynamic]:
        x, results = torch.randn(shape, device=device), []
        for each, given in ((fast, x), (exact, x.double())):
            y = each(given)
            gradients = torch.autograd.grad(y.sin().mean(), [*each.parameters()])
            results.append([y, *gradients, *each.buffers()])
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3, check_dtype=False)
        assert results[0][0].stride() == results[1][0].stride()
    names = Counter(line.split()[0] for line, _ in report(fast, x).problems)
    assert (names["sum_of"], names["max_pool2d_backward"]) == (5, 1)
    gathered = re.findall(
        r"statistics=(\w+)", " ".join(line for line, _ in report(fast, x).problems)
    )
    assert gathered == ["batch", "instance"]


@pytest.mark.parametrize("first", [nn.Conv2d, nn.ConvTranspose2d])
def test_moments_that_a_model_returns_are_right_and_apart(first, device, monkeypatch):
    """One convolution yields one set of moments, and the other set comes from sums."""
    monkeypatch.setattr(_sums, "_FEWEST_ELEMENTS", 0)
    conv = first(4, 8, 2).to(device)
    conv.bias.data += 300

    def moments(x):
        y = conv(x)
        sets = [torch.var_mean(y, axes, correction=0, keepdim=True) for axes in ([0, 2, 3], [2, 3])]
        return [*sets[0], *sets[1]]

    x = torch.randn(2, 4, 6, 5, device=device)
    fast = torch.compile(moments, backend="tilewright", options={"fx_graph_cache": False})
    results = fast(x)
    torch.testing.assert_close(results, moments(x), rtol=1e-3, atol=1e-4)
    assert len({each.untyped_storage().data_ptr() for each in results}) == 4
    lines = [line for line, _ in report(fast, x).problems]
    assert sum("statistics=" in line for line in lines) == 1
    assert sum(line.startswith("sum_of") for line in lines) == 1


def test_convolutions_yield_their_norms_statistics_under_autocast(device, monkeypatch):
    monkeypatch.setattr(_sums, "_FEWEST_ELEMENTS", 0)
    layers = nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.Conv2d(16, 8, 1), nn.InstanceNorm2d(8)
    model = nn.Sequential(*layers).to(device)
    twin = copy.deepcopy(model)
    fast = torch.compile(twin, backend="tilewright", options={"fx_graph_cache": False})
    x = torch.randn(2, 8, 9, 10, device=device)
    with torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(fast(x), model(x), rtol=0.03, atol=0.05, check_dtype=False)
        torch.testing.assert_close(twin[1].running_var, model[1].running_var, rtol=1e-3, atol=0)
        lines = " ".join(line for line, _ in report(fast, x).problems)
    assert re.findall(r"statistics=(\w+)", lines) == ["batch", "instance"]
    assert "sum_of" not in lines


def test_a_step_runs_the_problems_that_were_tuned_beside_its_compilation(device, monkeypatch):
    monkeypatch.setattr(_sums, "_FEWEST_ELEMENTS", 0)
    preloaded, calls = [], []
    monkeypatch.setattr(_training, "preload", lambda *lines, target: preloaded.extend(lines))

    def run(operator, index, inputs, outputs):
        second = "moments" if "statistics" in operator.text else "output2"
        names = [*operator.description.inputs[: len(inputs)], "output", second]
        tensors = {
            name: spell_tensor(each.dtype, each.shape, each.stride())
            for name, each in zip(names, [*inputs, *outputs], strict=False)
            if each is not None
        }
        calls.append(str(tilewright.ProblemLine(spell_call(operator.text, tensors))))
        for each in outputs:
            each.zero_()

    monkeypatch.setattr(_call, "exported", list)
    monkeypatch.setattr(_call, "_run", run)
    fast = torch.compile(
        normed().to(device), backend="tilewright", options={"fx_graph_cache": False}
    )
    fast(torch.randn(2, 3, 9, 10, device=device)).sum().backward()
    assert sorted(calls) == sorted(preloaded)


def test_deterministic_mode_freezes_the_kernels(monkeypatch):
    settings, fast = [], accelerate(nn.Softmax(0))
    monkeypatch.setattr(tilewright.Runtime, "freeze_kernels", lambda _, on: settings.append(on))
    for deterministic in (True, True, False):
        torch.use_deterministic_algorithms(deterministic)
        fast(torch.ones(2))
    assert settings == [True, False]


def train_as_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    torch.manual_seed(0)
    model, states = classifier(), []
    for way in (lambda model: model, accelerate):
        own = copy.deepcopy(model)
        train(nn.parallel.DistributedDataParallel(way(own)), 5, "cpu", seed=rank)
        states.append(list(own.parameters()))
    own = copy.deepcopy(model)
    parallel = nn.parallel.DistributedDataParallel(own)
    train(torch.compile(parallel, backend="tilewright"), 5, "cpu", seed=rank)
    torch.save([*states, list(own.parameters())], f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


def test_two_processes_train_together_on_one_cache(tmp_path):
    settings = {"TILEWRIGHT_CACHE": str(tmp_path / "cache.sqlite"), "GLOO_SOCKET_IFNAME": "lo"}
    settings |= {"TILEWRIGHT_TUNING": "first-call"}
    processes = [
        subprocess.Popen([sys.executable, __file__, rank, tmp_path], env=os.environ | settings)
        for rank in "01"
    ]
    try:
        assert [each.wait(600) for each in processes] == [0, 0]
    finally:
        for each in processes:
            each.kill()
    (expected, *ours), (_, *others) = [torch.load(tmp_path / f"{rank}.pt") for rank in "01"]
    torch.testing.assert_close(ours, others, rtol=0, atol=0)
    torch.testing.assert_close(ours, [expected] * 2, rtol=1e-4, atol=1e-4)
    command = ["cache", "list", "--cache", settings["TILEWRIGHT_CACHE"]]
    assert b"conv2d_backward_weight" in subprocess.check_output(
        [sys.executable, "-m", "tilewright", *command]
    )


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    train_as_rank(int(sys.argv[1]), sys.argv[2])
