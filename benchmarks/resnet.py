#!/usr/bin/env python3
"""Times ResNet-50 in f16 as one CUDA graph, beside the best of PyTorch eager and torch.compile.

Both have batch norm folded, and the better of two layouts. The weights are random.
"""

import argparse
import functools
import itertools
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import tilewright
import timing
import torch
from resnet_model import Network, State, TilewrightNetwork, folded, random_state
from torch_reference import mismatch

LAYOUTS = {"channels_last": torch.channels_last, "contiguous": torch.contiguous_format}
RUNNERS = ("tilewright", "eager", "compiled")
# Rounding to f16 after each of 54 layers adds up to more than one operator's tolerance.
TOLERANCE = 2e-2


class LineRecorder(TilewrightNetwork):
    """Runs nothing: its tensors have only shapes and strides."""

    def __init__(self, state: State, lines: dict[str, None]) -> None:
        super().__init__(state)
        self.lines = lines

    def run(self, call: str, *tensors: Any) -> torch.Tensor:
        line = tilewright.op(call).problem(*tensors)
        self.lines[str(line)] = None
        _, shape, strides = line.outputs["output"]
        return torch.empty_strided(shape, strides, dtype=torch.float16)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--batch", type=int, nargs="+", default=[1, 64])
    add("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    add("--runners", nargs="+", choices=RUNNERS, default=RUNNERS)
    add("--jobs", type=int, default=1, help="processes that warm torch.compile's cache first")
    add("--workload", action="store_true", help="only print the problems, for `tilewright tune`")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the script out")
    return parser.parse_args()


@functools.cache
def state_on(device: str) -> State:
    torch.manual_seed(0)
    return {name: tensor.to(device) for name, tensor in random_state().items()}


def images(batch: int, layout: str, device: str) -> torch.Tensor:
    torch.manual_seed(batch)
    x = torch.randn(batch, 3, 224, 224, device=device, dtype=torch.float16)
    return x.contiguous(memory_format=LAYOUTS[layout])


def network(runner: str, layout: str, device: str) -> Any:
    state = folded(state_on(device), LAYOUTS[layout])
    if runner == "tilewright":
        return TilewrightNetwork(state)
    if runner == "eager":
        return Network(state)
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "eager"
    return torch.compile(Network(state).__call__, dynamic=False, fullgraph=True, backend=backend)


def compile_once(batch: int, layout: str, device: str) -> None:
    torch.backends.cudnn.benchmark = True
    network("compiled", layout, device)(images(batch, layout, device))


def measure(runner: str, batch: int, layout: str, device: str) -> float:
    x = images(batch, layout, device)
    torch.backends.cudnn.benchmark = True
    model = network(runner, layout, device)
    graph = timing.record([lambda: model(x)], device)
    graph.results[0].fill_(torch.nan)
    microseconds = graph.microseconds()
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        exact = Network(state_on(device))(x.float())
    if difference := mismatch(graph.results[0], exact, TOLERANCE):
        sys.exit(f"{runner} is wrong at batch {batch}, {layout}: {difference}")
    return microseconds


def print_workload(cases: list[tuple[int, str]]) -> None:
    lines: dict[str, None] = {}
    for batch, layout in cases:
        LineRecorder(folded(state_on("cpu"), LAYOUTS[layout]), lines)(images(batch, layout, "cpu"))
    print("\n".join(lines))


def main() -> None:
    arguments = parse_arguments()
    cases = list(itertools.product(arguments.batch, arguments.layouts))
    if arguments.workload:
        return print_workload(cases)
    if arguments.jobs > 1 and "compiled" in arguments.runners:
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            for case in cases:
                pool.submit(compile_once, *case, arguments.device)
    if arguments.device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")

    times = {}
    print("| runner | batch | layout | µs |\n| --- | --- | --- | --- |")
    for runner, (batch, layout) in itertools.product(arguments.runners, cases):
        times[runner, batch, layout] = time = measure(runner, batch, layout, arguments.device)
        print(f"| {runner} | {batch} | {layout} | {time:.1f} |", flush=True)
    for batch in arguments.batch:
        of_batch = [
            (key[0] == "tilewright", time) for key, time in times.items() if key[1] == batch
        ]
        ours = [time for is_ours, time in of_batch if is_ours]
        peers = [time for is_ours, time in of_batch if not is_ours]
        if ours and peers:
            print(f"\nBatch {batch}: {min(peers) / min(ours):.2f}x the best of PyTorch's above.")


if __name__ == "__main__":
    main()
