# SPDX-License-Identifier: GPL-2.0
"""Sorts the profile's samples by the layer that ran them.

A sample belongs to the innermost function that is known to be part of a layer. So a copy or an
allocation counts for the layer that asked for it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from vm import tools
from vm.pair import Pair

from . import markdown
from .measure import connect, redialling
from .report import Section
from .stacks import OURS, Sampler, Stack
from .workloads import ROWS

OWN, CALLED = "Our code", "Called by it"
REST, PROGRAM = "Rest of the kernel", "Program"
OWNERS = {
    CALLED: OURS,
    "Soft-RoCE": re.compile(r".*\[(rdma_|ib_)"),
    "TCP, IP, NIC": re.compile(r"_*(tcp|udp|ip|inet|net|netif|napi|dev)_|.*\[virtio"),
    "Scheduling": re.compile(r"_*(schedule|try_to_wake_up|queue_work|queue_delayed_work"
                             r"|mod_delayed_work|do_idle|worker_thread|process_one_work)"),
    # The search stops at an interrupt, whose work does not belong to the code that it interrupted.
    REST: re.compile(r"asm_(common_interrupt|sysvec)|handle_softirqs"),
}
COLUMNS = (OWN, *OWNERS, PROGRAM)
IN_TABLE, IN_LISTING = 4, 40

# The samples of both guests together, keyed by row.
Profiles = Mapping[str, Sequence[Stack]]


def owner(stack: Stack) -> str:
    if not stack:
        return PROGRAM
    if OURS.match(stack[0]):
        return OWN
    return next((name for function in stack for name, pattern in OWNERS.items()
                 if pattern.match(function)), REST)


def innermost(stacks: Iterable[Stack]) -> Counter[str]:
    return Counter(stack[0] for stack in stacks if stack)


def charged_to_ours(stacks: Iterable[Stack]) -> Counter[str]:
    """Counts the samples of each of our functions, including the kernel's helpers that it calls."""
    return Counter(next(filter(OURS.match, stack)) for stack in stacks
                   if owner(stack) in (OWN, CALLED))


def leaders(counts: Counter[str], total: int) -> str:
    return ", ".join(f"`{function.split()[0]}` {count / total:.1%}"
                     for function, count in counts.most_common(IN_TABLE))


def tables(profiles: Profiles) -> list[str]:
    shares = [["Workload", *COLUMNS, "Samples"]]
    functions = [["Workload", "Of all", "Of ours, with what they call"]]
    for row, stacks in profiles.items():
        counts, total = Counter(map(owner, stacks)), len(stacks)
        shares.append([ROWS[row].label, *(f"{counts[name] / total:.1%}" for name in COLUMNS),
                       f"{total:,}"])
        functions.append([ROWS[row].label, leaders(innermost(stacks), total),
                          leaders(charged_to_ours(stacks), total)])
    return [markdown.table("Shares of the instructions of both guests. Ours are the first two "
                           "columns.", shares),
            markdown.table("The functions with the largest shares.", functions, words=3)]


def listing(guests: Mapping[str, Sequence[Stack]]) -> str:
    """Returns longer rankings than the tables have room for, separately for each guest."""
    total = sum(map(len, guests.values()))
    lines = []
    for side, stacks in guests.items():
        rankings = {"owners": Counter(map(owner, stacks)),
                    "functions": Counter(f"{stack[0]}  ({owner(stack)})"
                                         for stack in stacks if stack),
                    "ours, with what they call": charged_to_ours(stacks)}
        for title, counts in rankings.items():
            lines += [f"Guest {side}: {title}",
                      *(f"{count / total:7.2%}  {name}"
                        for name, count in counts.most_common(IN_LISTING)), ""]
    return "\n".join(lines)


def folded(guests: Mapping[str, Sequence[Stack]]) -> str:
    """Returns every stack, outermost function first, in the folded format of flame graphs."""
    counts = Counter(";".join([side, *reversed(stack)])
                     for side, stacks in guests.items() for stack in stacks)
    return "".join(f"{stack} {count}\n" for stack, count in counts.most_common())


def profile(pair: Pair, section: Section, rows: Sequence[str], seconds: int) -> None:
    connect(pair, rows)
    sampler = Sampler(pair)
    profiles: dict[str, list[Stack]] = {}
    for row in rows:
        with section.surviving(tools.CommandFailed):
            guests = redialling(lambda: sampler.record(ROWS[row].rds, seconds))
            if not any(guests.values()):
                raise tools.CommandFailed(f"no sample of {row} is in our modules")
            profiles[row] = guests["a"] + guests["b"]
            section.save(f"profile-{row}.txt", listing(guests))
            section.save(f"profile-{row}.folded", folded(guests))
            section.note("ours", row, f"{len(profiles[row]):,} samples")
            section.show(tables(profiles))
