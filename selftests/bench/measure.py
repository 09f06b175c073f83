# SPDX-License-Identifier: GPL-2.0
"""Takes samples in turns: of figures by the clock, or of instructions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vm import tools
from vm.pair import Pair

from .clock import busy_time
from .keys import Costs, sample_keys
from .workloads import PINGS, QPERF_PORT, ROWS, Row, Workload, qperf_command

# The modules of guests a and b. Raw runs with whichever are loaded.
MODULES = {"ours": ("ours", "ours"), "ours+stock": ("ours", "stock"),
           "stock+ours": ("stock", "ours"), "stock": ("stock", "stock")}
CONTENDERS = (*MODULES, "raw")
MIXED = ("ours+stock", "stock+ours")
# qperf sometimes dials before its own server listens: by rdma_cm for a raw
# test, and by TCP for an RDS test. Nothing has been measured by then.
EARLY_DIAL = re.compile(r"rejected|connect failed: Connection refused", re.IGNORECASE)
EARLY_DIAL_TRIES = 10

# By row and contender. A run that failed is None.
Samples = defaultdict[tuple[str, str], list[float | None]]


@dataclass(frozen=True)
class Plan:
    rows: Sequence[str]
    keys: bool
    contenders: Sequence[str]
    rounds: int
    seconds: int
    counting: bool


def cost_of_measuring(pair: Pair) -> int:
    """The instructions of a run that sends nothing, once the programs are cached."""
    pair.serve("qperf", QPERF_PORT)
    readings = []
    for _ in range(3):
        tools.client_output(pair, qperf_command("RDMA", "conf"))
        readings.append(busy_time(pair))
    pair.sweep()
    return readings[-1] - readings[-2]


def connect(pair: Pair) -> None:
    """That is no part of any row."""
    for address in tools.SERVER.values():
        tools.ping(pair, 1, address)


def workload_of(row: Row, contender: str) -> Workload | None:
    if contender == "raw":
        return row.raw
    return row.stock if row.stock and MODULES[contender][0] == "stock" else row.rds


class Bench:
    def __init__(self, pair: Pair, plan: Plan):
        self.pair = pair
        self.plan = plan
        self.overhead = cost_of_measuring(pair) if plan.counting and plan.rows else 0
        self.samples: Samples = defaultdict(list)
        self.costs: Costs = defaultdict(list)

    def measure(self, workload: Workload) -> float:
        pair, counting = self.pair, self.plan.counting
        pair.sweep()
        workload.start_server(pair)
        before = busy_time(pair) if counting else 0
        work = workload.run(pair, self.plan.seconds, counting)
        if not work.count:
            raise tools.CommandFailed("nothing arrived")
        return (busy_time(pair) - before - self.overhead) / work.count if counting else work.figure

    def measure_with_redials(self, workload: Workload) -> float:
        for _ in range(EARLY_DIAL_TRIES - 1):
            try:
                return self.measure(workload)
            except tools.CommandFailed as failure:
                if not EARLY_DIAL.search(str(failure)):
                    raise
        return self.measure(workload)

    def sample(self, name: str, contender: str) -> None:
        """A run between two of ours must succeed. Another's failure costs only that sample."""
        workload = workload_of((ROWS | PINGS)[name], contender)
        if not workload:
            return
        try:
            value = self.measure_with_redials(workload)
        except tools.CommandFailed as failure:
            if contender == "ours":
                raise
            print(f"  {contender:10} {name}: {failure}")
            self.samples[name, contender].append(None)
            return
        print(f"  {contender:10} {name}: {value:,.0f}")
        self.samples[name, contender].append(value)

    def sample_keys(self) -> None:
        try:
            sample_keys(self.pair, self.plan.counting, self.costs)
        except tools.CommandFailed as failure:
            if self.pair.a.modules == "ours":
                raise
            print(f"  stock keys: {failure}")

    def take_turn(self, contender: str) -> None:
        alike = contender in ("ours", "stock")
        if contender != "raw":
            self.pair.switch_to(MODULES[contender])
            connect(self.pair)
        for name in self.plan.rows:
            if alike or name in ROWS:
                self.sample(name, contender)
        if self.plan.keys and alike:
            self.sample_keys()

    def run(self) -> None:
        for number in range(self.plan.rounds):
            print(f"round {number + 1} of {self.plan.rounds}")
            # There and back, so that a drift in the host's speed favours nobody.
            for contender in self.plan.contenders[::-1 if number % 2 else 1]:
                self.take_turn(contender)
