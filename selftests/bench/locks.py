# SPDX-License-Identifier: GPL-2.0
"""Finds locks and work queues that all peers share, while two CPUs talk to different peers.

Lock statistics are kept by class, so they cannot tell one lock for all peers from one lock for each
peer. A second pass therefore traces the locks' addresses.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from vm import tools
from vm.pair import Pair

from . import lockstat, markdown
from .crowd import Crowd, add_addresses
from .lockstat import Counts
from .report import Section
from .stacks import saving

CPUS, PEERS_A_CPU = 2, 4
PEERS = CPUS * PEERS_A_CPU
COUNTED_TRIPS, TRACED_TRIPS = 600, 200
# A lock is on the data path if it is taken at least this often for each round trip. This leaves out
# the locks that are taken only to open and close the sockets.
ON_THE_PATH = 0.02
TRACING = "/sys/kernel/tracing"
# Matches locks that other code defines but takes for us: the kernel's for our sockets, and
# Soft-RoCE's for our shared receive queue.
FOR_US = re.compile(r"AF_RDS|srq->")


def traffic(transport: str, trips: int) -> str:
    """Returns a script that runs a client on each CPU, with its own socket and peers.

    A client warms up with two round trips to each peer, which count towards `trips`.
    """
    client = Crowd(transport, PEERS_A_CPU)
    count = trips // CPUS - 2 * PEERS_A_CPU
    return "".join([
        *(f"taskset -c {cpu} {client.asking(count, PEERS_A_CPU, cpu * PEERS_A_CPU)} & c{cpu}=$!\n"
          for cpu in range(CPUS)),
        *(f"wait $c{cpu}\n" for cpu in range(CPUS))])


def text_of(pair: Pair, file: str, after: str = "") -> str:
    tools.client_output(pair, f"set -e\n{after}{saving(file, 'text')}")
    return (pair.results / "text-a").read_text()


def observe(pair: Pair, transport: str, trips: int, on: str, off: str, file: str) -> str:
    """Runs traffic between the commands `on` and `off`, and then returns the text of `file`."""
    crowd = Crowd(transport, PEERS)
    crowd.serve(pair)
    crowd.ask(pair, 0)
    return text_of(pair, file, after=f"{on}\n{traffic(transport, trips)}{off}\n")


def count(pair: Pair, transport: str) -> str:
    return observe(pair, transport, COUNTED_TRIPS,
                   "echo 0 >/proc/lock_stat; sysctl -q kernel.lock_stat=1",
                   "sysctl -q kernel.lock_stat=0", "/proc/lock_stat")


def start_tracing(names: Collection[str], more_events: str = "") -> str:
    """Returns a script that traces the lock classes `names`. It changes directory to tracefs."""
    wanted = " || ".join(f'name == "{name}"' for name in sorted(names))
    return (f"mountpoint -q {TRACING} || mount -t tracefs none {TRACING}\n"
            f"cd {TRACING}; : >trace; echo 0 >options/hash-ptr\n"
            f"echo '{wanted}' >events/lock/lock_acquire/filter\n"
            f"echo lock:lock_acquire {more_events} >set_event")


def follow(pair: Pair, transport: str, names: Collection[str]) -> str:
    """Returns a trace of the lock classes `names`, and of all work that is queued."""
    return observe(pair, transport, TRACED_TRIPS,
                   start_tracing(names, "workqueue:workqueue_queue_work"), ": >set_event", "trace")


def ours_on_the_path(counted: Mapping[str, Counts], lasting: Collection[str]) -> list[str]:
    """Returns our lock classes that are on the data path.

    `lasting` has the classes that remain after our modules are unloaded, and so are not ours.
    """
    return [name for name, counts in counted.items()
            if (name not in lasting or FOR_US.search(name)) and lockstat.is_lock(name)
            and counts.taken >= ON_THE_PATH * COUNTED_TRIPS]


def sharing(objects: int | None) -> list[str]:
    """Returns two cells: the number of distinct objects, and whether all peers shared one."""
    return [str(objects), "**yes**" if objects == 1 else "no"] if objects else ["?", "?"]


def lock_lines(counted: Mapping[str, Counts], ours: Collection[str],
               trace: str) -> Iterator[list[str]]:
    addresses = lockstat.instances(trace)
    # The trace has only names, so it cannot tell our lock from another of the same name.
    foreign = {lockstat.bare(name) for name, counts in counted.items()
               if name not in ours and counts.taken >= ON_THE_PATH * COUNTED_TRIPS}
    for name in sorted(ours, key=lambda name: -counted[name].taken):
        counts, bare = counted[name], lockstat.bare(name)
        yield [f"`{name}`", f"{counts.taken / COUNTED_TRIPS:.2f}", f"{counts.bounced:,}",
               f"{counts.waited:,}",
               *sharing(None if bare in foreign else len(addresses.get(bare, ())))]


def work_lines(trace: str) -> Iterator[list[str]]:
    for (function, queue), times in sorted(lockstat.our_work(trace).items()):
        items, pools = {time.item for time in times}, {time.cpu for time in times}
        if len(times) >= ON_THE_PATH * TRACED_TRIPS:
            yield [f"`{function}`", f"`{queue}`", f"{len(times) / TRACED_TRIPS:.2f}",
                   str(len(items)), "unbound" if -1 in pools else str(len(pools)),
                   "**yes**" if 1 in (len(items), len(pools)) else "no"]


def tables(transport: str, counted: Mapping[str, Counts], ours: Collection[str],
           trace: str) -> list[str]:
    return [markdown.table(
                f"{transport}: our locks in guest a, in {COUNTED_TRIPS:,} round trips from {CPUS} "
                f"CPUs to {PEERS} peers, on the checking kernel. Target: none shared by all.",
                [["Class", "Taken a round trip", "Changed CPU", "Waited for", "Locks",
                  "Shared by all"], *lock_lines(counted, ours, trace)]),
            markdown.table(
                f"{transport}: our work in that traffic. Target: no item or pool shared by all.",
                [["Function", "Work queue", "Queued a round trip", "Items", "Pools of workers",
                  "Shared by all"], *work_lines(trace)], words=2)]


def examine(pair: Pair, section: Section, transport: str) -> list[str]:
    statistics = count(pair, transport)
    section.save(f"lock_stat-{transport}.txt", statistics)
    section.note("ours", transport, "counted")
    counted = lockstat.classes(statistics)

    pair.unload(pair.guests)
    ours = ours_on_the_path(counted, lockstat.classes(text_of(pair, "/proc/lock_stat")))
    pair.load(("ours", "ours"))
    if not ours:
        raise tools.CommandFailed(f"the statistics for {transport} have no lock of ours")

    trace = follow(pair, transport, set(map(lockstat.bare, ours)))
    section.save(f"trace-{transport}.txt", trace)
    section.note("ours", transport, "traced")
    return tables(transport, counted, ours, trace)


def locks(pair: Pair, section: Section) -> None:
    add_addresses(pair, PEERS)
    for transport in tools.SERVER:
        with section.surviving(tools.CommandFailed):
            section.show([*section.texts, *examine(pair, section, transport)])
