#!/usr/bin/env python3
"""Checks and times the network suite, in inference and training, beside eager and torch.compile.

Each row has a process, and a training step another for its peers. They compile side by side, and
are then timed one at a time. docs/python.md has the method. A failed row makes the exit status 1.
"""

import argparse
import dataclasses
import functools
import itertools
import json
import multiprocessing
import operator
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from network_contenders import UNTUNED, WAYS, Case, Contender, Row, bytes_outside_pytorch
from network_models import NETWORKS
from report import table_header

Result = dict[str, Any]  # a row's fields, and what was found for each way


class Comparison(NamedTuple):
    title: str
    quantity: str
    ours: str
    peers: tuple[str, ...]  # the best of them counts
    trains: bool = False


COMPARISONS = (
    Comparison("The backend, µs", "graph", "backend", ("eager", "compile")),
    Comparison("ONNX Runtime's provider, µs", "graph", "provider", ("eager", "compile")),
    Comparison("Through Vulkan, µs", "graph", "vulkan", ("eager", "compile")),
    Comparison("The backend in a loop, µs", "loop", "backend", ("reduce-overhead",)),
    Comparison("`accelerate` in a loop, µs", "loop", "accelerate", ("eager",)),
    Comparison("Peak memory, MB", "bytes", "backend", ("compile",)),
    Comparison("A training step, µs", "graph", "backend", ("eager", "compile"), trains=True),
    Comparison("Peak memory in training, MB", "bytes", "backend", ("compile",), trains=True),
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", metavar="NAME[:BATCH]", help=f"default: {' '.join(NETWORKS)}")
    add("--only", choices=("inference", "training"))
    add("--ways", nargs="+", choices=WAYS, default=list(WAYS), help="ours and the peers")
    add("--jobs", type=int, default=1, help="rows that compile side by side")
    add("--tune-in-turn", action="store_true", help="slower, but no other row disturbs the tuner")
    add("--untuned-accelerate", action="store_true", help="on its best guesses; minutes sooner")
    add("--patience", type=float, help="seconds after which a row that is still compiling fails")
    add("--peers-from", type=Path, metavar="JSON", help="an earlier run, for ways left out now")
    add("--extent", type=int, help="the most that an image's side or a sequence may have")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for checking only")
    add("--keep", type=Path, metavar="FOLDER", help="where to leave the saved networks")
    add("--json", type=Path, help="rewritten after every row")
    arguments = parser.parse_args()
    for each in arguments.networks:
        name, colon, batch = each.partition(":")
        if name not in NETWORKS or (colon and not batch.isdigit()):
            parser.error(f"{each} is no network of the suite, with or without a batch")
    return arguments


def rows_of(arguments: argparse.Namespace) -> Iterator[Row]:
    for trains in {"inference": [False], "training": [True], None: [False, True]}[arguments.only]:
        for each in arguments.networks or NETWORKS:
            name, _, batch = each.partition(":")
            usual = NETWORKS[name].training_batches if trains else NETWORKS[name].inference_batches
            for size in [int(batch)] if batch and usual else usual:
                yield Row(name, size, trains)


def measure_row(row: Row, arguments: argparse.Namespace, folder: Path, parent: Any) -> Result:
    case = Case(row, arguments.device, arguments.extent, folder)
    if arguments.device == "cuda":
        torch.cuda.empty_cache()  # of the step in f32
    torch.backends.cudnn.benchmark = True
    ways = WAYS | UNTUNED if arguments.untuned_accelerate else WAYS
    names = [name for name in arguments.ways if WAYS[name].trains or not row.trains]
    contenders: dict[str, Contender] = {}
    found: Result = {name: {} for name in names}

    def attempt(name: str, is_timed: bool) -> None:
        try:
            if name not in contenders and "failure" not in found[name]:
                start = time.perf_counter()
                contenders[name] = Contender(ways[name], case)
                found[name]["seconds_to_prepare"] = time.perf_counter() - start
            if is_timed and name in contenders:
                found[name] |= contenders[name].measure()
        except Exception:
            found[name]["failure"] = traceback.format_exc(limit=-4)

    for name in names:
        if not (arguments.tune_in_turn and WAYS[name].is_ours):
            attempt(name, is_timed=False)
    if arguments.device == "cuda":
        torch.cuda.empty_cache()  # the other rows need room too
    parent.send(None)
    parent.recv()
    for name in names:
        attempt(name, is_timed=True)
    if "bytes" in found.get("backend", ()):  # add the networks' copies of the weights
        before = bytes_outside_pytorch()
        del contenders["backend"]
        torch.compiler.reset()
        found["backend"]["own_bytes"] = max(before - bytes_outside_pytorch(), 0)
        found["backend"]["bytes"] += found["backend"]["own_bytes"]
    return {"allowed": case.allowed, "ways": found}


def serve_row(row: Row, arguments: argparse.Namespace, folder: Path, parent: Any) -> None:
    """Sends None when it is ready, waits for its turn, and sends its result."""
    try:
        stream = torch.cuda.Stream() if arguments.device == "cuda" else None
        with torch.no_grad(), torch.cuda.stream(stream):
            result = measure_row(row, arguments, folder, parent)
        torch.cuda.empty_cache()
    except Exception:
        result = {"failure": traceback.format_exc(limit=-4)}
    parent.send(result)
    parent.recv()  # until it is killed: the next row would have to wait for its exit


def shares_of(row: Row, arguments: argparse.Namespace) -> list[argparse.Namespace]:
    """The arguments of each of a row's processes. Inductor takes a minute over a training step."""
    names = [name for name in arguments.ways if WAYS[name].trains]
    sides = [[name for name in names if WAYS[name].is_ours is ours] for ours in (True, False)]
    if not row.trains or not all(sides):
        return [arguments]
    return [argparse.Namespace(**vars(arguments) | {"ways": side}) for side in sides]


def run_together(rows: list[Row], arguments: argparse.Namespace, folder: Path) -> Iterator[Result]:
    context, children = multiprocessing.get_context("spawn"), []
    for row, share in [(each, share) for each in rows for share in shares_of(each, arguments)]:
        pipe, theirs = context.Pipe()
        process = context.Process(target=serve_row, args=(row, share, folder, theirs))
        process.start()
        theirs.close()
        children.append((row, process, pipe))

    def receive(pipe: Any, deadline: float | None = None) -> Any:
        try:
            if deadline is None or pipe.poll(max(deadline - time.monotonic(), 0)):
                return pipe.recv()
            return {"failure": "it was still compiling"}
        except EOFError:
            return {"failure": "its process died"}

    deadline = arguments.patience and time.monotonic() + arguments.patience
    try:
        failures = [receive(pipe, deadline) for _, _, pipe in children]
        for (_, process, _), failure in zip(children, failures, strict=True):
            if failure:
                process.kill()
                process.join()
        for (row, process, pipe), result in zip(children, failures, strict=True):
            if result is None:
                pipe.send(None)
                result = receive(pipe)
            if "failure" in result:  # it may hold much memory
                process.kill()
                process.join()
            yield dataclasses.asdict(row) | {"ways": {}} | result
    finally:
        for _, process, _ in children:
            process.kill()  # PyTorch takes seconds to exit
        for _, process, _ in children:
            process.join()


def joined(shares: Iterable[Result]) -> Iterator[Result]:
    """One result for each row."""
    for _, some in itertools.groupby(shares, operator.itemgetter("network", "batch", "trains")):
        yield functools.reduce(lambda a, b: a | b | {"ways": a["ways"] | b["ways"]}, some)


def failures_of(result: Result) -> list[str]:
    parts = {"the row": result, **result["ways"]}
    return [f"{name}: {part['failure']}" for name, part in parts.items() if "failure" in part]


def table(comparison: Comparison, results: list[Result]) -> str:
    """A row that failed, or lacks a figure, has no ratio, and the mean says how many have one."""
    names, ratios = (comparison.ours, *comparison.peers), []
    results = [each for each in results if each["trains"] == comparison.trains]
    unit = 1e6 if comparison.quantity == "bytes" else 1
    lines, has_figures = table_header(["network", "batch", *names, "ratio"]), False
    for result in results:
        ways = [result["ways"].get(name, {}) for name in names]
        ours, *peers = [None if "failure" in way else way.get(comparison.quantity) for way in ways]
        cells = ["" if each is None else f"{each / unit:,.0f}" for each in (ours, *peers)]
        has_figures |= ours is not None
        ratio = min(peers) / ours if ours and all(peers) else None  # type: ignore[type-var]
        ratios += [ratio] if ratio else []
        cells.append(f"{ratio:.2f}x" if ratio else "")
        lines.append(f"| {result['network']} | {result['batch']} | {' | '.join(cells)} |")
    if ratios:
        mean, count = statistics.geometric_mean(ratios), f"{len(ratios)} of {len(results)} rows"
        lines += ["", f"Geometric mean {mean:.2f}x, least {min(ratios):.2f}x, over {count}."]
    return "\n".join([f"## {comparison.title}", "", *lines, ""]) if has_figures else ""


def add_peers(result: Result, earlier: list[Result]) -> None:
    for other in earlier:
        if all(other[field.name] == result[field.name] for field in dataclasses.fields(Row)):
            peers = {name: way for name, way in other["ways"].items() if not WAYS[name].is_ours}
            result["ways"] = peers | result["ways"]


def main() -> int:
    arguments = parse_arguments()
    os.environ.setdefault("TILEWRIGHT_NEIGHBOUR_RATIO", "1")  # tunes every size
    earlier = json.loads(arguments.peers_from.read_text()) if arguments.peers_from else []
    rows, results = list(rows_of(arguments)), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for first in range(0, len(rows), arguments.jobs):
            some = rows[first : first + arguments.jobs]
            for result in joined(run_together(some, arguments, folder)):
                print(json.dumps(result), file=sys.stderr, flush=True)
                add_peers(result, earlier)
                results.append(result)
                if arguments.json:
                    arguments.json.write_text(json.dumps(results, indent=1))
    print("\n".join(filter(None, [table(each, results) for each in COMPARISONS])))
    if earlier:
        print(f"Peers that this run left out are from {arguments.peers_from}.")
    for result in results:
        for failure in failures_of(result):
            print(f"FAILED {result['network']} at batch {result['batch']}, {failure}")
    return any(map(failures_of, results))


if __name__ == "__main__":
    sys.exit(main())
