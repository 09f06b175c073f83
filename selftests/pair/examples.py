#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Runs the programs of examples/ as docs/guide.md does, and does them harm.

The block server is on host a, and its client on b; on one host, both are on a. Wherever
something other than a deadline should rescue the client, its deadline is an hour.
"""

import ctypes
import errno
import json
import mmap
import os
import re
import signal
import socket
import struct
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A_TCP, B4, B_TCP, PEER_STOCK, SOL_RDS, STOCK, Case, Skip, bound,
                       cases_in, check, ping, run, undo)
from lib.ctl import FREE_MR, STORED, option, same, stored
from lib.duet import ON_A, Program, meet, new_folder, run_on_both, until

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PORT = 24000
HOUR_MS, BRIEF_MS = 3600 * 1000, 500 * int(os.environ["RDS_SLOW"])
BLOCKS, BLOCK_BYTES, WORKERS, DEPTH, JOBS = 128, 16384, 4, 8, 64
WORDS = BLOCK_BYTES // 8
READ, WRITE = 1, 2
DONE, STALE, AGAIN, INVALID = range(4)
CMSG_RDMA_ARGS, CMSG_RDMA_MAP, CMSG_RDMA_STATUS, READWRITE, NOTIFY_ME = 1, 3, 4, 1, 0x20
REMOTE_ERROR = 1
CANCEL_SENT_TO, PEER_MONITOR = 1, 71
SYS_PIDFD_GETFD = 438
RAW_ID = 7


class Way(NamedTuple):
    transport: str
    server: str
    client: str

    @property
    def client_is_here(self) -> bool:
        return ON_A == (self.server == self.client)


RDMA, TCP = Way("rdma", A4, B4), Way("tcp", A_TCP, B_TCP)
ONE_HOST = Way("loopback", "127.0.0.1", "127.0.0.1")


class Disk:
    """The server's file, read without the server's help."""

    def __init__(self) -> None:
        self.path = new_folder() / "disk"

    def versions(self) -> tuple[int, ...]:
        with self.path.open("rb") as file:
            return struct.unpack(f"={BLOCKS}Q", file.read(8 * BLOCKS))

    def place(self, block: int, version: int) -> int:
        return 8 * BLOCKS + (2 * block + version % 2) * BLOCK_BYTES

    def patch(self, place: int, data: bytes) -> None:
        with self.path.open("r+b") as file:
            os.pwrite(file.fileno(), data, place)

    def check(self, least: int) -> None:
        """Both ends of each block; the client checks every byte that it reads."""
        data = self.path.read_bytes()
        for block, version in enumerate(self.versions()):
            check(f"block {block} was written {least} times", version >= least, version)
            for word in 0, WORDS - 1:
                found, = struct.unpack_from("!Q", data, self.place(block, version) + 8 * word)
                check(f"block {block} is right", found == (block * WORDS + word + 1) * version,
                      f"word {word} of version {version} is {found}")


class Server(Program):
    def __init__(self, way: Way, disk: Disk):
        super().__init__(EXAMPLES / "block-server", way.server, PORT, disk.path)
        self.await_output(f"serving over {way.transport}")

    def stop(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def await_unread(self, count: int) -> None:
        until(f"{count} requests wait at the server", lambda: count <= len(
            json.loads(run("rds-info --json -r").stdout)["receive_queue"]))


class Client(Program):
    def __init__(self, way: Way, passes: int = 1000000, deadline_ms: int = HOUR_MS):
        super().__init__(EXAMPLES / "block-client", way.server, PORT, passes, deadline_ms)

    def await_all(self, text: str) -> None:
        for worker in range(WORKERS):
            self.await_output(f"worker {worker}: {text}")

    def goes_on(self) -> None:
        """Every worker ends the pass that it is in."""
        before = self.output()
        for text in (f"worker {worker}: pass" for worker in range(WORKERS)):
            self.await_output(text, before.count(text) + 1)

    def processes_of(self, worker: int) -> list[int]:
        text = f"worker {worker} is process"
        self.await_output(text)
        return [int(pid) for pid in re.findall(rf"{text} (\d+)", self.output())]

    def kill_worker(self, worker: int) -> None:
        processes = self.processes_of(worker)
        os.kill(processes[-1], signal.SIGKILL)
        self.await_output(f"worker {worker} is process", len(processes) + 1)

    def socket_of(self, pid: int) -> socket.socket:
        """A second descriptor for the one socket that this worker has not inherited."""
        inherited = os.listdir(f"/proc/{self.process.pid}/fd")
        number, = (int(fd.name) for fd in Path(f"/proc/{pid}/fd").iterdir()
                   if fd.name not in inherited and fd.is_socket())
        process = os.pidfd_open(pid)
        undo.callback(os.close, process)
        fd = ctypes.CDLL(None, use_errno=True).syscall(SYS_PIDFD_GETFD, process, number, 0)
        check("pidfd_getfd works", fd >= 0, os.strerror(ctypes.get_errno()))
        return undo.enter_context(socket.socket(socket.AF_INET, socket.SOCK_SEQPACKET, 0, fd))


def filled_block(byte: bytes) -> bytes:
    return byte * BLOCK_BYTES


class RawClient:
    """Sends requests that the real client would not, or not just then."""

    def __init__(self, way: Way):
        self.server = (way.server, PORT)
        self.sock = bound(way.client)
        # Not from the heap, since its keys may outlive this object.
        self.data = (ctypes.c_char * BLOCK_BYTES).from_buffer(mmap.mmap(-1, BLOCK_BYTES))

    def send(self, op: int, block: int, version: int = 0, window: bool = True) -> None:
        key = struct.pack("=4Q", ctypes.addressof(self.data), BLOCK_BYTES, STORED, READWRITE)
        self.sock.sendmsg([struct.pack("!QQII", RAW_ID, version, block, op)],
                          [(SOL_RDS, CMSG_RDMA_MAP, key)] if window else [], 0, self.server)

    def write(self, block: int, version: int, data: bytes) -> None:
        self.data.raw = data
        self.send(WRITE, block, version)

    def expect(self, result: int, version: int = 0) -> None:
        while not (reply := self.sock.recv(64)):
            pass
        check(f"the reply is {result}, version {version}",
              reply == struct.pack("!3Q", RAW_ID, version, result), reply.hex())


class RawServer:
    """Serves block 0, with whatever data and cookie it is told to."""

    def __init__(self, way: Way):
        self.sock = bound(way.server, PORT)

    def expect(self, op: int) -> int:
        """Returns the cookie of the next request."""
        block = None
        while block != 0:
            request, control, _, self.client = self.sock.recvmsg(64, 64)
            # A status comes with no payload.
            if request:
                self.id, _, block, found = struct.unpack("!QQII", request)
        check(f"the request's op is {op}", found == op, request.hex())
        return int.from_bytes(control[0][2], sys.byteorder)

    def call_stale(self) -> None:
        """The client asks again at once, with a new window."""
        self.sock.sendto(struct.pack("!3Q", self.id, 0, STALE), self.client)

    def answer(self, cookie: int, data: bytes) -> None:
        local = undo.enter_context(mmap.mmap(-1, len(data)))
        local[:] = data
        segment = (ctypes.c_uint64 * 2)(ctypes.addressof(ctypes.c_char.from_buffer(local)),
                                        len(data))
        transfer = struct.pack("=7Q", cookie, 0, len(data), ctypes.addressof(segment), 1,
                               READWRITE | NOTIFY_ME, 0)
        self.sock.sendmsg([struct.pack("!3Q", self.id, 0, DONE)],
                          [(SOL_RDS, CMSG_RDMA_ARGS, transfer)], 0, self.client)

    def status(self) -> int:
        """Requests for the other blocks may come first."""
        while True:
            for _, kind, data in self.sock.recvmsg(64, 64)[1]:
                if kind == CMSG_RDMA_STATUS:
                    return int(struct.unpack_from("=Qi", data)[1])


def need_ours() -> None:
    if STOCK or PEER_STOCK:
        raise Skip("the block example needs these modules on both hosts")


def new_disk() -> Disk:
    need_ours()
    return Disk()


def greet(answerer: str | None, greeter: str | None, heard: str, answer: str) -> None:
    """This host runs each program that is named, and expects those words from the other."""
    own, other = (A4, B4) if ON_A else (B4, A4)
    if answerer:
        waiting = Program(EXAMPLES / answerer, own)
        waiting.await_output("waiting on port")
    meet()
    if greeter:
        greeting = Program(EXAMPLES / greeter, own, other)
        greeting.ends_with(0)
        greeting.await_output(f"{other} says: hello to you, from {answer}\n")
    if answerer:
        waiting.await_output(f"{other} says: hello from {heard}\n")


def case_hello_c() -> None:
    greet("hello" if ON_A else None, None if ON_A else "hello", "C", "C")


def case_hello_prints_only_text() -> None:
    answerer = Program(EXAMPLES / ("hello" if ON_A else "hello.py"), ONE_HOST.server)
    answerer.await_output("waiting on port")
    bound(ONE_HOST.client).sendto(b"a\x1b[2J\n\x9b\0b", (ONE_HOST.server, 4000))
    answerer.await_output("says: a?[2J???b\n")


def case_hello_python() -> None:
    own, other = ("hello", "Python") if ON_A else ("hello.py", "C")
    greet(own, own, other, other)


def case_io_uring() -> None:
    """One request takes events, statuses and messages, through two lives of the server."""
    need_ours()
    if PEER_STOCK:
        raise Skip("a stock host cannot report ports")
    if ON_A:
        loop = Program(EXAMPLES / "uring", A4, B4)
    for life in 1, 2:
        if ON_A:
            loop.await_output("waiting for a server", life)
        meet()
        if not ON_A:
            server = Program(EXAMPLES / "hello", B4)
        else:
            loop.await_output(f"greeting {life}: Success")
            loop.await_output("an answer of 20 bytes", life)
        meet()
        if not ON_A:
            server.kill()
        else:
            loop.await_output("the server has gone", life)
    if ON_A:
        check("the request never ended", "receiving again" not in loop.output(), loop.output())


def check_one_pool() -> None:
    regions = json.loads(run("rds-ctl --json region show").stdout)
    check("the parent and each worker hold the same pool",
          len(regions) == WORKERS + 1 and len({region["id"] for region in regions}) == 1, regions)


def block(way: Way) -> None:
    """The client comes first, so only a report can tell it to try again."""
    disk = new_disk()
    if way.client_is_here:
        client = Client(way, passes=2)
        client.await_all("no server has that port")
        check_one_pool()
    meet()
    if ON_A:
        Server(way, disk)
    if way.client_is_here:
        client.ends_with(0)
        client.await_all("pass 2 verified")
    meet()
    if ON_A:
        disk.check(2)


def has_written(disk: Disk) -> None:
    until("some blocks are written", lambda: sum(disk.versions()) > BLOCKS // 4)


def server_restart(way: Way) -> None:
    """The server takes requests to its grave, which only a deadline brings back."""
    disk = new_disk()
    if ON_A:
        server = Server(way, disk)
    meet()
    if way.client_is_here:
        client = Client(way, deadline_ms=BRIEF_MS)
    if ON_A:
        has_written(disk)
        server.stop()
    meet()
    if way.client_is_here:
        client.await_all("a deadline has passed")
    meet()
    if ON_A:
        server.kill()
    if way.client_is_here:
        client.await_all("no server has that port")
    meet()
    if ON_A:
        server = Server(way, disk)
    meet()
    if way.client_is_here:
        client.goes_on()
    meet()
    if ON_A:
        server.kill()
        disk.check(1)


def load_modules() -> None:
    for module in "rds", "rds_rdma", "rds_tcp":
        parameters = os.environ.get("RDS_RDMA_PARAMS", "") if module == "rds_rdma" else ""
        if not Path("/sys/module", module).exists():
            run(f"insmod {os.environ['RDS_MODULE_DIR']}/{module}.ko {parameters}")


def unload_modules() -> None:
    undo.callback(load_modules)
    for module in "rds_tcp", "rds_rdma", "rds":
        users = Path("/sys/module", module, "refcnt")
        until(f"{module} is unused", lambda: int(users.read_text()) == 0)
        run(f"rmmod {module}")


def host_restart(way: Way) -> None:
    """The requests were delivered, so only the restart's event can bring them back."""
    disk = new_disk()
    if ON_A:
        server = Server(way, disk)
        server.stop()
    meet()
    if ON_A:
        server.await_unread(WORKERS * DEPTH)
        server.kill()
        unload_modules()
    else:
        client = Client(way)
        client.await_all("the server's host is down")
    meet()
    if ON_A:
        load_modules()
        server = Server(way, disk)
    else:
        client.await_all("the server's host has restarted")
        client.goes_on()
    meet()
    if ON_A:
        server.kill()
        disk.check(1)


