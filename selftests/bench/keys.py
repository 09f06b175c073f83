# SPDX-License-Identifier: GPL-2.0
"""Measures the cost of making and releasing a key, and of looking one up, with memory.c."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from vm import tools
from vm.pair import Pair

from .report import Section
from .workloads import KIB

PROGRAM = "$RDS_SELFTESTS/bench/memory"
TRANSPORTS = ("RDMA", "TCP")
SIZES = {"8 KiB": 8 * KIB, "1 MiB": KIB * KIB}
WAYS = {"mapped": "Stock", "uncached": "Cache off", "miss": "Miss", "hit": "Hit",
        "window": "Window"}
LIVE_WINDOWS = (100, 1000, 10000)

# The samples, keyed by the argument of memory.c, which is TRANSPORT:WAY:SIZE.
Costs = defaultdict[str, list[float]]


def jobs(modules: str) -> list[str]:
    if modules == "stock":
        return [f"RDMA:mapped:{size}" for size in SIZES.values()]
    keys = [f"{way}:{size}" for size in SIZES.values() for way in WAYS if way != "mapped"]
    look_ups = [f"lookup:{count}" for count in LIVE_WINDOWS]
    return [f"{transport}:{job}" for job in keys + look_ups for transport in TRANSPORTS]


def sample_keys(pair: Pair, section: Section, counting: bool, costs: Costs) -> None:
    """Adds one sample to `costs` for each job that guest a's modules support."""
    pair.sweep()
    for line in tools.client_output(pair, " ".join([PROGRAM, *jobs(pair.a.modules)])):
        job, elapsed, busy = line.split()
        costs[job].append(float(busy if counting else elapsed))
        section.note(pair.a.modules, job,
                     f"{costs[job][-1]:,.0f} {'instructions' if counting else 'ns'}")


def cell(runs: Sequence[float]) -> str:
    return f"{median(runs):,.0f}" if runs else "-"


def share(runs: Sequence[float], whole: Sequence[float]) -> str:
    return f"{median(runs) / median(whole):.2f}x" if runs and whole else "-"


def key_lines(costs: Costs) -> list[list[str]]:
    lines = [["Socket and size", *WAYS.values(), "Hit / miss", "Window / miss"]]
    for transport in TRANSPORTS:
        for title, size in SIZES.items():
            runs = {way: costs[f"{transport}:{way}:{size}"] for way in WAYS}
            lines.append([f"{transport}, {title}", *map(cell, runs.values()),
                          *(share(runs[way], runs["miss"]) for way in ("hit", "window"))])
    return lines


def look_up_lines(costs: Costs) -> list[list[str]]:
    return [["Socket", *(f"{count:,} windows" for count in LIVE_WINDOWS)],
            *([transport, *(cell(costs[f"{transport}:lookup:{count}"]) for count in LIVE_WINDOWS)]
              for transport in TRANSPORTS)]
