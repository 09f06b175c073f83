# SPDX-License-Identifier: GPL-2.0
"""Turns samples into Markdown tables of medians and their ratios."""

from collections.abc import Sequence
from statistics import median

from .keys import Costs, key_lines, look_up_lines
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


def markdown(plan: Plan, what: str, lines: list[list[str]]) -> str:
    """The first line is the heading."""
    runs = f"Medians of {plan.rounds} runs" if plan.rounds > 1 else "One run each"
    lines = [lines[0], ["---"] + ["---:"] * (len(lines[0]) - 1), *lines[1:]]
    return f"{what}. {runs}.\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def traffic_table(plan: Plan, samples: Samples) -> str:
    rivals = [name for name in plan.contenders if name != "ours" and "ours" in plan.contenders]
    heading = ["Workload", *map(str.capitalize, plan.contenders),
               *(f"Ours / {name}" for name in rivals)]
    lines = [heading]
    for row in plan.rows:
        lines.append([ROWS[row].label,
                      *(figure(samples[row, name], plan.counting) for name in plan.contenders),
                      *(ratio(samples[row, "ours"], samples[row, name]) for name in rivals)])
    what = ("Thousands of instructions each, in both guests together; lower is better"
            if plan.counting else "Completed a second; higher is better")
    return markdown(plan, what, lines)


def memory_tables(plan: Plan, costs: Costs) -> list[str]:
    unit = "Instructions" if plan.counting else "Nanoseconds"
    return [markdown(plan, f"{unit} to make and release one key; lower is better",
                     key_lines(costs)),
            markdown(plan, f"{unit} for each range of an `RDS_SYNC`, on windows chosen at random",
                     look_up_lines(costs))]


def tables(plan: Plan, samples: Samples, costs: Costs) -> list[str]:
    return ([traffic_table(plan, samples)] if plan.rows else []) + (
        memory_tables(plan, costs) if plan.memory else [])
