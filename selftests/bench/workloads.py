# SPDX-License-Identifier: GPL-2.0
"""The rows of the tables, and the programs that produce their load."""

import re
from dataclasses import dataclass
from typing import Protocol

from vm import tools
from vm.pair import Pair
from vm.tools import SERVER

QPERF_PORT = 19765
QPERF_FIGURE = re.compile(r"\s*(\w+)\s*=\s*(\d+(?:\.\d+)?)(?: |$)")
KIB = 1024
# A second holds so few requests that starting rds-stress would show in each.
STRESS_STRETCH = 3


@dataclass(frozen=True)
class Work:
    """What a run got done, in its row's unit, and its figure by the clock."""

    count: float
    figure: float


class Workload(Protocol):
    def start_server(self, pair: Pair) -> None: ...

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work: ...


def qperf_command(transport: str, arguments: str) -> str:
    return f"timeout 100 qperf {SERVER[transport]} -to 30 -uu -e 6 -vvs {arguments}"


def qperf_figures(output: list[str]) -> dict[str, float]:
    return {found[1]: float(found[2]) for found in map(QPERF_FIGURE.match, output) if found}


@dataclass(frozen=True)
class Qperf:
    transport: str
    test: str
    size: int
    # Guests that count instructions have clocks of their own. A receiver whose
    # time is up first still takes a whole queue of messages, and counts none of
    # them. Where qperf can, it therefore sends this many instead.
    messages: int = 0

    def start_server(self, pair: Pair) -> None:
        pair.serve("qperf", QPERF_PORT)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        length = f"-n {self.messages}" if counting and self.messages else f"-t {seconds}"
        manager = "-cm1" if self.test.startswith("rc_") else ""
        figures = qperf_figures(tools.client_output(pair, qperf_command(
            self.transport, f"{manager} {length} -m {self.size} {self.test}")))
        if "latency" in figures:
            return Work(figures.get("loc_recv_msgs", 0), 1e9 / (2 * figures["latency"]))
        return Work(figures.get("recv_msgs", 0), figures.get("msg_rate", 0))


@dataclass(frozen=True)
class Stress:
    arguments: str
    counters: tuple[str, ...]

    def start_server(self, pair: Pair) -> None:
        tools.start_passive_stress(pair)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        report = tools.active_stress(pair, f"-T {STRESS_STRETCH * seconds} {self.arguments}")
        return Work(sum(report["total"][name] for name in self.counters),
                    sum(report["per_second"][name] for name in self.counters))


@dataclass(frozen=True)
class PingBesideBulk:
    """Its figure is the 99th percentile, in microseconds."""

    transport: str

    def start_server(self, pair: Pair) -> None:
        pair.serve("qperf", QPERF_PORT)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        bulk = qperf_command(self.transport, f"-t {4 * seconds + 1} -m {64 * KIB} rds_bw")
        output = tools.client_output(
            pair, f"{bulk} &\nsleep 1\nrds-ping --json --strict -c {300 * seconds} -i 10ms "
                  f"-W 10 {SERVER[self.transport]} 2>/dev/null && wait $!")
        return Work(qperf_figures(output).get("recv_msgs", 0),
                    tools.parse_report(output)["rtt_us"]["p99"])


@dataclass(frozen=True)
class Row:
    label: str
    rds: Workload
    raw: Workload | None = None
    # In place of `rds`, where stock must do the same job another way.
    stock: Workload | None = None


def round_trip(transport: str, raw: str) -> Row:
    return Row(f"{transport}, 64 B round trip", Qperf(transport, "rds_lat", 64),
               Qperf(transport, raw, 64))


def size_name(size: int) -> str:
    return f"{size} B" if size < KIB else f"{size // KIB} KiB"


def stream(transport: str, size: int, raw: str, messages: int = 0) -> Row:
    return Row(f"{transport}, {size_name(size)} stream", Qperf(transport, "rds_bw", size),
               Qperf(transport, raw, size, messages))


def lending(size: int, depth: int, flags: str = "") -> Stress:
    """Guest a offers a buffer, b writes all of it, and a takes it back."""
    return Stress(f"-o -q 64 -a 64 -M 2 -D {size} -d {depth} {flags}", ("peer_rdma_writes",))


def cookies(size: int, depth: int) -> Row:
    return Row(f"RDMA, {size_name(size)} register, write, release; {depth} in flight",
               lending(size, depth), Qperf("RDMA", "rc_rdma_write_bw", size))


def windows(size: int, depth: int) -> Row:
    classic = cookies(size, depth)
    return Row(f"RDMA, {size_name(size)} bind, write, unbind; {depth} in flight",
               lending(size, depth, "--windows"), classic.raw, stock=classic.rds)


ROWS = {
    "rtt": round_trip("RDMA", "rc_lat"),
    "256": stream("RDMA", 256, "rc_bw", 20000),
    "8k": stream("RDMA", 8 * KIB, "rc_bw", 5000),
    "64k": stream("RDMA", 64 * KIB, "rc_bw", 1500),
    "rdma8k": cookies(8 * KIB, 1),
    "rdma8k16": cookies(8 * KIB, 16),
    "window8k16": windows(8 * KIB, 16),
    "rdma256k": cookies(256 * KIB, 1),
    "rdma256k16": cookies(256 * KIB, 16),
    "stress": Row("RDMA, rds-stress -t 4 -d 16 -q 256",
                  Stress("-t 4 -d 16 -q 256", ("requests_sent", "requests_received"))),
    "tcprtt": round_trip("TCP", "tcp_lat"),
    "tcp256": stream("TCP", 256, "tcp_bw"),
    "tcp8k": stream("TCP", 8 * KIB, "tcp_bw"),
    "tcp64k": stream("TCP", 64 * KIB, "tcp_bw"),
}
PINGS = {"ping": Row("RDMA", PingBesideBulk("RDMA")), "tcpping": Row("TCP", PingBesideBulk("TCP"))}
