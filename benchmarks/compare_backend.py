#!/usr/bin/env python3
"""Sets another backend's times beside those of CUDA and PyTorch on the same GPU, as Markdown."""

import argparse
import json
import statistics
import sys
from pathlib import Path

from report import Report, table_header

COLUMNS = ["problems", "rows", "time over CUDA's", "range", "speed-up over the peer", "range"]


def group_of(suite: str, line: str) -> str:
    """f32 convolutions stand apart, since CUDA and cuDNN run them in TF32."""
    if "conv" not in line.split()[0]:
        return f"`{suite}.txt`"
    return "f32 convolutions" if "weight=f32" in line else "f16 and bf16 convolutions"


def spread(ratios: list[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}x | {min(ratios):.2f}x to {max(ratios):.2f}x"


def table(report: Report, times: dict[str, float | None]) -> str:
    groups: dict[str, list[tuple[float, float]]] = {}
    for row in (each for each in report.rows if each.comparison == "as-given"):
        time = times.get(row.line)
        if not (time and row.ours and row.peer) or row.error:
            raise ValueError(f"a time is missing for {row.line}")
        ratios = time / row.ours, row.peer / time
        groups.setdefault(group_of(row.suite, row.line), []).append(ratios)
    lines = table_header(COLUMNS)
    for name, rows in groups.items():
        over_cuda, speedups = (spread(list(column)) for column in zip(*rows, strict=True))
        lines.append(f"| {name} | {len(rows)} | {over_cuda} | {speedups} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparison", type=Path, help="from compare_torch.py --json")
    parser.add_argument("bench", type=Path, help="from tilewright bench --json")
    arguments = parser.parse_args()
    try:
        problems = json.loads(arguments.bench.read_text())["problems"]
        times = {problem["line"]: problem["us"] for problem in problems}
        print(table(Report.load(arguments.comparison), times))
    except (OSError, ValueError) as error:
        print(f"compare_backend: {error}", file=sys.stderr)
        return 2
    except KeyError as key:
        print(f"compare_backend: a file lacks {key}; are the two swapped?", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
