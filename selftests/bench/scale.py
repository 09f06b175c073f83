# SPDX-License-Identifier: GPL-2.0
"""What more peers and more sockets cost, on guests that count instructions."""

from collections.abc import Callable, Sequence

from vm import tools
from vm.pair import Pair

from . import markdown
from .clock import busy_time
from .crowd import PROGRAM, Crowd, add_addresses

PEERS = (25, 256)
# It takes all of a guest's memory at some 130.
MOST_STOCK_PEERS = 25
SOCKETS = (100, 1000)
QUEUED = (1, 10000)
ROUND_TRIPS = 3000
CLOSES = 1000

# Free pages on a CPU's own list are not in MemFree.
USED_KIB = ("sleep 1; awk '/^MemTotal/ { kib += $2 } /^(MemFree|Cached)/ { kib -= $2 } "
            "/ count:/ { kib -= 4 * $2 } END { print kib }' /proc/meminfo /proc/zoneinfo")


def used_kib(pair: Pair) -> int:
    return int(tools.client_output(pair, USED_KIB)[-1])


def cost_of_one(pair: Pair, command: Callable[[int], str], count: int) -> str:
    """In thousands of instructions, beyond those of a run that does it no times."""
    readings = [busy_time(pair)]
    for times in (0, count):
        tools.client_output(pair, command(times))
        readings.append(busy_time(pair))
    start, idle, end = readings
    return f"{(end - idle - (idle - start)) / count / 1000:,.1f}"


def with_peers(pair: Pair, modules: str, crowd: Crowd) -> tuple[str, str]:
    """The cost of a round trip, and all that guest a has come to use, for each peer."""
    if modules == "stock" and crowd.peers > MOST_STOCK_PEERS:
        return "-", "-"
    pair.unload(pair.guests)
    before = used_kib(pair)
    pair.load((modules, modules))
    crowd.start(pair)
    cost = cost_of_one(pair, crowd.ask, ROUND_TRIPS)
    return cost, f"{(used_kib(pair) - before) / crowd.peers:,.0f}"


def with_sockets(pair: Pair, crowd: Crowd) -> str:
    crowd.start(pair)
    return cost_of_one(pair, crowd.ask, ROUND_TRIPS)


def closing(pair: Pair, transport: str, queued: int) -> str:
    return cost_of_one(pair, lambda count: f"{PROGRAM} close {transport} {queued} {count}", CLOSES)


def column(pair: Pair, modules: str, transport: str) -> list[str]:
    costs, memory = zip(*(with_peers(pair, modules, Crowd(transport, peers)) for peers in PEERS))
    cells = [*memory, *costs,
             *(with_sockets(pair, Crowd(transport, ports=ports)) for ports in SOCKETS),
             *(closing(pair, transport, queued) if modules == "ours" else "-"
               for queued in QUEUED)]
    print(f"  {modules:10} {transport}: {' '.join(cells)}")
    return [f"{modules.capitalize()}, {transport}", *cells]


def scale_table(pair: Pair, contenders: Sequence[str]) -> str:
    add_addresses(pair, max(PEERS))
    labels = ["", *(f"KiB for each of {peers} idle peers" for peers in PEERS),
              *(f"A round trip, among {peers} peers" for peers in PEERS),
              *(f"A round trip, among {sockets:,} sockets" for sockets in SOCKETS),
              *(f"Open, send and close, beside {queued:,} queued" for queued in QUEUED)]
    columns = [column(pair, modules, transport) for modules in ("ours", "stock")
               if modules in contenders for transport in tools.SERVER]
    return markdown.table("Memory, and then thousands of instructions. One run each.",
                          [list(line) for line in zip(labels, *columns)])
