"""What first calls and new sizes cost. docs/performance.md has the method and the results.

python benchmarks/first_calls.py wav2vec2 hifigan convolutions search resnet50 sizes
"""

import argparse
import functools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import tilewright
import tilewright.torch
import timing
import torch
from network_models import NETWORKS
from problem import Problem
from torch import nn

Options = argparse.Namespace
Item = TypeVar("Item")

# It needs no PyTorch. Its tuning mode and cache come from the environment.
_FIRST_RESULT = """
import sys, time, numpy, tilewright
tilewright.op("softmax dim=0")(numpy.zeros(0, "f4"))
image = numpy.zeros((1, 224, 224, 3), "f2").transpose(0, 3, 1, 2)
start = time.perf_counter()
network = tilewright.load(sys.argv[1])
loaded = time.perf_counter()
network(image)
print(f"{time.perf_counter() - start:.2f} s, {loaded - start:.2f} of it to read the file")
"""


def seconds_of(call: Callable[[], Any], options: Options) -> float:
    start = time.perf_counter()
    call()
    if options.device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def spread(items: list[Item], count: int | None) -> list[Item]:
    """The middles of that many equal parts, or all."""
    if count is None or count >= len(items):
        return items
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def from_end_to_end(items: list[Item], count: int | None) -> list[Item]:
    """That many at equal distances, the first and the last among them; or all."""
    if count is None or count >= len(items):
        return items
    return [items[place * (len(items) - 1) // max(count - 1, 1)] for place in range(count)]


def print_ratios(title: str, ratios: list[float]) -> None:
    if ratios:
        print(f"  {title}: {statistics.geometric_mean(ratios):.3f}x, at worst {max(ratios):.3f}x")


def new_cache(options: Options) -> str:
    return str(Path(tempfile.mkdtemp(dir=options.folder), "cache.sqlite"))


def new_runtime(options: Options, **settings: Any) -> tilewright.Runtime:
    return tilewright.Runtime(tuning="first-call", cache_path=new_cache(options), **settings)


def recorded(
    problem: Problem, inputs: list[list[Any]], runtime: tilewright.Runtime
) -> timing.Graph | timing.HostLoop:
    operator = tilewright.op(problem.line.call, runtime=runtime)
    return timing.record([functools.partial(operator, *each) for each in inputs], problem.device)


def wav2vec2_front_end() -> nn.Module:
    layers: list[nn.Module] = []
    for number, (width, stride) in enumerate([(10, 5), *[(3, 2)] * 4, *[(2, 2)] * 2]):
        layers.append(nn.Conv1d(512 if number else 1, 512, width, stride, bias=False))
        layers += [nn.GELU()] if number else [nn.GroupNorm(512, 512), nn.GELU()]
    return nn.Sequential(*layers)


def lengths(model: nn.Module, shape: tuple[int, ...], axis: int, options: Options) -> None:
    """Tunes one length, and then calls others from half to twice that."""

    def input_of(length: int) -> torch.Tensor:
        extents = (*shape[:axis], length, *shape[axis + 1 :])
        return torch.randn(extents, dtype=torch.float16, device=options.device)

    def network_on(runtime: tilewright.Runtime) -> tilewright.Network:
        return tilewright.load(path, runtime=runtime)

    def microseconds(network: tilewright.Network, x: torch.Tensor) -> float:
        return timing.record([functools.partial(network, x)], options.device).microseconds()

    model, tuned = model.to(options.device).half().eval(), input_of(shape[axis])
    path = Path(options.folder, "network.safetensors")
    tilewright.torch.save(model, (tuned,), path, free=[axis])
    runtime = new_runtime(options)
    network = network_on(runtime)
    model(tuned)
    print(f"  tuning length {shape[axis]}: {seconds_of(lambda: network(tuned), options):.1f} s")

    ends = [shape[axis] // 2, shape[axis] * 2]
    others = ends + random.Random(0).sample(range(ends[0] + 1, ends[1]), options.lengths - 2)
    before = runtime.statistics()
    ours, theirs = [], []
    for x in map(input_of, others):
        theirs.append(seconds_of(functools.partial(model, x), options) * 1e3)
        ours.append(seconds_of(functools.partial(network, x), options) * 1e3)
    work = {name: count - before[name] for name, count in runtime.statistics().items()}
    print(f"  {len(others)} lengths: {work['compiles']} compiles, {work['problems_tuned']} tuned")
    for name, times in (("Tilewright", ours), ("PyTorch", theirs)):
        print(f"  first calls, {name}: median {statistics.median(times):.1f} ms, ", end="")
        print(f"worst {max(times):.1f} ms")
    print(f"  slower than PyTorch's: {sum(a > b for a, b in zip(ours, theirs, strict=True))}")

    ratios = []
    for x in map(input_of, from_end_to_end(sorted(others), options.compared)):
        own = network_on(new_runtime(options, neighbour_ratio=1))  # it needs no generic forms
        own(x)
        generic, specialized = microseconds(network, x), microseconds(own, x)
        print(f"  length {x.shape[axis]}: {generic:.0f} us, tuned {specialized:.0f} us")
        ratios.append(generic / specialized)
    print_ratios(f"{len(ratios)} lengths over their own tuned time", ratios)


def convolution_rows(options: Options) -> Iterator[tuple[str, Problem]]:
    lines = Path(__file__).with_name("conv_latency.txt").read_text().splitlines()
    for line in spread([each for each in lines if not each.startswith("#")], options.rows):
        yield line.partition("#")[2].strip(), Problem(line, options.device)


def convolutions(options: Options) -> None:
    """Each row's first call, on an empty cache."""
    times = []
    for label, problem in convolution_rows(options):
        operator = tilewright.op(problem.line.call, runtime=new_runtime(options))
        times.append(seconds_of(functools.partial(operator, *problem.random_inputs()), options))
        print(f"  {label}: {times[-1]:.2f} s")
    print(f"  {len(times)} rows: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


def search(options: Options) -> None:
    """The winner of each row's first call against that of an exhaustive search."""
    ratios = []
    for label, problem in convolution_rows(options):
        inputs = [problem.random_inputs() for _ in range(timing.call_count(problem.size()))]
        cache = new_cache(options)
        first = tilewright.Runtime(tuning="first-call", cache_path=cache, neighbour_ratio=1)
        budgeted = recorded(problem, inputs, first)
        # The same runtime has some candidates compiled, and a new one loads the new winner.
        (report,) = tilewright.tune(problem.line, runtime=first, exhaustive=True)
        best = recorded(problem, inputs, tilewright.Runtime(tuning="cache-only", cache_path=cache))
        times = budgeted.microseconds(), best.microseconds()
        print(f"  {label}: {times[0]:.2f} us, of {len(report.candidates)} {times[1]:.2f} us")
        ratios.append(times[0] / times[1])
    print_ratios(f"{len(ratios)} rows over an exhaustive search", ratios)


def resnet50(options: Options) -> None:
    """From reading the file to the first result, each in a new process whose device is open."""
    model: Any = NETWORKS["resnet50"].build().eval().half()
    model.to(memory_format=torch.channels_last)
    image = torch.zeros(1, 3, 224, 224).half().contiguous(memory_format=torch.channels_last)
    path = Path(options.folder, "resnet50.safetensors")
    tilewright.torch.save(model, (image,), path)
    for title, mode in [
        ("empty cache", "first-call"),
        ("from the cache", "first-call"),
        ("empty cache, background", "background"),
    ]:
        cache = f"{options.folder}/resnet50-{mode}.sqlite"
        settings = {**os.environ, "TILEWRIGHT_TUNING": mode, "TILEWRIGHT_CACHE": cache}
        result = subprocess.check_output([sys.executable, "-c", _FIRST_RESULT, path], env=settings)
        print(f"  {title}: {result.decode().strip()}")


def sizes(options: Options) -> None:
    """Ever new lengths through one small network."""
    layers = [nn.Conv1d(16, 32, 3, padding=1), nn.ReLU(), nn.ConvTranspose1d(32, 16, 4, 2, 1)]
    model = nn.Sequential(*layers).to(options.device).half().eval()
    samples = torch.randn(16 * (2000 + options.sizes), device=options.device).half()
    cache = Path(options.folder, "sizes.sqlite")
    runtime = tilewright.Runtime(tuning="first-call", cache_path=str(cache))
    example = samples[:32000].view(1, 16, -1)
    network = tilewright.torch.to_network(model, (example,), free=[2], runtime=runtime)
    order = random.Random(0).sample(range(2000, 2000 + options.sizes), options.sizes)
    for count, length in enumerate(order, 1):
        network(samples[: 16 * length].view(1, 16, length))
        if count % (options.sizes // 5) != 0:
            continue
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        stored = sum(file.stat().st_size for file in cache.parent.glob(f"{cache.name}*"))
        tuned = runtime.statistics()["problems_tuned"]
        print(f"  {count}: {resident >> 20} MiB resident, {stored >> 10} KiB cached, {tuned} tuned")


PARTS: dict[str, Callable[[Options], None]] = {
    "wav2vec2": lambda options: lengths(wav2vec2_front_end(), (1, 1, 80_000), 2, options),
    "hifigan": lambda options: lengths(NETWORKS["hifigan"].build(), (1, 400, 80), 1, options),
    "convolutions": convolutions,
    "search": search,
    "resnet50": resnet50,
    "sizes": sizes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="PyTorch's")
    parser.add_argument("--lengths", type=int, default=50)
    parser.add_argument(
        "--compared", type=int, help="how many of them are also tuned; default: all"
    )
    parser.add_argument("--rows", type=int, help="how many of the convolutions; default: all")
    parser.add_argument("--sizes", type=int, default=10_000)
    options = parser.parse_args()
    if options.device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())
    with tempfile.TemporaryDirectory() as options.folder, torch.no_grad():
        for part in options.parts:
            print(part)
            PARTS[part](options)


if __name__ == "__main__":
    main()
