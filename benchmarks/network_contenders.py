"""The ways to run one row of the network suite, and what is measured of each."""

import copy
import functools
import gc
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import tilewright
import tilewright.torch
import timing
import torch
from network_models import NETWORKS
from tilewright import _native
from tilewright.torch import _library
from torch import nn

_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}
_LOOPS, _LOOP_SECONDS = 5, 0.04

Call = Callable[[], Any]


@dataclass(frozen=True)
class Row:
    network: str
    batch: int
    trains: bool


class Case:
    """A row's model and input, and the f32 results that every contender is held against."""

    def __init__(self, row: Row, device: str, extent: int | None, folder: Path) -> None:
        torch.manual_seed(0)
        self.trains, self.device = row.trains, device
        self.path = folder / f"{row.network}_{row.batch}"
        shape = list(NETWORKS[row.network].input_shape)
        for axis in [0] if len(shape) == 2 else range(1, len(shape)):
            shape[axis] = min(shape[axis], extent or shape[axis])
        self._model = NETWORKS[row.network].build().to(device).eval()
        self.x = torch.randn(row.batch, *shape, device=device)
        self._start_training() if row.trains else self._gather_statistics()
        if layout := _LAYOUTS.get(self.x.dim()):
            self._model.to(memory_format=layout)  # type: ignore[call-overload]
            self.x = self.x.contiguous(memory_format=layout)
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
            self._exact = self.call_of(self._model, autocasts=False)()
        if not row.trains:
            self._model, self.x = self._model.half(), self.x.half()
        self.allowed = [2 * error + 0.001 for error in self.errors(self.call_of(self._model)())]

    def _gather_statistics(self) -> None:
        """Without real ones in the batch norms, activations vanish."""
        kind = nn.modules.batchnorm._BatchNorm
        if norms := [each for each in self._model.modules() if isinstance(each, kind)]:
            for norm in norms:
                norm.train().momentum = 1.0
            with torch.no_grad():
                self._model(torch.randn(8, *self.x.shape[1:], device=self.device))
        self._model.eval()

    def _start_training(self) -> None:
        """Random layers stay off, or no two contenders' gradients could be compared."""
        for module in self._model.train().modules():
            if type(module).__name__ in ("Dropout", "StochasticDepth"):
                module.eval()

    def model(self) -> nn.Module:
        return copy.deepcopy(self._model)

    def call_of(self, model: Any, autocasts: bool = True) -> Call:
        if not self.trains:
            return functools.partial(model, self.x)
        weights = list(model.parameters())

        @torch.enable_grad()
        def step() -> Any:
            with torch.autocast(self.device, torch.bfloat16, autocasts, cache_enabled=False):
                y = model(self.x)
            return y.detach(), torch.autograd.grad(y.float().square().mean(), weights)

        return step

    def errors(self, results: Any) -> list[float]:
        """Relative, in the 2-norm: of the output and, in training, of all gradients together."""
        pairs = zip(results, self._exact, strict=True) if self.trains else [(results, self._exact)]
        joined = [[self._joined(each) for each in pair] for pair in pairs]
        return [float((ours - exact).norm() / exact.norm()) for ours, exact in joined]

    def _joined(self, tensors: Any) -> torch.Tensor:
        parts = tensors if isinstance(tensors, tuple) else [tensors]
        return torch.cat([each.to(self.device, torch.float32).flatten() for each in parts])


def _compiled(case: Case, **options: Any) -> Call:
    """Its first call compiles. Dynamo, too, has to see that the weights are frozen."""
    call = case.call_of(torch.compile(case.model(), dynamic=False, **options))
    with torch._inductor.config.patch(freezing=not case.trains):
        call()
    return call


def _backend(case: Case) -> Call:
    options: Any = {"strict": not case.trains}
    model = torch.compile(case.model(), backend="tilewright", dynamic=False, options=options)
    return case.call_of(model)


def _accelerated(case: Case) -> Call:
    return case.call_of(tilewright.torch.accelerate(case.model()))


