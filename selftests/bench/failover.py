# SPDX-License-Identifier: GPL-2.0
"""Measures the pause in traffic when a route fails, and the first round trip to a distant host."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import median

from vm import Failure, tools
from vm.pair import Pair, quoted

from . import markdown
from .report import Section
from .rig import Rig

PROGRAM = "$RDS_SELFTESTS/bench/pause"
CONTENDERS = ("ours", "stock")


@dataclass(frozen=True)
class Row:
    # The argument that selects this row in pause.c.
    name: str
    label: str
    most_ms: int | None = None


ROWS = (Row("own-port", "The sender's port goes down", 100),
        Row("far-port", "The other host's port goes down", 100),
        Row("silence", "The cable falls silent", 1500),
        Row("rdma-silence", "Only RDMA falls silent, and there is no second port", 1500),
        Row("contact", "First contact at a round trip of 600 ms, RDMA"),
        Row("tcp-contact", "First contact at a round trip of 600 ms, TCP"))

# Times in milliseconds, keyed by row and contender. Infinity means that traffic never resumed.
Samples = defaultdict[tuple[Row, str], list[float]]


def measure(pair: Pair, row: Row) -> float:
    pair.run(f"{PROGRAM} {row.name}", pair.guests, tools.TOOL_SECONDS)
    figures = [line for line in pair.a.output if line == "never" or line.isdigit()]
    if pair.a.status or pair.b.status or len(figures) != 1:
        output = "".join(quoted(guest, guest.output) for guest in pair.guests)
        raise tools.CommandFailed(f"{row.name} failed{output}")
    return inf if figures[0] == "never" else float(figures[0])


def shown(ms: float) -> str:
    return "never" if ms == inf else f"{ms:,.0f}"


def line_of(row: Row, contenders: Sequence[str], samples: Samples) -> list[str]:
    runs = [samples[row, contender] for contender in contenders]
    ours, target = samples[row, "ours"], "-"
    if row.most_ms and ours:
        target = markdown.judged(f"at most {row.most_ms:,}", median(ours) <= row.most_ms)
    return [row.label, *(shown(median(its)) if its else "-" for its in runs), target]


def table(contenders: Sequence[str], samples: Samples) -> str:
    return markdown.table(
        "Failover: the longest round trip across a fault that is not mended, and the first to a "
        "new peer. Medians, in milliseconds; never is not within 8 s.",
        [["", *map(str.capitalize, contenders), "Target"],
         *(line_of(row, contenders, samples) for row in ROWS)])


def failover(rig: Rig, section: Section, wanted: Sequence[str], rounds: int) -> None:
    contenders = [name for name in CONTENDERS if name in wanted]
    samples: Samples = defaultdict(list)

    def sample(pair: Pair, row: Row) -> None:
        samples[row, pair.a.modules].append(ms := measure(pair, row))
        section.note(pair.a.modules, row.label, shown(ms))
        section.show([table(contenders, samples)])

    if "ours" in contenders:
        with section.surviving(Failure), rig.pair() as pair:
            for row in ROWS * rounds:
                sample(pair, row)
        if any(inf in samples[row, "ours"] for row in ROWS):
            section.fail("traffic between two of our hosts did not resume")
    # On stock, pause.c does not undo its fault, so each run needs new guests.
    for row in ROWS * rounds if "stock" in contenders else ():
        if inf not in samples[row, "stock"]:
            try:
                with rig.pair(("stock", "stock")) as pair:
                    sample(pair, row)
            except Failure as failure:
                section.note("stock", row.label, str(failure))
