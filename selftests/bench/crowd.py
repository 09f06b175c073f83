# SPDX-License-Identifier: GPL-2.0
"""Runs crowd.c, whose opening comment explains the arguments."""

from dataclasses import dataclass
from math import ceil

from vm import tools
from vm.pair import Pair

PROGRAM = "$RDS_SELFTESTS/bench/crowd"
ADDRESSES_OF_B = 128
MANY_FILES = "ulimit -n 4096"


def add_addresses(pair: Pair, peers: int) -> None:
    of_a = [f"255.{local + 1}" for local in range(ceil(peers / ADDRESSES_OF_B))]
    of_b = [f"0.{number + 1}" for number in range(min(peers, ADDRESSES_OF_B))]
    for guest, hosts in ((pair.a, of_a), (pair.b, of_b)):
        lines = "".join(f"address add 198.19.{host}/16 dev $RDS_IFACE\n" for host in hosts)
        pair.require("add its addresses", f"ip -batch - <<END\n{lines}END", [guest])


@dataclass(frozen=True)
class Crowd:
    transport: str
    peers: int = 1
    ports: int = 1

    def serve(self, pair: Pair) -> None:
        pair.sweep()
        # The previous server holds the ports until it has fully exited.
        pair.require("start its server",
                     f"while pgrep -xr DRS crowd >/dev/null; do sleep 0.1; done; {MANY_FILES}\n"
                     f"{PROGRAM} echo {self.transport} {self.peers} {self.ports}", [pair.b])

    def asking(self, count: int, batch: int, first: int = 0) -> str:
        return f"{PROGRAM} ask {self.transport} {first} {self.peers} {self.ports} {batch} {count}"

    def ask(self, pair: Pair, count: int, batch: int = 1) -> int:
        """Makes `count` round trips, and returns the nanoseconds for which guest a was busy."""
        return int(tools.client_output(pair, f"{MANY_FILES}; {self.asking(count, batch)}")[-1])


def calls(pair: Pair, call: str, transport: str, queued: int, count: int) -> list[int]:
    """Returns the CPU time of each call in nanoseconds. `call` is "close" or "cancel"."""
    return list(map(int, tools.client_output(
        pair, f"{PROGRAM} {call} {transport} {queued} {count}")))
