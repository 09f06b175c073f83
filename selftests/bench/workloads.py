# SPDX-License-Identifier: GPL-2.0
"""The rows of the tables, and the programs that produce their load."""

import re
from dataclasses import dataclass, replace
from typing import Protocol

from vm import tools
from vm.pair import Pair
from vm.tools import SERVER

AS_USER = "$RDS_SELFTESTS/bench/as-user"
TRAFFIC = "$RDS_SELFTESTS/bench/traffic"
QPERF_PORT = 19765
QPERF_FIGURE = re.compile(r"\s*(\w+)\s*=\s*(\d+(?:\.\d+)?)(?: |$)")
KIB = 1024
# When instructions are counted, the rows that move blocks run this many times as long. One second
# has so few transfers that starting rds-stress would show in the cost of each.
BLOCK_TIME_FACTOR = 2
# The rows of round trips run this many times as long. Busy time is known only in ticks of 10 ms,
# and a second of round trips keeps the guests busy for only about twenty ticks.
ROUND_TRIP_TIME_FACTOR = 5


@dataclass(frozen=True)
class Work:
    """A run's result: the units that it completed, and its rate or latency by the clock."""

    count: float
    figure: float
    # The rate of the stream beside a ping, since a slow stream would flatter the ping.
    stream_rate: float | None = None


class Workload(Protocol):
    @property
    def transport(self) -> str: ...

    def start_server(self, pair: Pair) -> None: ...

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work: ...


def serve_qperf(pair: Pair) -> None:
    pair.serve(f"{AS_USER} qperf", QPERF_PORT)


def qperf_command(transport: str, arguments: str) -> str:
    return f"{AS_USER} timeout 100 qperf {SERVER[transport]} -to 30 -uu -e 6 -vvs {arguments}"


def qperf_figures(output: list[str]) -> dict[str, float]:
    return {found[1]: float(found[2]) for found in map(QPERF_FIGURE.match, output) if found}


@dataclass(frozen=True)
class Qperf:
    transport: str
    test: str
    size: int
    # If this is set and instructions are counted, qperf sends this many messages instead of running
    # for a time. Such guests' clocks are independent, and a receiver whose time is up first still
    # processes a whole queue of messages without counting them.
    messages: int = 0
    # A timed run lasts this many times as long when instructions are counted.
    stretch: int = 1

    def start_server(self, pair: Pair) -> None:
        serve_qperf(pair)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        duration = self.stretch * seconds if counting else seconds
        length = f"-n {self.messages}" if counting and self.messages else f"-t {duration}"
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
    stretch: int = 1
    transport = "RDMA"

    def start_server(self, pair: Pair) -> None:
        tools.start_passive_stress(pair, AS_USER)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        length = self.stretch * seconds if counting else seconds
        report = tools.active_stress(pair, f"-T {length} {self.arguments}", AS_USER)
        return Work(sum(report["total"][name] for name in self.counters),
                    sum(report["per_second"][name] for name in self.counters))


@dataclass(frozen=True)
class Segments:
    """A stream of 256 B messages, with many in each system call at both ends."""

    transport: str

    def start_server(self, pair: Pair) -> None:
        pair.require("start the sink",
                     f"{AS_USER} {TRAFFIC} sink {SERVER[self.transport]} >/dev/null", [pair.b])

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        count, took = map(float, tools.client_output(
            pair, f"{AS_USER} {TRAFFIC} source {SERVER[self.transport]} {seconds}")[-1].split())
        return Work(count, count / took)


@dataclass(frozen=True)
class PingBesideBulk:
    """Pings beside a bulk stream. The figure is their 99th percentile, in microseconds."""

    transport: str

    def start_server(self, pair: Pair) -> None:
        serve_qperf(pair)

    def run(self, pair: Pair, seconds: int, counting: bool) -> Work:
        length = 3 * seconds + 2
        bulk = qperf_command(self.transport, f"-t {length} -m {64 * KIB} rds_bw")
        # A socket has one ping outstanding. With many sockets, a late answer delays no later ping.
        ping = f"rds-ping --json --strict -c {200 * seconds} -i 10ms -n 64 -W 10"
        # Ping once beforehand, because a stream is paced only after its link has carried a request.
        first = f"rds-ping -c 1 -W 10 {SERVER[self.transport]} >/dev/null"
        output = tools.client_output(
            pair, f'{bulk} >"$RDS_RESULTS/stream.log" 2>&1 &\nsleep 0.5; {first}\n'
                  f"{ping} {SERVER[self.transport]} && wait $!; status=$?\n"
                  'cat "$RDS_RESULTS/stream.log"; exit $status')
        report, figures = tools.parse_report(output), qperf_figures(output)
        if report["seconds"] - report["rtt_us"]["max"] / 1e6 > length - 1.5:
            raise tools.CommandFailed("the stream ended before the last ping left")
        return Work(figures.get("recv_msgs", 0), report["rtt_us"]["p99"], figures.get("msg_rate"))


