# SPDX-License-Identifier: GPL-2.0
"""Measures what more peers and more sockets cost guest a, in instructions and in memory.

Guest b is not measured. It acts as all the peers, and Soft-RoCE there searches its many addresses
one by one for each packet.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from vm import tools
from vm.pair import Pair

from . import markdown
from .crowd import Crowd, add_addresses, calls
from .report import Section

ROUND_TRIPS, IN_FLIGHT, CALLS = 10000, 25, 101
# Stock uses up a guest's memory at about 130 peers.
MOST_STOCK_PEERS = 25
MOST_KIB_A_PEER = 512
# Growth up to this factor counts as none, since runs differ by a few percent.
FLAT = 1.1
CONTENDERS = (("ours", "RDMA"), ("ours", "TCP"), ("stock", "RDMA"))

# Prints the memory in use. Free pages on the per-CPU lists are missing from MemFree, so they are
# subtracted too. The pause lets RCU free what it holds.
USED_KIB = ("sleep 1; awk '/^MemTotal/ { kib += $2 } /^(MemFree|Cached)/ { kib -= $2 } "
            "/ count:/ { kib -= 4 * $2 } END { print kib }' /proc/meminfo /proc/zoneinfo")
CONNECTED = "rds-info -n | awk '$NF ~ /^-*C-*$/ { n++ } END { print n + 0 }'"


@dataclass(frozen=True)
class Series:
    """A figure that is measured at a small size and at a large one."""

    label: str
    sizes: tuple[int, int]


MEMORY = Series("KiB for each of {:,} idle peers", (25, 1000))
PEERS = Series("A round trip among {:,} peers", MEMORY.sizes)
SOCKETS = Series("A round trip among {:,} sockets", (100, 1000))
CLOSING = Series("A close beside {:,} queued messages", (0, 10000))
CANCELLING = Series("A cancel by token among {:,} queued messages", (100, 10000))

Key = tuple[Series, int]
Column = dict[Key, float]


def number(pair: Pair, command: str) -> int:
    return int(tools.client_output(pair, command)[-1])


def round_trip(pair: Pair, crowd: Crowd) -> float:
    crowd.serve(pair)
    return crowd.ask(pair, ROUND_TRIPS, IN_FLIGHT) / ROUND_TRIPS / 1000


def measure(pair: Pair, modules: str, transport: str) -> Iterator[tuple[Key, float]]:
    # Read this before the modules are loaded, so that all they allocate is charged to the peers.
    pair.unload(pair.guests)
    unused = number(pair, USED_KIB)
    pair.load((modules, modules))
    for peers in PEERS.sizes:
        if modules == "ours" or peers <= MOST_STOCK_PEERS:
            yield (PEERS, peers), round_trip(pair, Crowd(transport, peers))
            kib = number(pair, USED_KIB) - unused
            if (connected := number(pair, CONNECTED)) != peers:
                raise tools.CommandFailed(f"{connected} of {peers} idle peers are connected")
            yield (MEMORY, peers), kib / peers
    for ports in SOCKETS.sizes:
        yield (SOCKETS, ports), round_trip(pair, Crowd(transport, ports=ports))
    for call, series in (("close", CLOSING), ("cancel", CANCELLING)):
        for queued in series.sizes if modules == "ours" else ():
            yield (series, queued), median(calls(pair, call, transport, queued, CALLS)) / 1000


def judged_line(label: str, values: Sequence[float | None], form: str, most: float,
                judged: int) -> list[str]:
    """Returns a line of the table. Only the first `judged` values, ours, must meet the target."""
    target, ours = f"at most {form.format(most)}", values[:judged]
    met = all(value is not None and round(value, 2) <= most for value in ours)
    return [label, *("-" if value is None else form.format(value) for value in values),
            markdown.judged(target, met) if ours and None not in ours else f"({target})"]


def lines_of(series: Series, columns: Sequence[Column], judged: int) -> list[list[str]]:
    small, large = ([column.get((series, size)) for column in columns] for size in series.sizes)
    form = "{:,.0f}" if series is MEMORY else "{:,.1f}"
    lines = [[series.label.format(size),
              *("-" if value is None else form.format(value) for value in values), "-"]
             for size, values in zip(series.sizes, (small, large))]
    if series is MEMORY:
        return [lines[0], judged_line(lines[1][0], large, form, MOST_KIB_A_PEER, judged)]
    growth = [after / before if before and after else None for before, after in zip(small, large)]
    return [*lines, judged_line("Its growth", growth, "{:.2f}x", FLAT, judged)]


def table(columns: dict[tuple[str, str], Column]) -> str:
    heading = ["", *(f"{modules.capitalize()}, {transport}" for modules, transport in columns),
               "Target"]
    judged = sum(modules == "ours" for modules, _ in columns)
    lines = [line for series in (MEMORY, PEERS, SOCKETS, CLOSING, CANCELLING)
             for line in lines_of(series, list(columns.values()), judged)]
    return markdown.table("Scale, in guest a: memory, and then thousands of instructions. "
                          "One run each.", [heading, *lines])


def scale(pair: Pair, section: Section, contenders: Sequence[str]) -> None:
    add_addresses(pair, max(PEERS.sizes))
    columns: dict[tuple[str, str], Column] = {key: {} for key in CONTENDERS if key[0] in contenders}
    for (modules, transport), column in columns.items():
        with section.surviving(tools.CommandFailed):
            for (series, size), value in measure(pair, modules, transport):
                column[series, size] = value
                section.note(modules, f"{transport}: {series.label.format(size)}", f"{value:,.1f}")
                section.show([table(columns)])
