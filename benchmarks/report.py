"""The results of a comparison, as JSON and as Markdown."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Row:
    """Times are in microseconds."""

    suite: str
    operator: str
    label: str
    line: str
    ours: float | None = None
    eager: float | None = None
    compiled: float | None = None
    floor: float | None = None
    error: str | None = None
    comparison: str = "as-given"

    @property
    def peer(self) -> float | None:
        return min((time for time in (self.eager, self.compiled) if time), default=None)

    @property
    def speedup(self) -> float | None:
        return self.peer / self.ours if self.peer and self.ours and not self.error else None

    @property
    def over_floor(self) -> float | None:
        return self.ours / self.floor if self.ours and self.floor and not self.error else None

    def markdown(self) -> str:
        times = [_number(time) for time in (self.ours, self.eager, self.compiled, self.floor)]
        ratios = [_number(ratio, "x") for ratio in (self.speedup, self.over_floor)]
        if self.error:
            ratios[0] = "FAILED: " + " ".join(self.error.split())[:300]
        cells = [self.operator, self.label, *times, *ratios]
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


@dataclass
class Report:
    machine: str
    rates: dict[str, float]
    peers_from: str | None = None  # an earlier run, if this one did not time them
    rows: list[Row] = field(default_factory=list)

    @staticmethod
    def load(path: Path) -> "Report":
        data = json.loads(path.read_text())
        rows = [Row(**row) for row in data["rows"]]
        return Report(data["machine"], data["rates"], data["peers_from"], rows)

    def summary(self) -> dict[str, dict[str, Any]]:
        result = {}
        for suite in dict.fromkeys(row.suite for row in self.rows):
            rows = [row for row in self.rows if row.suite == suite]
            speedups = [row.speedup for row in rows if row.speedup]
            result[suite] = {
                "rows": len(rows),
                "failed": sum(row.error is not None for row in rows),
                "speedup": _geometric_mean(speedups),
                "slowest": min(speedups, default=None),
                "over_floor": _geometric_mean([row.over_floor for row in rows if row.over_floor]),
            }
        return result

    def json(self) -> str:
        return json.dumps({**asdict(self), "suites": self.summary()}, indent=1) + "\n"

    def markdown(self) -> str:
        lines = [
            f"{self.machine}: copies at {self.rates['bytes_per_microsecond'] / 1e6:.2f} TB/s, "
            f"{self.rates['flops_per_microsecond'] / 1e6:.0f} TFLOP/s in bf16, "
            f"{self.rates['launch_microseconds']:.2f} µs a launch."
        ]
        if self.peers_from:
            lines.append(f"The peers' times are not of this run, but from {self.peers_from}.")
        for suite in self.summary():
            lines += ["", f"### {suite}", "", *table_header(ROW_COLUMNS)]
            lines += [row.markdown() for row in self.rows if row.suite == suite]
        return "\n".join([*lines, "", self.summary_markdown()]) + "\n"

    def summary_markdown(self) -> str:
        lines = table_header(
            ["suite", "rows", "failed", "geometric mean", "slowest row", "over floor"]
        )
        for suite, of in self.summary().items():
            ratios = " | ".join(
                _number(of[key], "x") for key in ("speedup", "slowest", "over_floor")
            )
            lines.append(f"| {suite} | {of['rows']} | {of['failed']} | {ratios} |")
        return "\n".join(lines)


ROW_COLUMNS = [
    *("operator", "label", "ours, µs", "eager, µs", "torch.compile, µs", "floor, µs"),
    *("speed-up", "over floor"),
]


def table_header(columns: list[str]) -> list[str]:
    return ["| " + " | ".join(columns) + " |", "|" + " --- |" * len(columns)]


def _number(value: float | None, unit: str = "") -> str:
    return "" if value is None else f"{value:.2f}{unit}"


def _geometric_mean(values: list[float]) -> float | None:
    return statistics.geometric_mean(values) if values else None
