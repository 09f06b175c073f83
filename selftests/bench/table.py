# SPDX-License-Identifier: GPL-2.0
"""Turns samples into tables of medians and their ratios, with the targets beside them."""

from collections.abc import Sequence
from statistics import median

from . import markdown
from .keys import key_lines, look_up_lines
from .measure import MIXED, Bench, Plan
from .workloads import PINGS, ROWS

Runs = Sequence[float | None]
# A contender, and the rival that it is compared with.
Match = tuple[str, str]
NO_DEARER = 1
PING_LEAD = 4


def middle(runs: Runs) -> float | None:
    good = [run for run in runs if run is not None]
    return median(good) if good else None


def figure(plan: Plan, runs: Runs) -> str:
    if (value := middle(runs)) is None:
        return "failed" if runs else "-"
    text = f"{value / 1000:,.1f}" if plan.counting else f"{value:,.0f}"
    good = len(runs) - runs.count(None)
    return text if good == plan.rounds else f"{text} ({good} of {plan.rounds} runs)"


def lead(bench: Bench, row: str, match: Match) -> float | None:
    """Returns the ratio of the contender to its rival. Above 1, the contender is better."""
    one, rival = (middle(bench.samples[row, name]) for name in match)
    if not one or not rival:
        return None
    return round(rival / one if bench.plan.counting or row in PINGS else one / rival, 2)


def target_of(plan: Plan, row: str, match: Match) -> float | None:
    """Returns the target for lead(), if there is one.

    With a stock peer, only instructions have a target, because the clock is too noisy.
    """
    if row in PINGS:
        return PING_LEAD
    targets = ROWS[row].targets
    if match[0] in MIXED:
        return NO_DEARER if plan.counting else None
    if not targets or plan.counting:
        return None
    return targets.stock if match[1] == "stock" else targets.raw


def most_instructions(row: str) -> float | None:
    targets = ROWS[row].targets
    return targets.instructions * 1000 if targets and targets.instructions else None


def verdict(bench: Bench, row: str, match: Match) -> str:
    """Formats the ratio to the rival, with its target if it has one."""
    times, target = lead(bench, row, match), target_of(bench.plan, row, match)
    if times is None:
        return "-"
    if target is None:
        return f"{times:.2f}x"
    return f"{times:.2f}x ({markdown.judged(f'{target:g}x', times >= target)})"


def cell(bench: Bench, row: str, name: str) -> str:
    """Formats a contender's figure, with its target if it has one."""
    runs = bench.samples[row, name]
    most = most_instructions(row) if bench.plan.counting and name == "ours" else None
    if not most or (value := middle(runs)) is None:
        return figure(bench.plan, runs)
    return f"{figure(bench.plan, runs)} ({markdown.judged(f'{most / 1000:g}', value <= most)})"


def comparison(bench: Bench, rows: Sequence[str], matches: Sequence[Match]) -> list[list[str]]:
    plan = bench.plan
    names = dict.fromkeys([one for one, _ in matches] + [rival for _, rival in matches])
    shown = [name for name in names if name in plan.contenders]
    played = [match for match in matches if {*match} <= {*shown}]
    heading = ["Workload", *map(str.capitalize, shown),
               *(f"{one.capitalize()} against {rival}" for one, rival in played)]
    lines = [[(ROWS | PINGS)[row].label,
              *(cell(bench, row, name) for name in shown),
              *(verdict(bench, row, match) for match in played)]
             for row in rows if shown]
    return [heading, *lines]


def ping_lines(bench: Bench) -> list[list[str]]:
    rows = [row for row in bench.plan.rows if row in PINGS]
    heading, *lines = comparison(bench, rows, [("ours", "stock")])
    shown = [name for name in ("ours", "stock") if name in bench.plan.contenders]
    return [heading + [f"Stream a second: {name}" for name in shown],
            *(line + [figure(bench.plan, bench.stream_rates[row, name]) for name in shown]
              for row, line in zip(rows, lines))]


def traffic(bench: Bench) -> dict[str, list[list[str]]]:
    plan = bench.plan
    what = ("Thousands of instructions each, in both guests together. Against a rival: the "
            "rival's divided by ours, so higher is better" if plan.counting else
            "Completed a second; higher is better")
    mixed = plan.mixed_rows if {*MIXED} & {*plan.contenders} else []
    return {
        what: comparison(bench, [row for row in plan.rows if row in ROWS],
                         [("ours", "stock"), ("ours", "raw")]),
        "The same with a stock peer. Guest a, which sends or owns the key, is named first":
            comparison(bench, mixed, [(name, "stock") for name in MIXED]),
        "A ping's p99 in microseconds, beside a stream of 64 KiB messages to another port":
            ping_lines(bench)}


def keys(bench: Bench) -> dict[str, list[list[str]]]:
    unit = "Instructions" if bench.plan.counting else "Nanoseconds"
    return {f"{unit} to make and release one key; lower is better": key_lines(bench.costs),
            f"{unit} for each range of an `RDS_SYNC`, on windows chosen at random":
                look_up_lines(bench.costs)}


def tables(bench: Bench) -> list[str]:
    plan = bench.plan
    runs = f"Medians of {plan.rounds} runs" if plan.rounds > 1 else "One run each"
    everything = traffic(bench) | (keys(bench) if plan.keys else {})
    return [markdown.table(f"{what}. {runs}.", lines)
            for what, lines in everything.items() if len(lines) > 1]
