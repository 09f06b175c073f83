# SPDX-License-Identifier: GPL-2.0
"""Where the instructions go, from call stacks sampled in guests that count them.

A sample belongs to the innermost frame that has an owner. So a copy or an allocation
counts for whoever asked for it.
"""

import re
import subprocess
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from vm.pair import Pair

from . import markdown
from .measure import connect
from .workloads import ROWS, Workload

PERIOD = 250000
KERNEL = range(0xffff800000000000, 0xfffffffffffff000)
IDLE = re.compile(r"safe_halt|default_idle")
OWNERS = {
    "Ours": re.compile(r".*\[rds"),
    "Soft-RoCE": re.compile(r".*\[(rdma_|ib_)"),
    "TCP, IP, NIC": re.compile(r"_*(tcp|udp|ip|inet|net|netif|napi|dev)_|.*\[virtio"),
    "Scheduling": re.compile(
        r"_*(schedule|try_to_wake_up|queue_work|do_idle|worker_thread|process_one_work)"),
    "Entry, interrupts": re.compile(r"asm_|entry_|handle_softirqs"),
}
PROGRAM, REST = "Program", "Entry, interrupts"
FRAME = re.compile(r"^\.\.\.\.\. +\d+: ([0-9a-f]{16})$", re.MULTILINE)

# The buffer holds a whole run, so that perf itself sleeps through it.
START = (f"rm -f ready stop over; mkfifo ready stop over\n"
         f"(perf record -q -a -g -e cpu-clock -c {PERIOD} -m 32M --kernel-callchains -B "
         "--no-bpf-event --synth=no -o perf.data -- sh -c 'echo >ready; read _ <stop' || "
         "echo failed >ready; echo >over) &\n! grep . ready")
STOP = "echo >stop; cat over; cp perf.data /results/perf-$RDS_SIDE.data"


class Symbols:
    def __init__(self, kallsyms: Path):
        fields = sorted(line.split(maxsplit=2) for line in kallsyms.read_text().splitlines())
        self.addresses = [int(address, 16) for address, _, _ in fields]
        self.names = [name.replace("\t", " ") for _, _, name in fields]

    def at(self, address: int) -> str:
        return self.names[bisect(self.addresses, address) - 1]


def stacks(data: Path, symbols: Symbols) -> Iterator[list[str]]:
    """The kernel's frames of each sample that is neither idle nor perf's, innermost first."""
    dump = subprocess.run(["perf", "report", "-f", "-D", "-i", data], capture_output=True,
                          check=True).stdout.decode(errors="replace")
    for sample in dump.split("PERF_RECORD_SAMPLE")[1:]:
        addresses = (int(text, 16) for text in FRAME.findall(sample))
        stack = [symbols.at(address) for address in addresses if address in KERNEL]
        if "thread: perf" not in sample and not (stack and IDLE.search(stack[0])):
            yield stack


def owner(stack: Sequence[str]) -> str:
    return next((name for frame in stack for name, pattern in OWNERS.items()
                 if pattern.match(frame)), REST if stack else PROGRAM)


def record(pair: Pair, workload: Workload, seconds: int) -> list[list[str]]:
    pair.sweep()
    workload.start_server(pair)
    pair.require("start perf", START, pair.guests)
    workload.run(pair, seconds, True)
    pair.require("stop perf", STOP, pair.guests)
    return [stack for side in "ab" for stack in stacks(pair.results / f"perf-{side}.data",
                                                       Symbols(pair.results / f"symbols-{side}"))]


def list_functions(samples: Sequence[Sequence[str]], path: Path) -> None:
    counts = Counter((owner(stack), stack[0] if stack else "") for stack in samples)
    path.write_text("".join(f"{count / len(samples):6.2%}  {whose:18} {function}\n"
                            for (whose, function), count in counts.most_common()))


def shares_table(pair: Pair, rows: Sequence[str], seconds: int) -> str:
    connect(pair)
    pair.require("list its symbols", "cat /proc/kallsyms >/results/symbols-$RDS_SIDE", pair.guests)
    lines = [["Workload", *OWNERS, PROGRAM, "Samples"]]
    for row in rows:
        samples = record(pair, ROWS[row].rds, seconds)
        list_functions(samples, pair.results / f"profile-{row}.txt")
        counts = Counter(map(owner, samples))
        lines.append([ROWS[row].label,
                      *(f"{counts[name] / len(samples):.0%}" for name in (*OWNERS, PROGRAM)),
                      f"{len(samples):,}"])
        print(f"  {' '.join(lines[-1])}")
    return markdown.table("Shares of the instructions, between two guests with these modules.",
                          lines)
