# SPDX-License-Identifier: GPL-2.0
"""Samples the kernel's call stacks in both guests, with sampler.c."""

import re
import struct
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path

from vm.pair import Pair

from .workloads import Workload

# The instructions between samples. A much shorter period would slow the guests enough to change how
# messages are batched.
PERIOD = 200000
RECORD_SAMPLE = 9
# The kernel's addresses. Higher values in a call chain are perf's context markers.
KERNEL = range(0xffff800000000000, 0xfffffffffffff000)
IDLE = re.compile(r"safe_halt|default_idle")
OURS = re.compile(r".*\[rds")

# The functions of one sample, innermost first. A sample in user space has none.
Stack = tuple[str, ...]


class Symbols:
    def __init__(self, kallsyms: Path):
        fields = sorted(line.split(maxsplit=2) for line in kallsyms.read_text().splitlines())
        self.addresses = [int(address, 16) for address, _, _ in fields]
        self.names = [name.replace("\t", " ") for _, _, name in fields]

    def at(self, address: int) -> str:
        return self.names[bisect(self.addresses, address) - 1]


def chains(records: bytes) -> Iterator[tuple[int, ...]]:
    offset = 0
    while offset < len(records):
        kind, _, size, depth = struct.unpack_from("IHHQ", records, offset)
        if kind == RECORD_SAMPLE:
            yield struct.unpack_from(f"{depth}Q", records, offset + 16)
        offset += size


def busy_stacks(records: bytes, symbols: Symbols) -> list[Stack]:
    """Returns the samples that are not idle, from the first in our modules to the last.

    The samples outside that range are mostly of programs starting up.
    """
    stacks = [tuple(symbols.at(address) for address in chain if address in KERNEL)
              for chain in chains(records)]
    busy = [stack for stack in stacks if not (stack and IDLE.search(stack[0]))]
    ours = [index for index, stack in enumerate(busy) if any(map(OURS.match, stack))]
    return busy[ours[0]:ours[-1] + 1] if ours else []


def saving(source: str, name: str) -> str:
    """Returns a command that copies a file to the host. Large writes save 9P round trips."""
    return f"dd if={source} of=/results/{name}-$RDS_SIDE ibs=64K obs=1M status=none"


class Sampler:
    """Profiles both guests. It reads their symbols once, so it is invalid after a module reload."""

    def __init__(self, pair: Pair):
        self.pair = pair
        pair.require("list its symbols", saving("/proc/kallsyms", "symbols"), pair.guests)
        self.symbols = {side: Symbols(pair.results / f"symbols-{side}") for side in "ab"}

    def record(self, workload: Workload, seconds: int) -> dict[str, list[Stack]]:
        """Runs `workload`, and returns the samples of each guest."""
        pair = self.pair
        pair.sweep()
        workload.start_server(pair)
        pair.require("start sampling", "rm -f samples; mkfifo samples\n"
                     f"$RDS_SELFTESTS/bench/sampler {PERIOD} samples", pair.guests)
        workload.run(pair, seconds, True)
        pair.require("save its samples", saving("samples", "samples"), pair.guests)
        return {side: busy_stacks((pair.results / f"samples-{side}").read_bytes(), symbols)
                for side, symbols in self.symbols.items()}
