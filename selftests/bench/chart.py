# SPDX-License-Identifier: GPL-2.0
"""Draws the rates as SVG. Each row has its own scale, which its fastest contender fills."""

from collections.abc import Iterator
from html import escape
from statistics import median

from .measure import Samples
from .table import good
from .workloads import ROWS

COLOURS = {"ours": "#0b6fb8", "stock": "#d98a1f", "raw": "#a9b0b7"}
# In pixels.
LABELS, LONGEST, FIGURES = 330, 400, 110
TOP, BAR, ROW = 44, 12, 48


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def bars(top: int, rates: dict[str, float]) -> Iterator[str]:
    for place, (contender, rate) in enumerate(rates.items()):
        y, length = top + place * BAR, LONGEST * rate / max(rates.values())
        yield (f'<rect x="{LABELS}" y="{y}" width="{length:.1f}" height="{BAR - 1}" '
               f'fill="{COLOURS[contender]}"/>')
        yield text(LABELS + length + 5, y + BAR - 2, f"{contender} {rate:,.0f}", 'font-size="11"')


def chart(samples: Samples, where: str) -> str:
    shapes = [text(10, 22, f"Completed a second. {where}", 'font-weight="bold"')]
    top = TOP
    for name, row in ROWS.items():
        if rates := {contender: median(runs) for contender in COLOURS
                     if (runs := good(samples[name, contender]))}:
            shapes.append(text(LABELS - 10, top + BAR * 1.8, row.label, 'text-anchor="end"'))
            shapes += bars(top, rates)
            top += ROW
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + LONGEST + FIGURES}" '
        f'height="{top}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
