#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Runs rds-stress on host a against a mock of the classic program on host b.

The mock checks every byte that it gets, and commits the faults that rds-stress
must detect. A classic start takes seconds, so all cases run at once, each on
ports of its own. Every run has one task and depth 1, and only the active side
makes requests.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE
from typing import NamedTuple

TIMEOUT = 20 * int(os.environ["RDS_SLOW"])
SOL_RDS, SIOCRDSSETTOS = 276, 0x89E0
CMSG_ARGS, CMSG_MAP, CONG_MONITOR = 1, 3, 6
READWRITE, FENCE, NOTIFY_ME = 0x01, 0x02, 0x20
REQUEST, ACK = 1, 2
READ, WRITE = 1, 2
SIZES = {REQUEST: 400, ACK: 100}
SEGMENT, SEGMENTS = 1003, 3
TRANSFER = SEGMENT * SEGMENTS
WHOLE_WORDS = SEGMENT // 8 * 8
FIRST_RDMA = 11
GO_OFFER, GO_ACCEPT, GREETING = b"\xd7", b"\x9c", b"rds-stress ext1\0"


class Offer(NamedTuple):
    """Bytes 19 to 59 of the header."""

    op: int = 0
    buffer: int = 0
    offset: int = 0
    pattern: int = 0
    cookie: int = 0
    size: int = 0
    segments: int = 0


OFFER = struct.Struct("!BQQQQII")


class Case(NamedTuple):
    name: str
    mock_is_active: bool
    # What the mock does wrong, and how rds-stress must report it.
    fault: str = ""
    error: str = ""
    counter: str = ""
    ipv6: bool = False
    tos: int = 0
    version: bytes = b"2.0.7"
    # The mock's go byte; a passive mock echoes by default.
    go: bytes = b""
    extended: bool = False
    byte_order: str = "="
    # Without a time, an active rds-stress is interrupted once it has done RDMA.
    seconds: int = 0

    @property
    def port(self) -> int:
        return 23000 + 10 * CASES.index(self)

    def address(self, side: str) -> str:
        return os.environ[f"RDS_{side}{6 if self.ipv6 else 4}"]


LAST_BYTE = f"byte {SEGMENT - 1} of segment {SEGMENTS - 1}"
LAST_WORD = f"byte {WHOLE_WORDS - 1} of segment 0"
CASES = [
    Case("active_short_block", False),
    Case("active_long_block", False, tos=5, byte_order=">"),
    Case("active_ipv6", False, ipv6=True, version=b"2.3.0"),
    Case("active_timed", False, seconds=1),
    Case("active_go_byte_by_chance", False, go=GO_ACCEPT),
    Case("passive_short_block", True),
    Case("passive_long_block", True, tos=5, version=b"2.3.0"),
    Case("passive_ipv6", True, ipv6=True),
    Case("passive_go_byte_by_chance", True, go=GO_OFFER),
    Case("corrupt_write", False, "data", LAST_WORD, "mismatches"),
    Case("corrupt_read", True, "data", LAST_WORD, "mismatches"),
    Case("corrupt_end_of_write", False, "data", LAST_BYTE, "mismatches", extended=True),
    Case("corrupt_end_of_read", True, "data", LAST_BYTE, "mismatches", extended=True),
    Case("corrupt_payload", True, "payload", "byte 399 of message 12", "mismatches"),
    Case("wrong_size", True, "size", "wrong type or size", "mismatches"),
    Case("wrong_slot", False, "slot", "out of turn", "mismatches"),
    Case("wrong_echo", False, "echo", "does not echo", "mismatches"),
    Case("lost_message", True, "gap", "messages were lost", "losses"),
    Case("silent_peer", False, "silence", "timed out: nothing from", "losses"),
    Case("transfer_left_out", False, "plain", "without its RDMA", "failed_transfers"),
    # A refused key breaks the connection, so this has a TOS to itself.
    Case("refused_transfer", True, "key", "for request 12 failed", "failed_transfers", tos=7),
    Case("bad_block", True, "block", "bad option block: --rdma-segments"),
    Case("stalled_block", True, "stall", "waiting for the option block"),
    Case("stalled_go_byte", False, "stall", "waiting for its go byte"),
]
# The exchange that carries the fault. In it the mock is the source of the RDMA data.
FAULTY = 12