def client_death(way: Way) -> None:
    """One worker dies with all its transfers still to come, and another amid them."""
    disk = new_disk()
    if ON_A:
        server = Server(way, disk)
        server.stop()
    meet()
    if way.client_is_here:
        client = Client(way)
    if ON_A:
        server.await_unread(WORKERS * DEPTH)
    meet()
    if way.client_is_here:
        client.kill_worker(0)
    meet()
    if ON_A:
        server.resume()
        server.await_output("The other side refused")
        has_written(disk)
    meet()
    if way.client_is_here:
        client.kill_worker(1)
        client.goes_on()
    meet()
    if ON_A:
        check("the server lives", server.process.poll() is None, server.process)
        server.kill()
        disk.check(1)


def congest(way: Way) -> None:
    """With messages that are no requests, which the server must ignore."""
    sock = bound(way.client)

    def is_refused() -> bool:
        try:
            sock.sendto(bytes(65536), (way.server, PORT))
        except OSError as error:
            check("the port is congested", error.errno == errno.ENOBUFS, error)
            return True
        return False

    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
    until("the port is congested", lambda: any(is_refused() for _ in range(16)))


def case_congested_server() -> None:
    disk = new_disk()
    if ON_A:
        server = Server(RDMA, disk)
        server.stop()
        congest(RDMA._replace(client=A4))
    meet()
    if not ON_A:
        # The answer to a ping comes after the congestion update.
        ping(bound(B4), A4)
        client = Client(RDMA, passes=1)
        client.await_all("the server is congested")
    meet()
    if ON_A:
        server.resume()
    else:
        client.ends_with(0)
    meet()
    if ON_A:
        disk.check(1)


