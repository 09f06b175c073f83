# SPDX-License-Identifier: GPL-2.0
"""Helpers for Python cases that run on both hosts in step, and for the programs that they start."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .cases import A4, TIMEOUT, Case, Skip, check, undo

ON_A = os.environ["RDS_SIDE"] == "a"
PORT = 18701

# Each case has a TCP connection to the other host, so that a failure there ends the case here.
_partner: socket.socket


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        check(what, time.monotonic() < deadline, f"after {TIMEOUT} s")
        time.sleep(0.05)


def meet() -> None:
    """Returns when the other host has reached the same point."""
    _partner.sendall(b".")
    check("the other host goes on", _partner.recv(1), "its case has failed")


def exchange_a_byte(sock: socket.socket, to: tuple[object, ...]) -> None:
    """Sends a byte from host a's socket to host b's, and one back."""
    meet()
    if ON_A:
        sock.sendto(b"?", to)
    sock.recv(1)
    if not ON_A:
        sock.sendto(b"!", to)


def new_folder() -> Path:
    return Path(undo.enter_context(tempfile.TemporaryDirectory()))


class Program:
    """A background program. It is killed when the case ends, and a failed case shows its output."""

    def __init__(self, *command: object):
        self.log = undo.enter_context(tempfile.TemporaryFile())
        self.process = subprocess.Popen(list(map(str, command)), stdout=self.log, stderr=self.log)
        undo.push(self.leave)

    def leave(self, failure: object, *_: object) -> None:
        self.kill()
        if failure:
            for line in (self.process.args, *self.output().splitlines()[-40:]):
                print(f"# {line!s}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def output(self) -> str:
        return os.pread(self.log.fileno(), 1 << 24, 0).decode()

    def await_output(self, text: str, times: int = 1) -> None:
        def has_come() -> bool:
            status = self.process.poll()
            found = self.output().count(text) >= times
            check(f"'{text}' is printed", found or status is None, f"exit status {status}")
            return found

        until(f"'{text}' is printed {times} times", has_come)

    def ends_with(self, status: int) -> None:
        until("the program ends", lambda: self.process.poll() is not None)
        check(f"it exits with {status}", self.process.returncode == status, self.process)


def connect(listener: socket.socket | None) -> socket.socket:
    if listener:
        return listener.accept()[0]
    stream = socket.socket()
    until("host a listens", lambda: stream.connect_ex((A4, PORT)) == 0)
    return stream


def run_case(number: int, name: str, case: Case, listener: socket.socket | None) -> bool:
    global _partner
    try:
        with connect(listener) as _partner, undo:
            _partner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            case()
            # Keep this host's programs and sockets until the other host has finished too.
            meet()
    except Skip as reason:
        name += f" # SKIP {reason}"
    except (AssertionError, OSError) as error:
        print("".join(f"# {text}\n" for text in str(error).splitlines()), end="")
        print(f"not ok {number} {name}", flush=True)
        return False
    print(f"ok {number} {name}", flush=True)
    return True


def run_on_both(cases: dict[str, Case]) -> int:
    """Runs the case that the command line names, or else all cases."""
    names = [name for name in cases if sys.argv[1:] in ([], ["-t", name])]
    if not names:
        sys.exit(f"usage: {sys.argv[0]} [-t CASE]")
    print(f"TAP version 13\n1..{len(names)}", flush=True)
    listener = socket.create_server((A4, PORT)) if ON_A else None
    return not all([run_case(number, name, cases[name], listener)
                    for number, name in enumerate(names, 1)])
