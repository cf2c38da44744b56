"""Tensors of more than 2^32 elements, marked at both ends and on both sides of 2^31 and 2^32."""

import math

import pytest
import tilewright
import torch

COUNT = 2**32 + 2**20
MARKS = [3, 2**31 - 1, 2**31 + 6, 2**32 - 1, 2**32 + 9, COUNT - 1]
WIDTH = 1024


@pytest.fixture(scope="module")
def marked():
    if not torch.cuda.is_available() or torch.cuda.mem_get_info()[0] < 8 * COUNT:
        pytest.skip("it needs a CUDA device with 32 GiB free")
    x = torch.zeros(COUNT, dtype=torch.float16, device="cuda")
    for value, place in enumerate(MARKS, 1):
        x[place] = value
    yield x
    del x
    torch.cuda.empty_cache()


def test_sum_and_argmax(marked):
    assert tilewright.Sum()(marked) == 21
    assert tilewright.Argmax()(marked) == COUNT - 1


def test_softmax(marked):
    result = tilewright.Softmax(1)(marked.view(-1, WIDTH)).view(-1)
    expected = [math.exp(value) / (math.exp(value) + WIDTH - 1) for value in range(1, 7)]
    assert [result[place].item() for place in MARKS] == pytest.approx(expected, rel=2e-3)
    assert (result[2**32 + WIDTH : -WIDTH] == 1 / WIDTH).all()


def test_scan(marked):
    result = tilewright.Cumsum(0)(marked)
    assert [result[place - 1].item() for place in MARKS] == [0, 1, 3, 6, 10, 15]
    assert [result[place].item() for place in MARKS] == [1, 3, 6, 10, 15, 21]


def test_pooling(marked):
    result = tilewright.MaxPool1d(4)(marked.view(1, 1, -1)).view(-1)
    assert [result[place // 4].item() for place in MARKS] == [1, 2, 3, 4, 5, 6]
    assert result.count_nonzero() == len(MARKS)