def case_late_write() -> None:
    """Two writes are under way together, and a third comes when both have been answered."""
    disk = new_disk()
    if not ON_A:
        return
    server, first, second = Server(ONE_HOST, disk), RawClient(ONE_HOST), RawClient(ONE_HOST)
    server.stop()
    first.write(5, 0, filled_block(b"a"))
    second.write(5, 0, filled_block(b"b"))
    server.resume()
    first.expect(DONE, 1)
    second.expect(STALE, 1)
    first.write(5, 1, filled_block(b"c"))
    first.expect(DONE, 2)
    second.write(5, 1, filled_block(b"d"))
    second.expect(STALE, 2)
    second.send(READ, 5)
    second.expect(DONE, 2)
    check("the newest write stands", second.data.raw == filled_block(b"c"), second.data.raw[:16])


def case_withdrawn_write_is_not_stored() -> None:
    """By the time that the server fetches it, the buffer is offered for another block."""
    disk = new_disk()
    if not ON_A:
        return
    server, raw = Server(ONE_HOST, disk), RawClient(ONE_HOST)
    server.stop()
    raw.write(5, 0, filled_block(b"a"))
    option(raw.sock, FREE_MR, stored.value, 0)
    raw.write(6, 0, filled_block(b"b"))
    server.resume()
    raw.expect(AGAIN)
    raw.expect(DONE, 1)
    same("the versions", disk.versions()[5:7], (0, 1))


