# SPDX-License-Identifier: GPL-2.0
"""Measures each row with each contender, either by the clock or in instructions.

A row is a workload (see workloads.py). A contender is what runs it: our modules, stock, one of
each, or raw verbs or TCP. In a turn, one contender runs all of its rows.

By the clock, a round gives every contender a turn, and the next round reverses their order. The
host's speed drifts, so only figures from one run are comparable.

To count instructions, the guests run under QEMU's -icount shift=0, where their clocks advance a
nanosecond for each instruction. A row's cost is the guests' busy time, less that of a run that
sends nothing, divided by the units completed. This has two limits:

- Idle time is known only in ticks, so each reading is off by up to 10 million instructions.
- Messages that are still queued at the end are paid for but not counted. That counts against our
  modules when stock sends them small messages, since our receive buffer is the larger.

Rates from guests that count instructions mean nothing, and are not shown.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from vm import Failure, tools
from vm.pair import Pair

from .clock import busy_time
from .keys import Costs, sample_keys
from .report import Section
from .rig import Rig
from .workloads import PINGS, ROWS, Work, Workload, qperf_command, serve_qperf

# The modules of guests a and b for each contender. "raw" runs with whichever are loaded.
MODULES = {"ours": ("ours", "ours"), "stock": ("stock", "stock"),
           "ours+stock": ("ours", "stock"), "stock+ours": ("stock", "ours")}
# Contenders that are compared run one after the other, since the host's speed drifts.
CONTENDERS = ("raw", *MODULES)
MIXED = ("ours+stock", "stock+ours")
# qperf sometimes connects before its own server listens, by rdma_cm for a raw test and by TCP for
# an RDS test. Nothing has been measured by then, so the run can be repeated.
EARLY_DIAL = re.compile(r"rejected|connect failed: Connection refused", re.IGNORECASE)
EARLY_DIAL_TRIES = 10
# After a hang or a crash, new guests take the remaining turns.
MOST_FAILED_BOOTS = 3

T = TypeVar("T")
# The samples, keyed by row and contender. A run that failed is None.
Samples = defaultdict[tuple[str, str], list[float | None]]


@dataclass(frozen=True)
class Plan:
    rows: Sequence[str]
    # The rows that also run with a stock peer.
    mixed_rows: Sequence[str]
    keys: bool
    contenders: Sequence[str]
    rounds: int
    seconds: int
    counting: bool

    def turns(self) -> list[str]:
        """Returns the contenders in turn order. Each round reverses it, so drift favours none."""
        busy = [name for name in self.contenders if self.rows_of(name) or self.has_keys(name)]
        return [name for number in range(self.rounds) for name in busy[::-1 if number % 2 else 1]]

    def rows_of(self, contender: str) -> list[str]:
        rows = self.mixed_rows if contender in MIXED else self.rows
        return [row for row in rows if workload_of(row, contender)]

    def has_keys(self, contender: str) -> bool:
        return self.keys and contender in ("ours", "stock")


def workload_of(name: str, contender: str) -> Workload | None:
    row = (ROWS | PINGS)[name]
    if contender == "raw":
        return row.raw
    return row.stock if row.stock and "stock" in MODULES[contender] else row.rds


def cost_of_measuring(pair: Pair) -> int:
    """Returns the instructions that a run with no traffic takes, once the programs are cached."""
    serve_qperf(pair)
    readings = []
    for _ in range(3):
        tools.client_output(pair, qperf_command("RDMA", "conf"))
        readings.append(busy_time(pair))
    pair.sweep()
    return readings[-1] - readings[-2]


def connect(pair: Pair, rows: Iterable[str]) -> None:
    """Brings the links up beforehand, so that no row pays for connecting."""
    for transport in sorted({(ROWS | PINGS)[row].rds.transport for row in rows}):
        tools.ping(pair, 1, tools.SERVER[transport])


def redialling(run: Callable[[], T]) -> T:
    for _ in range(EARLY_DIAL_TRIES - 1):
        try:
            return run()
        except tools.CommandFailed as failure:
            if not EARLY_DIAL.search(str(failure)):
                raise
    return run()


class Bench:
    def __init__(self, plan: Plan, section: Section):
        self.plan = plan
        self.section = section
        self.overhead = 0
        self.samples: Samples = defaultdict(list)
        self.stream_rates: Samples = defaultdict(list)
        self.costs: Costs = defaultdict(list)

    def measure(self, pair: Pair, workload: Workload) -> Work:
        counting = self.plan.counting
        pair.sweep()
        workload.start_server(pair)
        before = busy_time(pair) if counting else 0
        work = workload.run(pair, self.plan.seconds, counting)
        if not work.count:
            raise tools.CommandFailed("nothing arrived")
        if counting:
            return Work(work.count, (busy_time(pair) - before - self.overhead) / work.count)
        return work

    def attempt(self, contender: str, what: str, run: Callable[[], T]) -> T | None:
        """Returns the result of `run`, or None if it fails.

        A failure between two of our hosts fails the benchmark. Any other only loses one sample.
        """
        try:
            return redialling(run)
        except tools.CommandFailed as failure:
            if contender == "ours":
                self.section.fail(f"{what}: {failure}")
            else:
                self.section.note(contender, what, str(failure))
            return None

    def sample(self, pair: Pair, contender: str, workload: Workload, rows: Sequence[str]) -> None:
        what = ", ".join(rows)
        work = self.attempt(contender, what, lambda: self.measure(pair, workload))
        if work:
            unit = ("instructions each" if self.plan.counting else
                    "us" if rows[0] in PINGS else "a second")
            self.section.note(contender, what, f"{work.figure:,.0f} {unit}")
        for row in rows:
            self.samples[row, contender].append(work.figure if work else None)
            self.stream_rates[row, contender].append(work.stream_rate if work else None)

    def take_turn(self, pair: Pair, contender: str, publish: Callable[[], None]) -> None:
        rows = self.plan.rows_of(contender)
        if contender != "raw":
            pair.switch_to(MODULES[contender])
            connect(pair, rows)
        # Rows that have the same workload for this contender share one run.
        workloads = [workload_of(row, contender) for row in rows]
        for workload in filter(None, dict.fromkeys(workloads)):
            self.sample(pair, contender, workload,
                        [row for row, its in zip(rows, workloads) if its == workload])
            publish()
        if self.plan.has_keys(contender):
            self.attempt(contender, "memory",
                         lambda: sample_keys(pair, self.section, self.plan.counting, self.costs))
            publish()

    def run(self, rig: Rig, publish: Callable[[], None]) -> None:
        """Takes all turns, with new guests where needed, and calls `publish` after each sample."""
        turns = deque(self.plan.turns())
        failed_boots = 0
        while (left := len(turns)) and failed_boots < MOST_FAILED_BOOTS:
            failed_boots += 1
            first = next((MODULES[name] for name in turns if name in MODULES), MODULES["stock"])
            with self.section.surviving(Failure), rig.pair(first, self.plan.counting) as pair:
                if self.plan.counting and self.plan.rows:
                    self.overhead = cost_of_measuring(pair)
                while turns and (turns[0] == "raw" or rig.can_switch(pair, MODULES[turns[0]])):
                    self.take_turn(pair, turns.popleft(), publish)
                failed_boots -= 1
            # A failure before the first turn, such as in the build, would only happen again.
            if len(turns) == left:
                return
