import os

import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def untuned_with_a_cache_of_its_own(tmp_path_factory):
    os.environ["TILEWRIGHT_CACHE"] = str(tmp_path_factory.mktemp("cache") / "cache.sqlite")
    os.environ["TILEWRIGHT_TUNING"] = "off"
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def default_cudnn_flags():
    """The benchmarks' code sets them."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=True):
        yield


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    return request.param
