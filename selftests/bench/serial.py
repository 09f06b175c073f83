# SPDX-License-Identifier: GPL-2.0
"""Measures the serial work that would limit large hosts, where many processes move blocks.

A link has one receiver and one sender at a time, so their work does not spread over CPUs.

1. A profile gives the instructions that the receiver and the sender take for a block.
2. Guests with many CPUs show what share of the blocks the busiest link gets.
3. A trace shows how often each lock is taken. This needs the checking kernel, which is too slow to
   keep all channels busy, and so opens fewer.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from vm import tools
from vm.pair import Pair

from . import lockstat, markdown
from .locks import FOR_US, TRACING, start_tracing
from .report import Section
from .rig import Rig
from .stacks import PERIOD, Sampler, Stack, saving
from .workloads import AS_USER, Work

PROGRAM = f"{AS_USER} $RDS_SELFTESTS/bench/blocks"
SERVER = tools.SERVER["RDMA"]
CPUS, PROCESSES = 16, 64
# The number of blocks that each process moves in each phase. A peer gains a channel every 0.3 s, so
# spreading the load over all channels takes about 5 s.
PROFILED_BLOCKS, SPREADING_BLOCKS, COUNTED_BLOCKS = 60, 500, 100
WARMING_BLOCKS, TRACED_BLOCKS = 30, 10
MOST_INSTRUCTIONS, MOST_SHARE = 500, 1 / 8
LISTED_LOCKS = 8

SECTIONS = {"The receiver": re.compile(r"rds_ib_poll"),
            "The send lock": re.compile(r"rds_ib_(send|pack)\b")}


@dataclass(frozen=True)
class Blocks:
    count: int
    transport = "RDMA"

    def start_server(self, pair: Pair) -> None:
        pair.require("start the servers", f"{PROGRAM} serve {SERVER} {PROCESSES} >/dev/null",
                     [pair.b])

    def run(self, pair: Pair, seconds: int = 0, counting: bool = True) -> Work:
        tools.client_output(pair, f"{PROGRAM} fetch {SERVER} {PROCESSES} {self.count}")
        return Work(PROCESSES * self.count, 0)


def is_within(stack: Stack, section: re.Pattern[str]) -> bool:
    """Returns whether a sample is in `section`. An interrupt does not count for what it stopped."""
    for function in stack:
        if section.match(function):
            return True
        if function.startswith(("asm_common_interrupt", "asm_sysvec", "handle_softirqs")):
            break
    return False


def instructions(pair: Pair) -> dict[str, float]:
    """Returns each section's instructions for a block, from the guest where they are higher."""
    tools.ping(pair, 1, SERVER)
    guests = Sampler(pair).record(Blocks(PROFILED_BLOCKS), 0)
    return {name: max(sum(is_within(stack, section) for stack in stacks)
                      for stacks in guests.values()) * PERIOD / (PROCESSES * PROFILED_BLOCKS)
            for name, section in SECTIONS.items()}


def sent_by_channel(pair: Pair) -> Counter[int]:
    rows = json.loads(tools.client_output(pair, "rds-ctl --json channel")[-1])
    return Counter({row["channel"]: row["tx_messages"] for row in rows})


def spread(pair: Pair) -> Counter[int]:
    """Returns how many blocks each channel carries, once the peer has stopped adding channels."""
    Blocks(0).start_server(pair)
    Blocks(SPREADING_BLOCKS).run(pair)
    before = sent_by_channel(pair)
    Blocks(COUNTED_BLOCKS).run(pair)
    return sent_by_channel(pair) - before


def saved(pair: Pair, file: str) -> dict[str, str]:
    pair.require(f"save {file}", saving(file, "text"), pair.guests)
    return {side: (pair.results / f"text-{side}").read_text() for side in "ab"}


def our_classes(pair: Pair) -> set[str]:
    """Returns the lock classes that moving a block takes, and that belong to our modules."""
    pair.require("count its locks", "sysctl -q kernel.lock_stat=1", pair.guests)
    Blocks(2).start_server(pair)
    Blocks(2).run(pair)
    pair.require("stop counting", "sysctl -q kernel.lock_stat=0", pair.guests)
    taken = {lockstat.bare(name) for text in saved(pair, "/proc/lock_stat").values()
             for name in lockstat.classes(text)}
    pair.sweep()
    pair.unload(pair.guests)
    # The trace has only names, so leave out any name that other code's locks also have.
    lasting = {lockstat.bare(name) for text in saved(pair, "/proc/lock_stat").values()
               for name in lockstat.classes(text)}
    pair.load(("ours", "ours"))
    return {name for name in taken
            if (name not in lasting or FOR_US.search(name)) and lockstat.is_lock(name)}


def trace(pair: Pair) -> tuple[Counter[int], dict[str, str]]:
    """Returns how many blocks each channel carried, and each guest's trace of our locks."""
    classes = our_classes(pair)
    Blocks(0).start_server(pair)
    Blocks(WARMING_BLOCKS).run(pair)
    before = sent_by_channel(pair)
    pair.require("trace its locks", f"set -e; {start_tracing(classes)}", pair.guests)
    Blocks(TRACED_BLOCKS).run(pair)
    pair.require("stop tracing", f": >{TRACING}/set_event", pair.guests)
    return sent_by_channel(pair) - before, saved(pair, f"{TRACING}/trace")


def lock_lines(traces: Mapping[str, str]) -> Iterator[list[str]]:
    """Yields a line of the table for each of the classes whose busiest lock is taken most often."""
    lines = []
    for side, text in traces.items():
        taken = Counter(lockstat.ACQUIRED.findall(text))
        for name in {name for _, name in taken}:
            counts = [count for (_, its), count in taken.items() if its == name]
            lines.append((max(counts), sum(counts), len(counts), name, side))
    for most, total, locks, name, side in sorted(lines, reverse=True)[:LISTED_LOCKS]:
        yield [f"`{name}`", side, f"{total / (PROCESSES * TRACED_BLOCKS):.2f}", str(locks),
               f"{most / total:.1%}", markdown.judged("an eighth", most / total <= MOST_SHARE)]


def serial(rig: Rig, section: Section) -> None:
    with rig.pair(counting=True) as pair:
        costs = instructions(pair)
    section.note("ours", "one link", str(costs))
    with rig.pair(counting=True, cpus=CPUS) as pair:
        blocks = spread(pair)
    share = max(blocks.values()) / blocks.total()
    section.note("ours", "blocks by channel", str(sorted(blocks.values())))
    with rig.pair(counting=True, kernel="debug", cpus=CPUS) as pair:
        traced, traces = trace(pair)
    section.show([
        markdown.table(
            f"Instructions for each 8 KiB block of {PROCESSES} processes. With {CPUS} CPUs they "
            f"used {len(blocks)} channels, and the busiest had {share:.1%} of the blocks.",
            [["", "With one channel", "In the busiest channel", "Target"],
             *([name, f"{cost:,.0f}", f"{cost * share:,.0f}",
                markdown.judged(f"at most {MOST_INSTRUCTIONS}", cost * share <= MOST_INSTRUCTIONS)]
               for name, cost in costs.items())]),
        markdown.table(
            "Our locks in that traffic, by address, on the checking kernel. That used "
            f"{len(traced)} channels, and the busiest had "
            f"{max(traced.values()) / traced.total():.1%} of the blocks. A per-CPU semaphore, such "
            "as `removal_sem`, shows as one lock, though each reader writes only its CPU's count.",
            [["Class", "Guest", "Taken a block", "Locks", "The busiest one's share", "Target"],
             *lock_lines(traces)], words=2)])
