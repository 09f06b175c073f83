# SPDX-License-Identifier: GPL-2.0
"""Draws the rates and the instructions as SVG. Each row has its own scale."""

from collections.abc import Iterator, Sequence
from html import escape

from .measure import Bench
from .table import middle, most_instructions, target_of
from .workloads import ROWS

COLOURS = {"ours": "#0b6fb8", "stock": "#d98a1f", "raw": "#a9b0b7"}
TITLES = {False: "Completed a second (longer is better)",
          True: "Thousands of instructions each (shorter is better)"}
# These sizes are in pixels.
LABELS, LONGEST, PANEL = 345, 250, 360
TOP, BAR, ROW = 72, 12, 48


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def figures(bench: Bench, row: str) -> dict[str, float]:
    return {name: value for name in COLOURS if (value := middle(bench.samples[row, name]))}


def goal(bench: Bench, row: str) -> float | None:
    """Returns the figure at which our modules would meet all of the row's targets."""
    if bench.plan.counting:
        return most_instructions(row)
    return max((value * target for rival, value in figures(bench, row).items()
                if rival != "ours" and (target := target_of(bench.plan, row, ("ours", rival)))),
               default=None)


def bars(bench: Bench, row: str, left: int, top: int) -> Iterator[str]:
    values, mark = figures(bench, row), goal(bench, row)
    scale = LONGEST / max(mark or 1, *values.values(), 1)
    for name, value in values.items():
        y = top + list(COLOURS).index(name) * BAR
        yield box(left, y, value * scale, BAR - 1, COLOURS[name])
        yield text(left + LONGEST + 60, y + BAR - 2,
                   f"{value / 1000:,.1f}" if bench.plan.counting else f"{value:,.0f}",
                   'font-size="11" text-anchor="end"')
    if mark:
        yield box(left + mark * scale - 1, top - 3, 2, BAR + 5, "black")


def legend(top: int) -> Iterator[str]:
    for place, (name, colour) in enumerate((COLOURS | {"target": "black"}).items()):
        x = 10 + 70 * place
        yield box(x, top - 10, 2 if name == "target" else BAR, BAR, colour)
        yield text(x + BAR + 4, top, name)


def chart(benches: Sequence[Bench], where: str) -> str:
    """Returns the SVG text, with a panel for each of `benches`."""
    rows = [row for row in ROWS if any(figures(bench, row) for bench in benches)]
    shapes = [text(10, 22, where), *legend(TOP - 18)]
    shapes += (text(LABELS - 10, TOP + ROW * place + BAR * 1.8, ROWS[row].label,
                    'text-anchor="end"') for place, row in enumerate(rows))
    for column, bench in enumerate(benches):
        left = LABELS + PANEL * column
        shapes.append(text(left, TOP - 18, TITLES[bench.plan.counting], 'font-weight="bold"'))
        for place, row in enumerate(rows):
            shapes += bars(bench, row, left, TOP + ROW * place)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + PANEL * len(benches)}" '
        f'height="{TOP + ROW * len(rows)}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
