# SPDX-License-Identifier: GPL-2.0
"""Helpers for the Python tests of the tools. Their cases run on host a, and print TAP."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import Any

Row = dict[str, Any]
Case = Callable[[], None]

TIMEOUT = 20 * int(os.environ["RDS_SLOW"])
A4, B4, A6, B6, A_TCP, B_TCP, IFACE = (
    os.environ[f"RDS_{name}"] for name in ("A4", "B4", "A6", "B6", "A_TCP", "B_TCP", "IFACE"))
STOCK, PEER_STOCK = (os.environ[f"RDS_{side}_MODULES"] == "stock" for side in "AB")
SOL_RDS, SO_RDS_TRANSPORT, SIOCRDSSETTOS, TRANS_TCP = 276, 8, 0x89E0, 2

# A case adds what it opens or changes to this stack, which is unwound when the case ends.
undo = ExitStack()


class Skip(Exception):
    pass


def check(what: str, holds: object, evidence: object) -> None:
    if not holds:
        raise AssertionError(f"not so: {what}\n{evidence}")


def run(command: str, status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command.split(), capture_output=True, text=True)
    check(f"{command} exits with {status}", result.returncode == status, result.stderr)
    return result


def bound(address: str, port: int = 0, tcp: bool = False, tos: int = 0,
          scope: int = 0) -> socket.socket:
    # Python accepts only IPv4 addresses for an AF_RDS socket, so the descriptor is wrapped in a
    # socket object of the address's own family.
    plain = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    sock = undo.enter_context(socket.socket(family, socket.SOCK_SEQPACKET, 0, plain.detach()))
    # Cancel undelivered messages at close, so that they do not turn up in the next case.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    if tcp:
        sock.setsockopt(SOL_RDS, SO_RDS_TRANSPORT, TRANS_TCP)
    sock.bind((address, port, 0, scope) if scope else (address, port))
    if tos:
        fcntl.ioctl(sock, SIOCRDSSETTOS, bytes([tos]))
    sock.settimeout(TIMEOUT)
    return sock


def ping(sock: socket.socket, peer: str) -> socket.socket:
    sock.sendto(b"", (peer, 0))
    sock.recv(1)
    return sock


def cases_in(names: dict[str, Any]) -> dict[str, Case]:
    return {name.removeprefix("case_"): case for name, case in names.items()
            if name.startswith("case_")}


def run_case(number: int, name: str, case: Case) -> bool:
    try:
        with undo:
            if os.environ["RDS_SIDE"] == "a":
                case()
    except Skip as reason:
        name += f" # SKIP {reason}"
    except (AssertionError, OSError) as error:
        print("".join(f"# {text}\n" for text in str(error).splitlines()), end="")
        print(f"not ok {number} {name}", flush=True)
        return False
    print(f"ok {number} {name}", flush=True)
    return True


def run_cases(cases: dict[str, Case], only_by_name: Collection[str]) -> int:
    """Runs the case that the command line names, or else all but those in `only_by_name`."""
    names = [name for name in cases
             if sys.argv[1:] == ["-t", name] or not (sys.argv[1:] or name in only_by_name)]
    if not names:
        sys.exit(f"usage: {sys.argv[0]} [-t CASE]")
    print(f"TAP version 13\n1..{len(names)}", flush=True)
    return not all([run_case(number, name, cases[name]) for number, name in enumerate(names, 1)])