def case_late_transfer_misses() -> None:
    """The buffer has a new window by then. The client would notice a wrong byte in it."""
    need_ours()
    if ON_A:
        server = RawServer(RDMA)
    meet()
    if not ON_A:
        Client(RDMA)
        return
    old = server.expect(READ)
    server.call_stale()
    new = server.expect(READ)
    server.answer(old, filled_block(b"x"))
    same("the late transfer's status", server.status(), REMOTE_ERROR)
    server.answer(new, filled_block(b"\0"))
    server.expect(WRITE)


def case_deadlines_grow() -> None:
    """Load can only make this take longer."""
    need_ours()
    if not ON_A:
        return
    server, began = RawServer(ONE_HOST), time.monotonic()
    Client(ONE_HOST, deadline_ms=200)
    for _ in range(5):
        server.expect(READ)
    waited = time.monotonic() - began
    check("each of four deadlines is twice the last", waited >= 0.2 * (1 + 2 + 4 + 8), waited)


def case_bad_requests() -> None:
    disk = new_disk()
    if not ON_A:
        return
    Server(ONE_HOST, disk)
    raw = RawClient(ONE_HOST)
    raw.sock.sendto(b"short", raw.server)
    for op, number, window in (READ, BLOCKS, True), (3, 0, True), (WRITE, 0, False):
        raw.send(op, number, window=window)
        raw.expect(INVALID)
    raw.send(READ, BLOCKS - 1)
    raw.expect(DONE)


