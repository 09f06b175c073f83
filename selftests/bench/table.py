# SPDX-License-Identifier: GPL-2.0
"""Turns samples into tables of medians and their ratios."""

from collections.abc import Mapping, Sequence
from statistics import median

from . import markdown
from .keys import key_lines, look_up_lines
from .measure import MIXED, Bench, Plan
from .workloads import PINGS, ROWS, Row


def good(runs: Sequence[float | None]) -> list[float]:
    return [run for run in runs if run is not None]


def figure(runs: Sequence[float | None], counting: bool) -> str:
    values = good(runs)
    if not values:
        return "failed" if runs else "-"
    text = f"{median(values) / 1000:,.1f}" if counting else f"{median(values):,.0f}"
    return text if len(values) == len(runs) else f"{text} ({len(values)} of {len(runs)} runs)"


def ratio(ours: Sequence[float | None], other: Sequence[float | None]) -> str:
    if not good(ours) or not good(other):
        return "-"
    return f"{median(good(ours)) / median(good(other)):.2f}x"


def titled(plan: Plan, what: str, lines: list[list[str]]) -> str:
    runs = f"Medians of {plan.rounds} runs" if plan.rounds > 1 else "One run each"
    return markdown.table(f"{what}. {runs}.", lines)


def comparison(bench: Bench, what: str, rows: Mapping[str, Row], subjects: Sequence[str],
               rivals: Sequence[str]) -> list[str]:
    """One table, or none if the plan had nothing for it."""
    plan, samples = bench.plan, bench.samples
    shown = [name for name in (*subjects, *rivals) if name in plan.contenders]
    pairs = [(one, other) for one in subjects for other in rivals if {one, other} <= {*shown}]
    lines = [[rows[row].label,
              *(figure(samples[row, name], plan.counting) for name in shown),
              *(ratio(samples[row, one], samples[row, other]) for one, other in pairs)]
             for row in plan.rows if row in rows]
    heading = ["Workload", *map(str.capitalize, shown),
               *(f"{one.capitalize()} / {other}" for one, other in pairs)]
    return [titled(plan, what, [heading, *lines])] if lines and shown else []


def key_tables(bench: Bench) -> list[str]:
    unit = "Instructions" if bench.plan.counting else "Nanoseconds"
    return [titled(bench.plan, f"{unit} to make and release one key; lower is better",
                   key_lines(bench.costs)),
            titled(bench.plan,
                   f"{unit} for each range of an `RDS_SYNC`, on windows chosen at random",
                   look_up_lines(bench.costs))]


def tables(bench: Bench) -> list[str]:
    what = ("Thousands of instructions each, in both guests together; lower is better"
            if bench.plan.counting else "Completed a second; higher is better")
    texts = comparison(bench, what, ROWS, ["ours"], ["stock", "raw"])
    if {*MIXED} & {*bench.plan.contenders}:
        texts += comparison(bench, what, ROWS, MIXED, ["stock"])
    texts += comparison(bench, "A ping's p99 beside a stream of 64 KiB, in microseconds", PINGS,
                        ["ours"], ["stock"])
    return texts + (key_tables(bench) if bench.plan.keys else [])