def check(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise AssertionError(f"{what}: got {got!r}, wanted {wanted!r}")


def flip_last(data: bytes) -> bytes:
    return data[:-1] + bytes([data[-1] ^ 1])


def make_payload() -> bytes:
    data = [11]
    for i in range(1, max(SIZES.values())):
        data.append((41 * (data[-1] + 3) + i // 256) % 256)
    return bytes(data)


PAYLOAD = make_payload()


class Mock:
    """The control connection and the one task of the classic program."""

    def __init__(self, case: Case):
        self.case = case
        self.family = socket.AF_INET6 if case.ipv6 else socket.AF_INET
        self.own, self.peer = (socket.inet_pton(self.family, case.address(side)) for side in "BA")
        self.buffer = ctypes.create_string_buffer(TRANSFER)
        self.cookie = ctypes.c_uint64()
        # Python takes only IPv4 addresses for a socket that it knows to be RDS.
        plain = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
        self.rds = socket.socket(self.family, socket.SOCK_SEQPACKET, 0, plain.detach())
        self.rds.bind((case.address("B"), case.port + 1))
        fcntl.ioctl(self.rds, SIOCRDSSETTOS, bytes([case.tos]))
        # Without the monitor, the socket is often readable with nothing to read.
        self.rds.setsockopt(SOL_RDS, CONG_MONITOR, 1)
        self.rds.settimeout(TIMEOUT)
        self.control = self.connect() if case.mock_is_active else self.accept()
        self.control.settimeout(TIMEOUT)

    def connect(self) -> socket.socket:
        deadline = time.monotonic() + TIMEOUT
        while True:
            try:
                return socket.create_connection((self.case.address("A"), self.case.port))
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def accept(self) -> socket.socket:
        address = (self.case.address("B"), self.case.port)
        with socket.create_server(address, family=self.family) as listener:
            listener.settimeout(TIMEOUT)
            return listener.accept()[0]

    def read(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (more := self.control.recv(size - len(data))):
            data += more
        return data

    def await_close(self) -> None:
        rest = self.read(4096)
        if self.case.extended:
            check("the reason was shared", self.case.error.encode() in rest, True)
        else:
            check("control bytes after the go byte", rest, b"")

    def block(self, passive: bytes, active: bytes, segments: int = SEGMENTS) -> bytes:
        case = self.case
        short = struct.pack("!IIII", 1, SIZES[REQUEST], SIZES[ACK], SEGMENT)
        short += bytes(8) if case.ipv6 else passive + active
        short += struct.pack("!HHI", case.port, 1, case.seconds)
        # summary, rtprio, trace, verify, params, perfdata, monitor, once, get-mr,
        # fence, cache, key-o-meter, warnings, one-way, mode
        short += bytes([1, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, 0xFF, 1, 0])
        short += struct.pack("!III", segments, 77, TIMEOUT)
        if not case.tos and not case.ipv6:
            return short
        long = (case.version + b"\0").ljust(16, b"\xff") + short + bytes([case.tos, 0])
        return long + passive + active + bytes(4) if case.ipv6 else long

    def message(self, kind: int, sequence: int, offer: Offer, source: bytes,
                slot: int = 0) -> bytes:
        path = source + (self.peer if source == self.own else self.own)
        port = self.case.port + 1
        header = struct.pack("!I8sHHHB", sequence, b"" if self.case.ipv6 else path, port, port,
                             slot, kind) + OFFER.pack(*offer) + bytes(3)
        header += b"\0" + path if self.case.ipv6 else b""
        return (header + PAYLOAD)[:SIZES[kind]]

    def send(self, data: bytes, kind: int = 0, cmsg: bytes = b"") -> None:
        self.rds.sendmsg([data], [(SOL_RDS, kind, cmsg)] if kind else [], 0,
                         (self.case.address("A"), self.case.port + 1))

    def receive(self) -> tuple[bytes, int]:
        """The next datagram or notification, and its cookie or status."""
        data, cmsgs, _, _ = self.rds.recvmsg(2048, 256)
        return data, struct.unpack("=Q", cmsgs[0][2][-8:])[0] if cmsgs else 0

    def rdma_data(self, pattern: int, byte_order: str = "=") -> bytes:
        if not self.case.extended:
            return struct.pack(f"{byte_order}Q", pattern) * (SEGMENT // 8)
        words = (((pattern ^ pattern >> 32) + i) * 0x9E3779B97F4A7C15 % 2**64
                 for i in range(TRANSFER // 8 + 1))
        return b"".join(word.to_bytes(8, "little") for word in words)[:TRANSFER]

    def fill(self, pattern: int, fault: str) -> None:
        data = self.rdma_data(pattern, self.case.byte_order)
        data = flip_last(data) if fault == "data" else data
        ctypes.memmove(self.buffer, data.ljust(TRANSFER, b"?"), TRANSFER)

    def check_data(self, pattern: int) -> None:
        data = self.rdma_data(pattern)
        check("RDMA data", self.buffer.raw[:len(data)], data)

    def fault_at(self, sequence: int) -> str:
        return self.case.fault if sequence == FAULTY else ""


class ActiveMock(Mock):
    def run(self) -> None:
        case = self.case
        block = self.block(self.peer, self.own, 513 if case.fault == "block" else SEGMENTS)
        self.control.sendall(block[:30] if case.fault == "stall" else block)
        if case.fault not in ("block", "stall"):
            self.go()
            for sequence in range(FAULTY + 1):
                self.request(sequence, self.fault_at(sequence))
        if not case.fault:
            self.control.shutdown(socket.SHUT_WR)
        self.await_close()

    def go(self) -> None:
        self.control.sendall(GO_OFFER if self.case.extended else self.case.go or b"\0")
        check("go bytes", len(self.read(1)), 1)
        if self.case.extended or self.case.go == GO_OFFER:
            check("greeting", self.read(len(GREETING)), GREETING)
        if self.case.extended:
            self.control.sendall(GREETING)

    def request(self, sequence: int, fault: str) -> None:
        offer, address = Offer(), ctypes.addressof(self.buffer)
        if sequence >= FIRST_RDMA:
            offer = Offer(WRITE if sequence % 2 else READ, address, 0, sequence << 32 | 4242,
                          0xFFFF00 if fault == "key" else 0, SEGMENT, SEGMENTS)
        if offer.op == READ:
            self.fill(offer.pattern, fault)
        data = self.message(REQUEST, sequence + (fault == "gap"), offer, self.own)
        data = {"payload": flip_last(data), "size": data + b"?"}.get(fault, data)
        if offer.op and not offer.cookie:
            self.send(data, CMSG_MAP, struct.pack("=QQQQ", address, TRANSFER,
                                                  ctypes.addressof(self.cookie), READWRITE))
        else:
            self.send(data)
        if fault:
            return
        echo = offer._replace(cookie=self.cookie.value)
        check("ack", self.receive()[0], self.message(ACK, sequence, echo, self.peer))
        if offer.op == WRITE:
            self.check_data(offer.pattern)


class PassiveMock(Mock):
    def run(self) -> None:
        wanted = self.block(self.own, self.peer)
        check("option block", self.read(len(wanted)), wanted)
        go = self.read(1)
        if self.case.fault != "stall":
            self.go(go)
            self.serve()
        self.await_close()

    def go(self, go: bytes) -> None:
        if self.case.extended:
            self.control.sendall(GO_ACCEPT + GREETING)
            check("greeting", self.read(len(GREETING)), GREETING)
        else:
            self.control.sendall(self.case.go or go)

    def serve(self) -> None:
        sequence = 0
        early: list[tuple[bytes, int]] = []
        while early or self.request_is_next():
            data, cookie = early.pop() if early else self.receive()
            fault = self.fault_at(sequence)
            early = self.answer(sequence, self.check_request(sequence, data, cookie), fault)
            if fault:
                return
            if sequence > FAULTY:
                time.sleep(0.1)  # leaves the CPU to the other cases
            sequence += 1

    def request_is_next(self) -> bool:
        return self.control not in select.select([self.control, self.rds], [], [], TIMEOUT)[0]

    def check_request(self, sequence: int, data: bytes, cookie: int) -> Offer:
        offer, got = Offer(), Offer(*OFFER.unpack_from(data, 19))
        if sequence >= FIRST_RDMA:
            offer = Offer(READ if sequence % 2 else WRITE, got.buffer, 0,
                          sequence << 32 | got.pattern % 2**32, 0, SEGMENT, SEGMENTS)
            check("offset in the cookie", (cookie >> 32) % 4096, 77)
        check("request", data, self.message(REQUEST, sequence, offer, self.peer))
        return offer._replace(cookie=cookie) if offer.op else offer

    def answer(self, sequence: int, offer: Offer, fault: str) -> list[tuple[bytes, int]]:
        """Returns the next request, if it came before the transfer's status."""
        echo = {"plain": Offer(), "echo": offer._replace(buffer=1)}.get(fault, offer)
        data = self.message(ACK, sequence, echo, self.own, slot=fault == "slot")
        if fault == "silence":
            return []
        if not echo.op:
            self.send(data)
            return []
        if offer.op == WRITE:
            self.fill(offer.pattern, fault)
        vector = (ctypes.c_uint64 * 2)(ctypes.addressof(self.buffer), TRANSFER)
        flags = NOTIFY_ME | (READWRITE if offer.op == WRITE else FENCE)
        self.send(data, CMSG_ARGS, struct.pack("=7Q", offer.cookie, 0, TRANSFER,
                                               ctypes.addressof(vector), 1, flags, 1))
        early = self.await_status()
        if offer.op == READ:
            self.check_data(offer.pattern)
        return early

    def await_status(self) -> list[tuple[bytes, int]]:
        data, value = self.receive()
        if data:
            return [(data, value)] + self.await_status()
        check("status of the transfer", value, 0)
        return []


def run_mock(case: Case) -> None:
    mock: ActiveMock | PassiveMock = ActiveMock(case) if case.mock_is_active else PassiveMock(case)
    with mock.rds, mock.control:
        mock.run()


def tool_command(case: Case) -> list[str]:
    timeout = {"stall": 1, "silence": TIMEOUT // 4}.get(case.fault, TIMEOUT)
    command = f"rds-stress --json -p {case.port} --timeout {timeout}"
    if case.mock_is_active:
        command += f" --accept-timeout {TIMEOUT}"
    else:
        command += (f" -s {case.address('B')} -T {case.seconds} -o -v -V -z"
                    f" -q {SIZES[REQUEST]} -a {SIZES[ACK]}"
                    f" -D {SEGMENT} -I {SEGMENTS} --rdma-alignment 77 --rdma-use-once 1"
                    f" -Q {case.tos} --connect-retries {TIMEOUT}"
                    f" --peer-version {case.version.decode()}")
    return command.split()


def run_tool(case: Case) -> None:
    endless = not (case.mock_is_active or case.seconds)
    with subprocess.Popen(tool_command(case), stdout=PIPE, stderr=PIPE, text=True) as tool:
        assert tool.stdout and tool.stderr
        for line in tool.stderr:
            if endless and f"sent request {FAULTY + 1}," in line:
                tool.send_signal(signal.SIGINT)
        result = json.load(tool.stdout)
    error = result["error"] or ""
    check(f"exit status after {error!r}", tool.returncode, 1 if case.fault else 0)
    check(f"{error!r} names the fault", case.error in error, True)
    check("extended_peer", result["extended_peer"], case.extended)
    for counter in ("mismatches", "losses", "failed_transfers"):
        check(counter, result[counter], int(counter == case.counter))
    if not case.fault:
        received = result["total"]["rdma_reads" if case.mock_is_active else "peer_rdma_writes"]
        check("data came by RDMA", received > 0 or case.seconds > 0, True)
        check("bytes verified", result["total"]["rdma_bytes_verified"], received * WHOLE_WORDS)
        check("TOS", result["parameters"]["tos"], case.tos)


def main() -> int:
    cases = [case for case in CASES if sys.argv[1:] in ([], ["-t", case.name])]
    if not sys.argv[1:] and os.environ["RDS_A_MODULES"] != os.environ["RDS_B_MODULES"]:
        # These mostly wait, and hosts with different modules would add nothing to them.
        cases = [case for case in cases if not (case.go or case.seconds or case.fault == "silence")]
    if not cases:
        sys.exit(f"usage: {sys.argv[0]} [-t CASE]")
    check("start of the payload", PAYLOAD[:8].hex(), "0b3e694ca73ac508")
    check("payload around byte 256", PAYLOAD[254:258].hex(), "8d100c68")

    print(f"TAP version 13\n1..{len(cases)}", flush=True)
    play = run_tool if os.environ["RDS_SIDE"] == "a" else run_mock
    with ThreadPoolExecutor(len(cases)) as pool:
        runs = [pool.submit(play, case) for case in cases]
        for number, (case, run) in enumerate(zip(cases, runs), 1):
            if error := run.exception():
                print(f"# {error!r}")
            print(f"{'not ' if error else ''}ok {number} {case.name}", flush=True)
    return any(run.exception() for run in runs)


if __name__ == "__main__":
    sys.exit(main())
