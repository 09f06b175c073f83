# SPDX-License-Identifier: GPL-2.0
"""Takes samples in turns: of rates by the clock, or of instructions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vm import tools
from vm.pair import IPV4, TCP_ONLY, Pair, Setup, booted
from vm.stage import Stage

from .keys import Costs, sample_keys
from .workloads import QPERF_PORT, ROWS, Workload, qperf

CONTENDERS = ("ours", "stock", "raw")
CLOCK = re.compile(r"(now at|idle_sleeptime|iowait_sleeptime)\D*(\d+) nsecs")
# qperf sometimes dials before its own server listens: by rdma_cm for a raw
# test, and by TCP for an RDS test. Nothing has been measured by then.
EARLY_DIAL = re.compile(r"rejected|connect failed: Connection refused", re.IGNORECASE)
EARLY_DIAL_TRIES = 10

# By row and contender. A run that failed is None.
Samples = dict[tuple[str, str], list[float | None]]


@dataclass(frozen=True)
class Plan:
    rows: Sequence[str]
    memory: bool
    contenders: Sequence[str]
    rounds: int
    seconds: int
    rdma_parameters: str
    counting: bool


def busy_time(pair: Pair) -> int:
    """The nanoseconds for which the guests have not been idle, interrupts included."""
    pair.require("read its clock", "grep -E '^now at|_sleeptime' /proc/timer_list", pair.guests)
    readings = CLOCK.findall("\n".join(pair.a.output + pair.b.output))
    return sum(int(value) if name == "now at" else -int(value) for name, value in readings)


def cost_of_measuring(pair: Pair) -> int:
    """The instructions of a run that sends nothing, once the programs are cached."""
    pair.serve("qperf", QPERF_PORT)
    readings = []
    for _ in range(3):
        qperf(pair, "conf")
        readings.append(busy_time(pair))
    pair.sweep()
    return readings[-1] - readings[-2]


class Bench:
    def __init__(self, pair: Pair, plan: Plan):
        self.pair = pair
        self.plan = plan
        self.overhead = cost_of_measuring(pair) if plan.counting and plan.rows else 0

    def load(self, modules: str) -> None:
        if self.pair.a.modules != modules:
            self.pair.switch_to(modules)
        # Connecting is no part of any row.
        for addresses in (IPV4, TCP_ONLY) if self.plan.rows else ():
            tools.ping(self.pair, 1, addresses["b"])

    def measure(self, workload: Workload) -> float:
        pair, counting = self.pair, self.plan.counting
        pair.sweep()
        workload.start_server(pair)
        before = busy_time(pair) if counting else 0
        work = workload.run(pair, self.plan.seconds, counting)
        if not work.count:
            raise tools.CommandFailed("nothing arrived")
        return (busy_time(pair) - before - self.overhead) / work.count if counting else work.rate

    def measure_with_redials(self, workload: Workload) -> float:
        for _ in range(EARLY_DIAL_TRIES - 1):
            try:
                return self.measure(workload)
            except tools.CommandFailed as failure:
                if not EARLY_DIAL.search(str(failure)):
                    raise
        return self.measure(workload)

    def sample(self, name: str, contender: str) -> float | None:
        """A run of ours must succeed. Another's failure costs only that sample."""
        row = ROWS[name]
        try:
            value = self.measure_with_redials(row.workload(contender))
        except tools.CommandFailed as failure:
            if contender == "ours":
                raise
            print(f"  {contender:5} {row.label}: {failure}")
            return None
        unit = "instructions each" if self.plan.counting else "a second"
        print(f"  {contender:5} {row.label}: {value:,.0f} {unit}")
        return value

    def sample_memory(self, costs: Costs) -> None:
        try:
            sample_keys(self.pair, self.plan.counting, costs)
        except tools.CommandFailed as failure:
            if self.pair.a.modules == "ours":
                raise
            print(f"  stock memory: {failure}")


def take_samples(stage: Stage, plan: Plan) -> tuple[Samples, Costs]:
    first = "ours" if plan.contenders[0] == "ours" else "stock"
    setup = Setup((first, first), plan.rdma_parameters, count_instructions=plan.counting)
    samples: Samples = defaultdict(list)
    costs: Costs = defaultdict(list)
    with booted(stage, setup) as pair:
        bench = Bench(pair, plan)
        for number in range(plan.rounds):
            print(f"round {number + 1} of {plan.rounds}")
            # There and back, so that a drift in the host's speed favours nobody.
            for contender in plan.contenders[::-1 if number % 2 else 1]:
                if contender != "raw":
                    bench.load(contender)
                for row in plan.rows:
                    samples[row, contender].append(bench.sample(row, contender))
                if plan.memory and contender != "raw":
                    bench.sample_memory(costs)
    return samples, costs
