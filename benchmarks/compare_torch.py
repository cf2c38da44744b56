#!/usr/bin/env python3
"""Times Tilewright against PyTorch eager and torch.compile, and checks each of its results.

Needs the `tilewright` package on PYTHONPATH. The exit status is 1 if a row fails.
"""

import argparse
import functools
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tilewright
import timing
import torch
from comparisons import Comparison
from problem import Problem
from report import ROW_COLUMNS, Report, Row
from torch_reference import as_tuple

SUITES = (
    "conv_latency",
    "conv_throughput",
    "conv_backward",
    "conv_weight_gradient",
    "pool",
    "reduction",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", default=SUITES, help="suite names or workload files (default: all)")
    add("--operator", action="append", help="only rows of this operator; may be repeated")
    add("--label", action="append", help="only rows with this label; may be repeated")
    add(
        "--comparison",
        action="append",
        type=Comparison,
        choices=list(Comparison),
        help="may be repeated (default: as-given)",
    )
    add("--list", action="store_true", help="print the problems, for `tilewright tune`, and stop")
    add("--peers", choices=("all", "eager", "none"), default="all")
    add(
        "--reuse-peers", type=Path, metavar="JSON", help="take the peers' times from an earlier run"
    )
    add("--constant-weight", action="store_true", help="let convolutions pack their weights once")
    add("--jobs", type=int, default=1, help="processes that warm torch.compile's cache first")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the script out")
    add("--json", type=Path, help="rewritten after every row")
    add("--markdown", type=Path)
    add("--resume", type=Path, metavar="JSON", help="go on after the rows that this file has")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not arguments.list and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device; --device cpu tries the script without one")
    return arguments


def suite_rows(suite: str, comparison: Comparison) -> Iterator[Row]:
    path = Path(__file__).with_name(f"{suite}.txt") if suite in SUITES else Path(suite)
    for text in path.read_text(encoding="utf-8-sig").splitlines():
        if tilewright.ProblemLine.is_blank(text):
            continue
        line = tilewright.ProblemLine(text)
        if compared := comparison.line_for(line):
            name = comparison.suite_name(path.stem)
            yield Row(name, line.operator_name, line.label, compared, comparison=comparison)


def select_rows(arguments: argparse.Namespace) -> list[Row]:
    comparisons = arguments.comparison or [Comparison.AS_GIVEN]
    rows = [
        row for each in comparisons for suite in arguments.suites for row in suite_rows(suite, each)
    ]
    return [
        row
        for row in rows
        if row.operator in (arguments.operator or [row.operator])
        and row.label in (arguments.label or [row.label])
    ]


def compile_peer(line: str, device: str) -> None:
    problem = Problem(line, device)
    problem.compiled_peer()(*problem.random_inputs())
    torch.cuda.empty_cache()


def warm_compile_cache(rows: list[Row], arguments: argparse.Namespace) -> None:
    """A row that fails here fails again, with a message, when it is timed."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    lines = {row.line for row in rows if "conv" not in row.operator}
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        wait([pool.submit(compile_peer, line, arguments.device) for line in lines])


def poison(results: Any) -> None:
    for result in as_tuple(results):
        result.fill_(float("nan") if result.is_floating_point() else -1)


def measure(row: Row, rates: timing.Rates, arguments: argparse.Namespace) -> None:
    problem = Problem(row.line, arguments.device)
    row.floor = rates.floor(problem.size(), problem.flops(), problem.is_f32)
    inputs = [problem.random_inputs() for _ in range(timing.call_count(problem.size()))]

    def record(function: Callable[..., Any], warm_all: bool = False) -> Any:
        calls = [functools.partial(function, *tensors) for tensors in inputs]
        for call in calls if warm_all else ():
            call()
        if row.comparison == Comparison.FOREIGN_KERNEL:
            return timing.BehindForeignKernel(calls, arguments.device)
        return timing.record(calls, arguments.device)

    if arguments.peers != "none" and row.eager is None:
        peer = problem.peer(with_bias=row.comparison != Comparison.CUDNN_BEST)
        row.eager = record(peer).microseconds()
        if arguments.peers == "all" and not problem.is_convolution:
            row.compiled = record(problem.compiled_peer()).microseconds()

    packs_once = arguments.constant_weight and problem.is_convolution
    operator = tilewright.op(problem.line.call + " constant_weight=true" * packs_once)
    ours = record(operator, warm_all=packs_once)
    poison(ours.results[-1])
    row.ours = ours.microseconds()
    row.error = problem.mismatch(inputs[-1], ours.results[-1])


def device_is_lost(device: str) -> bool:
    try:
        if device == "cuda":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
    except RuntimeError:
        return True
    return False


def restart(report: Report) -> None:
    """A fault leaves CUDA of no use to this process, so a new one takes the remaining rows."""
    with tempfile.NamedTemporaryFile("w", suffix=".json", delete=False) as file:
        file.write(report.json())
    os.execv(sys.executable, [sys.executable, *sys.argv, "--resume", file.name])


def start_report(arguments: argparse.Namespace) -> Report:
    if arguments.resume:
        return Report.load(arguments.resume)
    name = torch.cuda.get_device_name() if arguments.device == "cuda" else "No GPU"
    cudnn: Any = torch.backends.cudnn
    machine = f"{name}, PyTorch {torch.__version__}, cuDNN {cudnn.version()}"
    peers_from = arguments.reuse_peers.name if arguments.reuse_peers else None
    return Report(machine, asdict(timing.measure_rates(arguments.device)), peers_from)


def compare(rows: list[Row], arguments: argparse.Namespace) -> Report:
    report = start_report(arguments)
    print(" | ".join(["", *ROW_COLUMNS, ""]).strip(), flush=True)
    for row in rows[len(report.rows) :]:
        torch.manual_seed(len(report.rows))
        try:
            measure(row, timing.Rates(**report.rates), arguments)
        except Exception as error:  # whatever it is, the other rows still count
            row.error = f"{type(error).__name__}: {error}"
        report.rows.append(row)
        print(row.markdown(), flush=True)
        if arguments.json:
            arguments.json.write_text(report.json())
        if device_is_lost(arguments.device):
            restart(report)
    return report


def main() -> int:
    arguments = parse_arguments()
    # Every row gets its own kernel, even beside a row of a similar size.
    os.environ.setdefault("TILEWRIGHT_NEIGHBOUR_RATIO", "1")
    try:
        rows = select_rows(arguments)
        earlier = Report.load(arguments.reuse_peers).rows if arguments.reuse_peers else []
    except (OSError, ValueError) as error:
        print(f"compare_torch: {error}", file=sys.stderr)
        return 2
    if not rows:
        print("compare_torch: no row has that operator, label and comparison", file=sys.stderr)
        return 2
    if arguments.list:
        print(*dict.fromkeys(row.line for row in rows), sep="\n")
        return 0
    peers = {(row.line, row.comparison): (row.eager, row.compiled) for row in earlier}
    for row in rows:
        row.eager, row.compiled = peers.get((row.line, row.comparison), (None, None))
    if arguments.jobs > 1 and arguments.peers == "all" and not arguments.resume:
        warm_compile_cache([row for row in rows if row.eager is None], arguments)
    if arguments.device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())

    report = compare(rows, arguments)
    print("\n" + report.summary_markdown())
    if arguments.markdown:
        arguments.markdown.write_text(report.markdown(), encoding="utf-8")
    return 1 if any(row.error for row in report.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
