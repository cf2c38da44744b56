#!/usr/bin/env python3
"""Draws the speed-ups in a JSON file of compare_torch.py as an SVG chart, on standard output."""

import argparse
import math
from html import escape
from pathlib import Path

from report import Report

_WIDTH, _LEFT, _RIGHT, _TOP, _BAND = 800, 170, 20, 44, 46
_LEAST, _MOST = 0.5, 64
_LEVELS = 5  # a band's dots take these heights in turn, so that close ones stay apart


def x_of(speedup: float) -> float:
    share = math.log(min(max(speedup, _LEAST), _MOST) / _LEAST, _MOST / _LEAST)
    return round(_LEFT + share * (_WIDTH - _LEFT - _RIGHT), 1)


def line(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def axis(bottom: int) -> list[str]:
    shapes = []
    for power in range(round(math.log2(_LEAST)), round(math.log2(_MOST)) + 1):
        x = x_of(2.0**power)
        shapes.append(line(x, _TOP, bottom, "#555" if power == 0 else "#ddd"))
        shapes.append(text(x, bottom + 18, f"{2.0**power:g}x", "middle"))
    return shapes


def band(report: Report, suite: str, top: int) -> list[str]:
    middle = top + _BAND // 2
    shapes = [text(_LEFT - 12, middle + 4, suite, "end")]
    rows = [(row.speedup, row) for row in report.rows if row.suite == suite and row.speedup]
    for number, (speedup, row) in enumerate(sorted(rows, key=lambda pair: pair[0])):
        y = middle + 6 * (number % _LEVELS - _LEVELS // 2)
        title = escape(f"{row.operator} {row.label}: {speedup:.2f}x")
        shapes.append(
            f'<circle cx="{x_of(speedup)}" cy="{y}" r="3.5" fill="#1f6feb" fill-opacity="0.7">'
            f"<title>{title}</title></circle>"
        )
    if mean := report.summary()[suite]["speedup"]:
        shapes.append(line(x_of(mean), top + 4, top + _BAND - 4, "#d1242f", 2))
    return shapes


def chart(report: Report) -> str:
    suites = list(report.summary())
    bottom = _TOP + _BAND * len(suites)
    shapes = [
        f'<rect width="{_WIDTH}" height="{bottom + 30}" fill="white"/>',
        text(_LEFT, 18, "Speed-up over the peer: each problem, and the geometric mean", "start"),
        text(_LEFT, 35, report.machine, "start"),
        *axis(bottom),
    ]
    for number, suite in enumerate(suites):
        shapes += band(report, suite, _TOP + _BAND * number)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *shapes, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    print(chart(Report.load(parser.parse_args().json)))
