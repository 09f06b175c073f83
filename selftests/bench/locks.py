# SPDX-License-Identifier: GPL-2.0
"""Whether all peers share a lock or a work queue, while two CPUs each talk to other peers.

Lock statistics are by class, and so cannot tell one lock for all peers from one for each.
A second pass therefore traces the addresses.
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
# For each round trip. Below this are the locks that opening and closing the sockets takes.
ON_THE_PATH = 0.02
TRACING = "/sys/kernel/tracing"
# The kernel's for our sockets, and Soft-RoCE's for our shared receive queue.
FOR_US = re.compile(r"AF_RDS|srq->")


def traffic(transport: str, trips: int) -> str:
    """A client on each CPU, with a socket and peers of its own. It begins with two greetings."""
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
    """The text of `file` after traffic between the commands `on` and `off`."""
    crowd = Crowd(transport, PEERS)
    crowd.serve(pair)
    crowd.ask(pair, 0)
    return text_of(pair, file, after=f"{on}\n{traffic(transport, trips)}{off}\n")


def count(pair: Pair, transport: str) -> str:
    return observe(pair, transport, COUNTED_TRIPS,
                   "echo 0 >/proc/lock_stat; sysctl -q kernel.lock_stat=1",
                   "sysctl -q kernel.lock_stat=0", "/proc/lock_stat")


def start_tracing(names: Collection[str], more_events: str = "") -> str:
    """The commands that trace the locks of those classes. They end in tracefs."""
    wanted = " || ".join(f'name == "{name}"' for name in sorted(names))
    return (f"mountpoint -q {TRACING} || mount -t tracefs none {TRACING}\n"
            f"cd {TRACING}; : >trace; echo 0 >options/hash-ptr\n"
            f"echo '{wanted}' >events/lock/lock_acquire/filter\n"
            f"echo lock:lock_acquire {more_events} >set_event")


def follow(pair: Pair, transport: str, names: Collection[str]) -> str:
    """Traces those locks, and all work."""
    return observe(pair, transport, TRACED_TRIPS,
                   start_tracing(names, "workqueue:workqueue_queue_work"), ": >set_event", "trace")


def ours_on_the_path(counted: Mapping[str, Counts], lasting: Collection[str]) -> list[str]:
    """A class is ours if it goes with our modules. Those in brackets stand for work and timers."""
    return [name for name, counts in counted.items()
            if (name not in lasting or FOR_US.search(name)) and not name.startswith("(")
            and counts.taken >= ON_THE_PATH * COUNTED_TRIPS]


def sharing(objects: int | None) -> list[str]:
    """How many of a thing the peers used, and whether they all shared one."""
    return [str(objects), "**yes**" if objects == 1 else "no"] if objects else ["?", "?"]


def lock_lines(counted: Mapping[str, Counts], ours: Collection[str],
               trace: str) -> Iterator[list[str]]:
    addresses = lockstat.instances(trace)
    # The trace cannot tell our lock from another's of the same name.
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