def _accelerated_untuned(case: Case) -> Call:
    """`accelerate` tunes one layer after another. Later calls keep the first one's operators."""
    call = _accelerated(case)
    operator = functools.partial(_native.Operator, runtime=tilewright.Runtime(tuning="off"))
    with mock.patch.object(_library, "shared_operator", functools.cache(operator)):
        call()
    return call


def _provider(case: Case) -> Call:
    import onnx_provider  # it needs onnx and onnxruntime

    case.path.mkdir(exist_ok=True)
    return functools.partial(onnx_provider.contender(case.model(), case.x, case.path), case.x)


def _through_vulkan(case: Case) -> Call:
    path = case.path.with_suffix(".safetensors")
    tilewright.torch.save(case.model(), (case.x,), path)
    return functools.partial(tilewright.load(path, target="vulkan"), case.x.cpu())


def _in_graph(case: Case, call: Call) -> float:
    return timing.record([call], case.device).microseconds()


def _in_loop(case: Case, call: Call) -> float:
    def seconds_per_call(count: int) -> float:
        _synchronize(case.device)
        start = time.perf_counter()
        for _ in range(count):
            call()
        _synchronize(case.device)
        return (time.perf_counter() - start) / count

    count = max(round(_LOOP_SECONDS / seconds_per_call(3)), 3)
    return 1e6 * statistics.median(seconds_per_call(count) for _ in range(_LOOPS))


def _by_command(case: Case, call: Call) -> float:
    """Python has no tensors on a Vulkan device."""
    path = case.path.with_suffix(".safetensors")
    command = ["tilewright", "bench", "--whole", str(path), "--device", "vulkan", "--json"]
    return float(json.loads(subprocess.check_output(command))["networks"][0]["us"])


def _synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


@dataclass(frozen=True)
class Way:
    make: Callable[[Case], Call]
    timers: Mapping[str, Callable[[Case, Call], float]]
    is_ours: bool = False
    trains: bool = False


_GRAPH, _LOOP = {"graph": _in_graph}, {"loop": _in_loop}
WAYS = {
    "backend": Way(_backend, _GRAPH | _LOOP, is_ours=True, trains=True),
    "eager": Way(lambda case: case.call_of(case.model()), _GRAPH | _LOOP, trains=True),
    "compile": Way(_compiled, _GRAPH, trains=True),
    "reduce-overhead": Way(functools.partial(_compiled, mode="reduce-overhead"), _LOOP),
    "accelerate": Way(_accelerated, _LOOP, is_ours=True),
    "provider": Way(_provider, _GRAPH, is_ours=True),
    "vulkan": Way(_through_vulkan, {"graph": _by_command}, is_ours=True),
}
UNTUNED = {"accelerate": Way(_accelerated_untuned, _LOOP, is_ours=True)}


class Contender:
    """Making one compiles and tunes it."""

    def __init__(self, way: Way, case: Case) -> None:
        self._way, self._case = way, case
        before = self._allocated()
        self._call = way.make(case)
        for _ in range(3):  # reduce-overhead records its graph on the third
            self._call()
        self._held_bytes = self._allocated() - before

    def _allocated(self) -> int:
        gc.collect()
        return torch.cuda.memory_allocated() if self._case.device == "cuda" else 0

    def measure(self) -> dict[str, Any]:
        case, found = self._case, dict[str, Any]()
        if case.device == "cuda":
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            self._call()
            found["bytes"] = self._held_bytes + torch.cuda.max_memory_allocated() - before
        found["errors"] = case.errors(self._call())
        if not all(a <= b for a, b in zip(found["errors"], case.allowed, strict=True)):
            found["failure"] = f"its errors are {found['errors']}, and {case.allowed} are allowed"
        for name, timer in self._way.timers.items():
            if name == "graph" or not case.trains:
                found[name] = timer(case, self._call)
        return found


def bytes_outside_pytorch() -> int:
    """In use on the device, by any process, but not by this one's PyTorch."""
    gc.collect()
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved()