def case_corruption_is_noticed() -> None:
    disk = new_disk()
    if not ON_A:
        return
    Server(ONE_HOST, disk)
    disk.patch(disk.place(77, 0) + BLOCK_BYTES - 1, b"?")
    client = Client(ONE_HOST, passes=1)
    client.ends_with(1)
    client.await_output("block 77 is corrupt")


def case_lost_write_is_noticed() -> None:
    disk = new_disk()
    if not ON_A:
        return
    server, client = Server(ONE_HOST, disk), Client(ONE_HOST, deadline_ms=BRIEF_MS)
    client.goes_on()
    server.kill()
    Server(ONE_HOST, Disk())
    client.ends_with(1)
    client.await_output("has lost a write")


def cut_off_b() -> None:
    run(f"ip route add blackhole {B_TCP}/32")
    undo.callback(run, f"ip route del blackhole {B_TCP}/32")


def case_vanished_host() -> None:
    """Transfers that can never end take all the server's jobs, and it gets them back."""
    disk = new_disk()
    if ON_A:
        server = Server(TCP, disk)
        server.stop()
    meet()
    if not ON_A:
        raw = RawClient(TCP)
        for number in range(JOBS):
            raw.send(READ, number)
        return
    server.await_unread(JOBS)
    cut_off_b()
    server.resume()
    Client(TCP, passes=1).ends_with(0)
    server.await_output("Cancelled", JOBS)
    disk.check(1)


def case_full_send_buffer() -> None:
    """A worker's own requests are too few to fill it, so the test does, through its socket."""
    disk = new_disk()
    if not ON_A:
        return
    client = Client(TCP, passes=1)
    client.await_all("no server has that port")
    pid, = client.processes_of(0)
    sock = client.socket_of(pid)
    # Or the event for b's silence would wake it, as only EPOLLOUT should.
    sock.setsockopt(SOL_RDS, PEER_MONITOR, 0)
    cut_off_b()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
    room = sock.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 2
    sock.sendto(bytes(room), (B_TCP, PORT))
    # That message is then all that the socket may have for all hosts together.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, room // 16)
    client.await_output("worker 0: the send buffer is full")
    Server(TCP, disk)
    client.await_output("worker 1: pass 1 verified")
    until("it sleeps", lambda: "S (sleeping)" in Path(f"/proc/{pid}/status").read_text())
    check("it has written nothing", not any(disk.versions()[:BLOCKS // WORKERS]), disk.versions())
    sock.setsockopt(SOL_RDS, CANCEL_SENT_TO, b"")
    client.ends_with(0)
    disk.check(1)


WAYS = {"rdma": RDMA, "tcp": TCP, "one_host": ONE_HOST}
ON_EACH_WAY: dict[str, Case] = {
    f"{scenario.__name__}_{name}": partial(scenario, way)
    for scenario in (block, server_restart, client_death, host_restart)
    for name, way in WAYS.items() if (scenario, way) != (host_restart, ONE_HOST)}

if __name__ == "__main__":
    sys.exit(run_on_both(ON_EACH_WAY | cases_in(globals())))
