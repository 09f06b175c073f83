# SPDX-License-Identifier: GPL-2.0
"""The rows of the table, and the programs that produce their load."""

import re
from dataclasses import dataclass
from typing import Protocol

from vm import tools
from vm.pair import IPV4, TCP_ONLY, Pair

QPERF_PORT = 19765
QPERF_FIGURE = re.compile(r"\s*(\w+)\s*=\s*(\d+(?:\.\d+)?)(?: |$)")
KIB = 1024
# A second holds so few transfers that starting rds-stress would show in each.
COOKIE_STRETCH = 3


@dataclass(frozen=True)
class Work:
    """What a run got done, in its row's unit."""

    count: float
    rate: float


class Workload(Protocol):
    def start_server(self, pair: Pair) -> None: ...

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work: ...


def qperf(pair: Pair, arguments: str, server: str = IPV4["b"]) -> dict[str, float]:
    output = tools.client_output(pair, f"timeout 60 qperf {server} -to 30 {arguments}")
    return {found[1]: float(found[2]) for found in map(QPERF_FIGURE.match, output) if found}


@dataclass(frozen=True)
class Qperf:
    test: str
    size: int
    # Guests that count instructions have clocks of their own. A receiver whose
    # time is up first still takes a whole queue of messages, and counts none of
    # them. Where qperf can, it therefore sends this many instead.
    messages: int = 0
    # Its address chooses the transport of an RDS test.
    server: str = IPV4["b"]

    def start_server(self, pair: Pair) -> None:
        pair.serve("qperf", QPERF_PORT)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        length = f"-n {self.messages}" if counting and self.messages else f"-t {seconds}"
        manager = "-cm1" if self.test.startswith("rc_") else ""
        figures = qperf(pair, f"-uu -e 6 -vvs {manager} {length} -m {self.size} {self.test}",
                        self.server)
        if "latency" in figures:
            return Work(figures.get("loc_recv_msgs", 0), 1e9 / (2 * figures["latency"]))
        return Work(figures.get("recv_msgs", 0), figures.get("msg_rate", 0))


@dataclass(frozen=True)
class Cookies:
    """Guest a registers a buffer, b writes all of it, and a releases it."""

    size: int
    depth: int
    flags: str = ""

    def start_server(self, pair: Pair) -> None:
        tools.start_passive_stress(pair)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        report = tools.active_stress(
            pair, f"-T {COOKIE_STRETCH * seconds} -o -q 64 -a 64 -M 2 -D {self.size} "
                  f"-d {self.depth} {self.flags}")
        return Work(report["total"]["peer_rdma_writes"], report["per_second"]["peer_rdma_writes"])


@dataclass(frozen=True)
class Row:
    title: str
    rds: Workload
    raw: Workload
    transport: str = "RDMA"
    # In place of `rds`, where stock must do the same job another way.
    stock: Workload | None = None

    def workload(self, contender: str) -> Workload:
        return {"ours": self.rds, "stock": self.stock or self.rds, "raw": self.raw}[contender]

    @property
    def label(self) -> str:
        return f"{self.transport}, {self.title}"


def stream(title: str, size: int, messages: int) -> Row:
    return Row(f"{title} stream", Qperf("rds_bw", size), Qperf("rc_bw", size, messages))


def cookies(title: str, size: int, depth: int) -> Row:
    return Row(f"{title} register, write, release; {depth} in flight",
               Cookies(size, depth), Qperf("rc_rdma_write_bw", size))


def windows(title: str, size: int, depth: int) -> Row:
    classic = cookies(title, size, depth)
    return Row(f"{title} bind, write, unbind; {depth} in flight",
               Cookies(size, depth, "--windows"), classic.raw, stock=classic.rds)


def over_tcp(title: str, kind: str, size: int) -> Row:
    server = TCP_ONLY["b"]
    return Row(title, Qperf(f"rds_{kind}", size, server=server),
               Qperf(f"tcp_{kind}", size, server=server), "TCP")


ROWS = {
    "rtt": Row("64 B round trip", Qperf("rds_lat", 64), Qperf("rc_lat", 64)),
    "256": stream("256 B", 256, 20000),
    "8k": stream("8 KiB", 8 * KIB, 5000),
    "64k": stream("64 KiB", 64 * KIB, 1500),
    "rdma8k": cookies("8 KiB", 8 * KIB, 1),
    "rdma8k16": cookies("8 KiB", 8 * KIB, 16),
    "window8k16": windows("8 KiB", 8 * KIB, 16),
    "rdma256k": cookies("256 KiB", 256 * KIB, 1),
    "rdma256k16": cookies("256 KiB", 256 * KIB, 16),
    "tcprtt": over_tcp("64 B round trip", "lat", 64),
    "tcp256": over_tcp("256 B stream", "bw", 256),
    "tcp8k": over_tcp("8 KiB stream", "bw", 8 * KIB),
    "tcp64k": over_tcp("64 KiB stream", "bw", 64 * KIB),
}
