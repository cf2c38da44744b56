#!/usr/bin/env python3
"""Saves, loads, checks and times each network of the suite in f16, beside eager and torch.compile.

docs/python.md has the method. The exit status is 1 if a row fails.
"""

import argparse
import copy
import functools
import json
import multiprocessing
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import tilewright
import tilewright.torch
import timing
import torch
from network_models import NETWORKS
from torch import nn

LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}
PEERS = {"all": ("eager", "compile"), "eager": ("eager",), "none": ()}
HEADER = "| network | batch | µs | eager | `torch.compile` | speed-up | steps | error | allowed |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", help=f"default: {' '.join(NETWORKS)}")
    add("--batch", type=int, help="instead of each network's own batches")
    add("--extent", type=int, help="the most that an image's side or a sequence may have")
    add("--peers", choices=PEERS, default="all")
    add("--jobs", type=int, default=1, help="rows that compile side by side")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for checking only")
    add("--target", help="the device that serves tensors on the CPU, such as vulkan")
    add("--keep", type=Path, metavar="FOLDER", help="where to leave the saved networks")
    add("--json", type=Path, help="rewritten after every row")
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(NETWORKS):
        parser.error(f"there is no network called {', '.join(unknown)}")
    return arguments


def prepare(name: str, batch: int, arguments: argparse.Namespace) -> tuple[nn.Module, torch.Tensor]:
    """The f32 model and its input. Without real statistics in batch norms, activations vanish."""
    torch.manual_seed(0)
    shape = list(NETWORKS[name].input_shape)
    for axis in [0] if len(shape) == 2 else range(1, len(shape)):
        shape[axis] = min(shape[axis], arguments.extent or shape[axis])
    model = NETWORKS[name].build().to(arguments.device).eval()
    norms = [each for each in model.modules() if isinstance(each, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        model(torch.randn(8, *shape, device=arguments.device))
    return model.eval(), torch.randn(batch, *shape, device=arguments.device)


def relative_error(result: torch.Tensor, exact: torch.Tensor) -> float:
    return float((result.float() - exact).norm() / exact.norm())


def measure(row: dict[str, Any], arguments: argparse.Namespace, folder: Path, turn: Any) -> None:
    model, x = prepare(row["network"], row["batch"], arguments)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        exact = model(x)
    half, x = copy.deepcopy(model).half(), x.half()
    if layout := LAYOUTS.get(x.dim()):
        half, x = half.to(memory_format=layout), x.contiguous(memory_format=layout)  # type: ignore[call-overload]
    row["allowed"] = 2 * relative_error(half(x), exact) + 0.001

    path = folder / f"{row['network']}_{row['batch']}.safetensors"
    tilewright.torch.save(half, (x,), path)
    network = tilewright.load(path, target=arguments.target)
    row["steps"] = len(network.plan().steps)
    contenders: dict[str, Callable[[torch.Tensor], Any]] = {"tilewright": network}
    torch.backends.cudnn.benchmark = True
    for peer in PEERS[arguments.peers]:
        freezing: Any = {"freezing": True}
        contenders[peer] = (
            half if peer == "eager" else torch.compile(half, dynamic=False, options=freezing)
        )
        contenders[peer](x)
    with turn:  # the first call tunes, which times kernels too
        row["error"] = relative_error(network(x), exact)
        for name, function in contenders.items():
            row[name] = timing.record(
                [functools.partial(function, x)], arguments.device
            ).microseconds()
    if not row["error"] <= row["allowed"]:
        row["failure"] = "its result is wrong"


def run_row(name: str, batch: int, arguments: argparse.Namespace, turn: Any) -> dict[str, Any]:
    row: dict[str, Any] = {"network": name, "batch": batch}
    stream = torch.cuda.Stream() if arguments.device == "cuda" else None
    try:
        with torch.no_grad(), torch.cuda.stream(stream), tempfile.TemporaryDirectory() as folder:
            measure(row, arguments, arguments.keep or Path(folder), turn)
    except Exception:
        row["failure"] = traceback.format_exc(limit=-3)
    if peers := [row[each] for each in PEERS["all"] if each in row]:
        row["speed_up"] = min(peers) / row["tilewright"]
    return row


def table_line(row: dict[str, Any]) -> str:
    formats = {"network": "", "batch": "", "tilewright": ",.0f", "eager": ",.0f", "compile": ",.0f"}
    formats |= {"speed_up": ".2f", "steps": "", "error": ".4f", "allowed": ".4f"}
    cells = [format(row[key], style) if key in row else "" for key, style in formats.items()]
    return f"| {' | '.join(cells)} |" + (f" FAILED: {row['failure']}" if "failure" in row else "")


def main() -> int:
    arguments = parse_arguments()
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    context, rows = multiprocessing.get_context("spawn"), []
    print(HEADER, "|" + " --- |" * (HEADER.count("|") - 1), sep="\n")
    with context.Manager() as manager, ProcessPoolExecutor(arguments.jobs, context) as pool:
        turn = manager.Lock()
        pending = [
            pool.submit(run_row, name, batch, arguments, turn)
            for name in arguments.networks or NETWORKS
            for batch in (
                [arguments.batch] if arguments.batch else NETWORKS[name].inference_batches
            )
        ]
        for future in pending:
            rows.append(future.result())
            print(table_line(rows[-1]), flush=True)
            if arguments.json:
                arguments.json.write_text(json.dumps(rows, indent=1))
    if ratios := [row["speed_up"] for row in rows if "speed_up" in row and "failure" not in row]:
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
    return any("failure" in row for row in rows)


if __name__ == "__main__":
    sys.exit(main())
