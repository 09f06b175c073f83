# SPDX-License-Identifier: GPL-2.0
"""Turns samples into a Markdown table of medians and their ratios."""

from collections.abc import Sequence
from statistics import median

from .measure import Plan, Samples
from .workloads import ROWS


def good(runs: Sequence[float | None]) -> list[float]:
    return [run for run in runs if run is not None]


def figure(runs: Sequence[float | None], counting: bool) -> str:
    values = good(runs)
    if not values:
        return "failed"
    text = f"{median(values) / 1000:,.1f}" if counting else f"{median(values):,.0f}"
    return text if len(values) == len(runs) else f"{text} ({len(values)} of {len(runs)} runs)"


def ratio(ours: Sequence[float | None], other: Sequence[float | None]) -> str:
    if not good(ours) or not good(other):
        return "-"
    return f"{median(good(ours)) / median(good(other)):.2f}x"


def table(plan: Plan, samples: Samples) -> str:
    rivals = [name for name in plan.contenders if name != "ours" and "ours" in plan.contenders]
    heading = ["Workload", *map(str.capitalize, plan.contenders),
               *(f"Ours / {name}" for name in rivals)]
    lines = [heading, ["---"] + ["---:"] * (len(heading) - 1)]
    for row in plan.rows:
        lines.append([ROWS[row].label,
                      *(figure(samples[row, name], plan.counting) for name in plan.contenders),
                      *(ratio(samples[row, "ours"], samples[row, name]) for name in rivals)])
    what = ("Thousands of instructions each, in both guests together; lower is better"
            if plan.counting else "Completed a second; higher is better")
    runs = f"Medians of {plan.rounds} runs" if plan.rounds > 1 else "One run each"
    return f"{what}. {runs}.\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
