# SPDX-License-Identifier: GPL-2.0
"""Runs crowd.c, which has the meaning of its arguments."""

from dataclasses import dataclass

from vm import tools
from vm.pair import Pair

PROGRAM = "$RDS_SELFTESTS/bench/crowd"
BATCH = 25


def add_addresses(pair: Pair, peers: int) -> None:
    of_b = [f"{number // 256}.{number % 256}" for number in range(1, peers + 1)]
    for guest, hosts in ((pair.a, ["255.1"]), (pair.b, of_b)):
        lines = "".join(f"address add 198.19.{host}/16 dev $RDS_IFACE\n" for host in hosts)
        pair.require("add its addresses", f"ip -batch - <<END\n{lines}END", [guest])


@dataclass(frozen=True)
class Crowd:
    transport: str
    peers: int = 1
    ports: int = 1

    def start(self, pair: Pair) -> None:
        """Starts the server, and greets all of it at once."""
        everyone = self.peers * self.ports
        pair.sweep()
        pair.require("start its server",
                     "while pgrep -xr DRS crowd >/dev/null; do sleep 0.1; done; ulimit -n 4096\n"
                     f"{PROGRAM} echo {self.transport} {self.peers} {self.ports}", [pair.b])
        tools.client_output(pair, self.ask(everyone, batch=everyone))

    def ask(self, count: int, batch: int = BATCH, first: int = 0) -> str:
        return (f"ulimit -n 4096; {PROGRAM} ask {self.transport} {first} {self.peers} "
                f"{self.ports} {batch} {count}")
