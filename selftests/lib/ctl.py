# SPDX-License-Identifier: GPL-2.0
"""Helpers that run rds-ctl, parse its output, and create the objects that it lists."""

import ctypes
import errno
import fcntl
import json
import mmap
import os
import pwd
import re
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .cases import TIMEOUT, SIOCRDSSETTOS, SO_RDS_TRANSPORT, SOL_RDS, Row, check, run, undo

GET_MR, FREE_MR, REGION_ADD, REGION_FREE, REGION_SHARE, WINDOW_BIND = 2, 3, 64, 65, 66, 67
READ, WRITE, ATOMIC, INVALIDATE = 0x10000, 0x20000, 0x40000, 0x04
CLONE_NEWNET = 0x40000000
TRANS_IB = 0

PAGE = mmap.PAGESIZE
NOBODY = pwd.getpwnam("nobody").pw_uid
AS_NOBODY = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
NOTE = r"^    (?=[a-z])"
HEADINGS = {
    "socket": "ADDRESS PORT VIA UNACKED SEND-Q UNREAD RECV-Q PINNED KEYS STATE PROCESS",
    "peer": "ADDRESS LOCAL TOS VIA STATE AGE PROTOCOL UNSENT UNACKED TX RX RESENT RESETS",
    "route": "ADDRESS LOCAL TOS VIA FROM TO OVER STATE CHANNELS",
    "channel": "ADDRESS LOCAL TOS VIA CHANNEL STATE AGE FROM TO OVER DIRECT UNSENT UNACKED TX RX "
               "RESENT",
    "zone": "NAME TOS OWNER BUDGET PINNED SOCKETS PEERS",
    "srq": "DEVICE ZONE SHARED LINKS SIZE DEPTH LIMIT BUFFERS POSTED CLOSED EVENTS RETIRED VECTOR",
    "region": "ADDRESS PORT ZONE OWNER BYTES WINDOWS CLASSIC ID HANDLE ACCESS PID",
}

libc = ctypes.CDLL(None)
memory = mmap.mmap(-1, 4 << 20, flags=mmap.MAP_PRIVATE)
MEMORY = ctypes.addressof(ctypes.c_char.from_buffer(memory))
# The kernel stores handles and cookies in this variable.
stored = ctypes.c_uint64()
STORED = ctypes.addressof(stored)


def same(what: str, found: object, wanted: object) -> None:
    check(f"{what} is {wanted}", found == wanted, found)


def await_true(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        check(what, time.monotonic() < deadline, f"not within {TIMEOUT} s")
        time.sleep(0.05)


def ctl(words: str, prefix: str = "") -> str:
    result = run(f"{prefix} rds-ctl {words}")
    same("stderr", result.stderr, "")
    return result.stdout


def listed(words: str, prefix: str = "") -> list[Row]:
    text = ctl(f"--json {words}", prefix)
    check("one array on one line", re.fullmatch(r"\[.*\]\n", text), text)
    return list(json.loads(text))


def table(words: str, prefix: str = "") -> list[str]:
    """Runs rds-ctl, checks its table's heading and alignment, and returns the rows.

    Cells are separated by one space. A note under a row is returned as a line that starts with '+'.
    """
    text = ctl(words, prefix)
    lines = [" ".join(re.sub(NOTE, "+ ", line).split()) for line in text.splitlines()]
    same("the heading", lines[0], HEADINGS[words.split()[0]])
    spans = [[cell.span() for cell in re.finditer(r"\S+", line)] for line in text.splitlines()
             if not re.match(NOTE, line)]
    check("no cell is empty", len(set(map(len, spans))) == 1, text)
    for column in zip(*spans):
        check("columns are aligned", any(len(set(edges)) == 1 for edges in zip(*column)), text)
    return lines[1:]


def fails(words: str, message: str, status: int = 1, prefix: str = "") -> str:
    result = run(f"{prefix} rds-ctl {words}", status)
    check(f"{words} says only '{message}'", message in result.stderr and not result.stdout, result)
    return result.stderr


def refused(words: str, error: int) -> str:
    """Checks that a command fails with the errno `error`, and returns the reason that it gives."""
    line = fails(words, "")
    match = re.fullmatch(rf"rds-ctl: cannot .+?: (.+) \({os.strerror(error)}\)\n", line)
    check(f"{words} gives a reason and {errno.errorcode[error]}", match, line)
    return match[1] if match else ""


def bound_to_rdma(address: str, port: int, tos: int) -> socket.socket:
    """Returns an IPv4 socket that has chosen RDMA, so that its peer never falls back on TCP."""
    sock = undo.enter_context(socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET))
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.setsockopt(SOL_RDS, SO_RDS_TRANSPORT, TRANS_IB)
    sock.bind((address, port))
    fcntl.ioctl(sock, SIOCRDSSETTOS, bytes([tos]))
    sock.settimeout(TIMEOUT)
    return sock


def option(sock: socket.socket, name: int, *fields: int) -> int:
    sock.setsockopt(SOL_RDS, name, struct.pack(f"={len(fields)}Q", *fields))
    return stored.value


