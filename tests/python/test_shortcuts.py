"""Calls that repeat an earlier one, and so run natively, and calls that only look like it."""

import copy
import pickle
import weakref

import pytest
import tilewright
import torch
from tilewright.torch import _call, accelerate
from torch import nn
from torch.nn import functional as F  # noqa: N812


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("default_device", [None, "cpu"])
def test_a_repeated_call_takes_the_shortcut_and_has_outputs_of_its_own(
    default_device, device, monkeypatch
):
    pool = tilewright.op("max_pool2d_with_indices kernel_size=2")
    module = accelerate(nn.MaxPool2d(2, return_indices=True))
    x, y = torch.randn(2, 3, 4, 4, device=device).mT.unsqueeze(1)
    first = pool(x), module(x)
    monkeypatch.setattr(_call, "_run", None)
    torch.set_default_device(default_device)
    try:
        second = pool(y), module(y)
    finally:
        torch.set_default_device(None)
    for results, input in ((first, x), (second, y)):
        torch.testing.assert_close(results, (F.max_pool2d(input, 2, return_indices=True),) * 2)


def test_tensors_that_differ_in_anything_but_their_address_do_not_share_a_shortcut(device):
    scan, x = tilewright.op("cumsum dim=1"), torch.randn(2, 3, 3, device=device)
    for each in (x[0], x[1], x[0].T, x[0, :2], x, x[0].half(), x[0].cpu(), torch._neg_view(x[0])):
        torch.testing.assert_close(scan(each), each.cumsum(1), rtol=1e-2, atol=1e-2)

    leaf = x[0].clone().requires_grad_()
    with torch.no_grad():
        scan(leaf)
    assert scan(leaf).requires_grad


@torch.no_grad()
def test_a_shortcut_may_copy_the_input_or_leave_the_call_to_pytorch(device):
    model = nn.Sequential(nn.Conv2d(2, 2, 2), nn.Conv2d(2, 2, 3, 1, 1, padding_mode="reflect"))
    model.to(device, memory_format=torch.channels_last)
    fast = accelerate(copy.deepcopy(model))
    for x in torch.randn(2, 1, 2, 4, 4, device=device):
        torch.testing.assert_close(fast(x), model(x), rtol=1e-2, atol=1e-2, check_stride=True)


def test_shortcuts_keep_no_tensor_and_go_with_their_operator():
    scan, x = tilewright.op("cumsum dim=0"), torch.ones(2)
    scan(x)
    assert pickle.loads(pickle.dumps(scan))(x).tolist() == [1, 2]
    watched = [weakref.ref(each) for each in (x, scan(x), scan._native)]
    del scan, x
    assert [each() for each in watched] == [None] * 3