@dataclass(frozen=True)
class Targets:
    """The figures that our modules are meant to reach in one row."""

    # How many times as fast as stock, and as raw verbs or TCP, ours should be by the clock.
    stock: float | None = None
    raw: float | None = None
    # The most instructions that one unit of work should take, in thousands.
    instructions: float | None = None


@dataclass(frozen=True)
class Row:
    label: str
    rds: Workload
    raw: Workload | None = None
    # Stock runs this instead of `rds`, if it has to do the same job in another way.
    stock: Workload | None = None
    targets: Targets | None = None

    def aiming(self, instructions: float | None = None, stock: float | None = None,
               raw: float | None = None) -> "Row":
        return replace(self, targets=Targets(stock, raw, instructions))


def round_trip(transport: str, raw: str) -> Row:
    return Row(f"{transport}, 64 B round trip",
               Qperf(transport, "rds_lat", 64, stretch=ROUND_TRIP_TIME_FACTOR),
               Qperf(transport, raw, 64, stretch=ROUND_TRIP_TIME_FACTOR))


def size_name(size: int) -> str:
    return f"{size} B" if size < KIB else f"{size // KIB} KiB"


def stream(transport: str, size: int, raw: str, messages: int = 0) -> Row:
    return Row(f"{transport}, {size_name(size)} stream", Qperf(transport, "rds_bw", size),
               Qperf(transport, raw, size, messages))


def segments(transport: str, raw: str, messages: int = 0) -> Row:
    single = stream(transport, 256, raw, messages)
    return Row(f"{single.label}, in segments", Segments(transport), single.raw, stock=single.rds)


def block_load(size: int, depth: int, flags: str = "") -> Stress:
    """Guest a registers a buffer, b writes all of it, and a releases it."""
    return Stress(f"-o -q 64 -a 64 -M 2 -D {size} -d {depth} {flags}", ("peer_rdma_writes",),
                  BLOCK_TIME_FACTOR)


def cookies(size: int, depth: int) -> Row:
    return Row(f"RDMA, {size_name(size)} register, write, release; {depth} in flight",
               block_load(size, depth), Qperf("RDMA", "rc_rdma_write_bw", size))


def windows(size: int, depth: int) -> Row:
    classic = cookies(size, depth)
    return Row(f"RDMA, {size_name(size)} bind, write, unbind; {depth} in flight",
               block_load(size, depth, "--windows"), classic.raw, stock=classic.rds)


ROWS = {
    "rtt": round_trip("RDMA", "rc_lat").aiming(86, raw=1),
    "256": stream("RDMA", 256, "rc_bw", 20000).aiming(6.8, stock=6),
    "segments": segments("RDMA", "rc_bw", 20000).aiming(4.5, stock=9),
    "8k": stream("RDMA", 8 * KIB, "rc_bw", 5000).aiming(68, raw=0.9),
    "64k": stream("RDMA", 64 * KIB, "rc_bw", 1500).aiming(414, raw=0.9),
    "rdma8k": cookies(8 * KIB, 1).aiming(156, stock=1),
    "rdma8k16": cookies(8 * KIB, 16).aiming(90),
    "window8k16": windows(8 * KIB, 16),
    "rdma256k": cookies(256 * KIB, 1),
    "rdma256k16": cookies(256 * KIB, 16).aiming(stock=1, raw=0.85),
    "stress": Row("RDMA, rds-stress -t 4 -d 16 -q 256",
                  Stress("-t 4 -d 16 -q 256", ("requests_sent", "requests_received"))
                  ).aiming(14, stock=5),
    "tcprtt": round_trip("TCP", "tcp_lat").aiming(37, raw=0.8),
    "tcp256": stream("TCP", 256, "tcp_bw").aiming(4.6, raw=0.9),
    "tcpsegments": segments("TCP", "tcp_bw").aiming(2, raw=1),
    "tcp8k": stream("TCP", 8 * KIB, "tcp_bw").aiming(33.5, raw=0.85),
    "tcp64k": stream("TCP", 64 * KIB, "tcp_bw").aiming(187, raw=0.85),
}
MAIN_ROWS = [name for name, row in ROWS.items() if row.targets and not row.stock]
PINGS = {"ping": Row("RDMA", PingBesideBulk("RDMA")), "tcpping": Row("TCP", PingBesideBulk("TCP"))}