def add_region(sock: socket.socket, size: int, access: int = READ | WRITE | ATOMIC) -> int:
    return option(sock, REGION_ADD, MEMORY, size, STORED, access)


def bind_window(sock: socket.socket, handle: int, old: int = 0) -> int:
    return option(sock, WINDOW_BIND, old, handle, 0, 100, STORED, READ, 0)


def register(sock: socket.socket, size: int) -> int:
    return option(sock, GET_MR, MEMORY, size, STORED, 0)


@contextmanager
def acting_as(uid: int) -> Iterator[None]:
    os.setresuid(uid, uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@contextmanager
def new_namespace() -> Iterator[None]:
    """Runs the block in a new network namespace, whose only interface is lo."""
    with open("/proc/self/ns/net") as original:
        same("the result of unshare", libc.unshare(CLONE_NEWNET), 0)
        try:
            run("ip link set lo up")
            yield
        finally:
            same("the result of setns", libc.setns(original.fileno(), CLONE_NEWNET), 0)


def load(module: str, parameters: str = "") -> None:
    run(f"insmod {os.environ['RDS_MODULE_DIR']}/{module}.ko {parameters}")


def unload(module: str) -> None:
    users = Path(f"/sys/module/{module}/refcnt")
    await_true(f"{module} is unused", lambda: users.read_text() == "0\n")
    run(f"rmmod {module}")


def unload_for_now(module: str) -> None:
    parameters = " ".join(f"{path.name}={path.read_text().strip()}"
                          for path in Path(f"/sys/module/{module}").glob("parameters/*"))
    unload(module)
    undo.callback(load, module, parameters)


def without_ages(row: Row) -> Row:
    return {key: value for key, value in row.items() if not key.endswith("_age_ms")}


def ageless(lines: list[str]) -> list[str]:
    return [re.sub(r"\b\d+m?s\b", "AGE", line) for line in lines]


def sockets_as_new(words: str, prefix: str = "") -> list[Row]:
    """Lists the sockets without their ages and "stuck" flags, which depend on the host's speed."""
    return [without_ages(row) | {"stuck": False} for row in listed(words, prefix)]


def socket_table_as_new(words: str) -> list[str]:
    return [line.replace(" stuck,", " ").replace(" stuck ", " ok ") for line in table(words)
            if "oldest unread" not in line]


def holder(pid: int = 0, stopped: bool = False) -> Row:
    pid = pid or os.getpid()
    return {"pid": pid, "name": Path(f"/proc/{pid}/comm").read_text()[:-1], "stopped": stopped}


def socket_row(sock: socket.socket, transport: str, **more: object) -> Row:
    """Returns the row expected for an idle socket of this process, with the changes in `more`.

    The limits are half of the buffer sizes, because only half of a buffer is for payload.
    """
    address, port = sock.getsockname()[:2]
    send, recv = (sock.getsockopt(socket.SOL_SOCKET, name) // 2
                  for name in (socket.SO_SNDBUF, socket.SO_RCVBUF))
    return {"address": address, "port": port, "transport": transport, "tos": 0, "zone": "default",
            "inode": os.fstat(sock.fileno()).st_ino, "owner": 0, "send_messages": 0,
            "send_bytes": 0, "send_limit": send, "recv_messages": 0, "recv_bytes": 0,
            "recv_limit": recv, "stuck": False, "statuses": 0, "congested": False, "awaited": [],
            "full_hosts": [], "pinned": 0, "keys": 0,
            "processes": [holder()], **more}


def await_row(words: str, **wanted: object) -> Row:
    """Waits until rds-ctl lists exactly one row, with the members `wanted`, and returns it."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        rows = listed(words)
        if len(rows) == 1 and rows[0] | wanted == rows[0]:
            return rows[0]
        check(f"{words} comes to have {wanted}", time.monotonic() < deadline, rows)
        time.sleep(0.05)


class Monitor:
    """Runs `rds-ctl monitor` until the case ends. The constructor returns once it is listening."""

    def __init__(self, options: str = "--json", prefix: str = ""):
        self.log = undo.enter_context(tempfile.TemporaryFile())
        self.process = undo.enter_context(subprocess.Popen(
            f"{prefix} rds-ctl {options} monitor".split(), stdout=self.log, stderr=self.log))
        undo.callback(self.process.kill)
        self.await_text("started")

    def lines(self) -> list[str]:
        return os.pread(self.log.fileno(), 1 << 24, 0).decode().split("\n")[:-1]

    def events(self) -> list[Row]:
        return [json.loads(line) for line in self.lines()]

    def await_text(self, text: str, times: int = 1) -> None:
        await_true(f"the monitor says '{text}' {times} times",
                   lambda: sum(text in line for line in self.lines()) >= times)

    def ends_cleanly(self) -> None:
        await_true("the monitor ends", lambda: self.process.poll() is not None)
        check("it exits with 0", self.process.returncode == 0, self.lines())
