# SPDX-License-Identifier: GPL-2.0
"""Which locks messages take, while the checking kernel's two CPUs each talk to other peers."""

import re

from vm import tools
from vm.pair import Pair
from vm.stage import TOP

from . import markdown
from .crowd import Crowd, add_addresses

PEERS_A_CPU = 4
ROUND_TRIPS_A_CPU = 500
# Lockdep names a class after what initialised it, and numbers those that share a name.
LOCK = re.compile(r"(?:_init|init_rwsem|init_waitqueue_head|DEFINE_MUTEX|DEFINE_SPINLOCK)"
                  r"\(([^(),]+)\);")
CLASS = re.compile(r" *(\S+): +\d+ +(\d+)(?: +[\d.]+){5} +(\d+) ")
SUFFIX = re.compile(r"(#\d+)?(/\d+)?(-[RW])?$")
# Soft-RoCE's, but only a user of a shared queue meets it.
SHARED_QUEUE = "&srq->rq.producer_lock"


def names_of_ours() -> set[str]:
    return {SHARED_QUEUE, *(name for source in (TOP / "net/rds").rglob("*.c")
                            for name in LOCK.findall(source.read_text()))}


def statistics(pair: Pair, transport: str) -> dict[str, tuple[int, int]]:
    """By class, in guest a: its acquisitions, and how many of them had to wait."""
    Crowd(transport, 2 * PEERS_A_CPU).start(pair)
    half = Crowd(transport, PEERS_A_CPU)
    clients = "".join(f"(taskset -pc {cpu} $BASHPID >/dev/null; "
                      f"{half.ask(ROUND_TRIPS_A_CPU, PEERS_A_CPU, cpu * PEERS_A_CPU)}) & c{cpu}=$!\n"
                      for cpu in (0, 1))
    tools.client_output(pair, f"set -e; echo 0 >/proc/lock_stat; sysctl -q kernel.lock_stat=1\n"
                              f"{clients}wait $c0; wait $c1; sysctl -q kernel.lock_stat=0\n"
                              f"cat /proc/lock_stat >/results/locks-{transport}")
    lines = (pair.results / f"locks-{transport}").read_text().splitlines()
    ours = names_of_ours()
    return {found[1]: (int(found[3]), int(found[2])) for found in map(CLASS.match, lines)
            if found and SUFFIX.sub("", found[1], 1) in ours}


def locks_table(pair: Pair) -> str:
    add_addresses(pair, 2 * PEERS_A_CPU)
    runs = [statistics(pair, transport) for transport in tools.SERVER]
    lines = [[f"`{name}`", *(f"{count:,}" for run in runs for count in run.get(name, (0, 0)))]
             for name in sorted({name for run in runs for name in run})]
    heading = ["Lock", *(f"{transport}: {what}" for transport in tools.SERVER
                         for what in ("taken", "waited for"))]
    return markdown.table(f"Locks in {2 * ROUND_TRIPS_A_CPU:,} round trips, by class.",
                          [heading, *lines])
