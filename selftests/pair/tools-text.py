#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Text from outside stays text, in every output of every tool. It all happens on host a."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import A4, TIMEOUT, STOCK, Skip, bound, cases_in, check, run, run_cases, undo
from lib.ctl import PAGE, acting_as, await_true, ctl, libc, listed, register, same, table
from lib.mounts import configure, cover_file, go_private

PORT, TOS, UID, LOOPBACK = 24400, 252, 4242, "127.0.0.1"
VETH, ON_VETH = "rdstext0", "198.51.100.9"
PR_SET_NAME = 15
GO_ACCEPT, GREETING, FAILURE, REASON_SIZE = b"\x9c", b"rds-stress ext1\1", b"\xff", 384

# It has an escape sequence, a C1 control in both forms, invalid and valid UTF-8, and what JSON and
# Prometheus quote. Even an interface may be called that.
SHORT = os.fsdecode(b'\x1b[2J\x9b\xc2\x9b\xff"\\\xc3\xa9')
SHORT_SHOWN, SHORT_JSON = r'\x1b[2J\x9b\xc2\x9b\xff"\x5c\xc3\xa9', '\x1b[2J\ufffd\x9b\ufffd"\\é'
# This would also make a row and a cell of its own.
LONG, LONG_JSON = f"{SHORT}\r\nx y", f"{SHORT_JSON}\r\nx y"
IN_LINE, IN_CELL = rf"{SHORT_SHOWN}\x0d\x0ax y", rf"{SHORT_SHOWN}\x0d\x0ax\x20y"


def harmless(output: bytes) -> str:
    check("the output is printable ASCII", re.fullmatch(rb"[ -~\n]*", output), output)
    return output.decode()


def output_of(*command: object, status: int = 0, program: str | None = None) -> str:
    """Both streams together."""
    result = subprocess.run(list(map(str, command)), executable=program, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    check(f"{command!a} exits with {status}", result.returncode == status, result.stdout)
    return harmless(result.stdout)


def says(text: str, *command: object, status: int = 0) -> None:
    output = output_of(*command, status=status)
    check(f"{command!a} says {text}", text in output, output)


def json_of(*command: object, status: int = 0) -> Any:
    return json.loads(output_of(*command, "--json", status=status).splitlines()[0])


def needs_ours() -> None:
    if STOCK:
        raise Skip("it needs our modules on host a")


def case_device() -> None:
    needs_ours()
    run(f"ip link add {VETH} up type veth")
    undo.callback(run, f"ip link del {VETH}")
    run(f"ip address add {ON_VETH}/32 dev {VETH}")
    output_of("rdma", "link", "add", LONG, "type", "rxe", "netdev", VETH)
    undo.callback(output_of, "rdma", "link", "delete", LONG)
    bound(ON_VETH)
    says(f"\n{IN_CELL}  default ", "rds-ctl", "srq")
    devices = [row["device"] for row in listed("srq")]
    check("the JSON has the name", LONG_JSON in devices, ascii(devices))
    same("the number of rows", len(table("srq")), len(devices))
    says(f"of {IN_LINE}: ", "rds-ctl", "srq", "set", "dev", LONG, "zone", "none", "limit", 0,
         status=1)
    says(f" {IN_CELL}/1: down", "rds-ctl", "check", status=1)
    subjects = [row["subject"] for row in json_of("rds-ctl", "check", status=1)]
    check("a finding has the name", f"{LONG_JSON}/1" in subjects, ascii(subjects))


def case_user() -> None:
    needs_ours()
    cover_file("/etc/passwd", f"{SHORT}\rx y:x:{UID}:{UID}::/:/bin/false")
    shown = rf"{SHORT_SHOWN}\x0dx\x20y"
    ctl(f"zone add text tos {TOS} owner {UID}")
    undo.callback(ctl, "zone del text")
    with acting_as(UID):
        sock = bound(A4, PORT)
    register(sock, PAGE)
    says(shown, "rds-ctl", "zone")
    same("the zone", table("zone show text"), [f"text {TOS} {shown} none 0 0 any"])
    same("the region", table("region"), [f"{A4} {PORT} default {shown} 4K 1 yes - - - -"])


def case_process() -> None:
    needs_ours()
    undo.callback(libc.prctl, PR_SET_NAME, Path("/proc/self/comm").read_bytes()[:-1])
    libc.prctl(PR_SET_NAME, os.fsencode(f"{SHORT}\n x"))
    bound(LOOPBACK, PORT)
    row, = table(f"socket show port {PORT}")
    same("the cell", row.split()[-1], rf"{os.getpid()}/{SHORT_SHOWN}\x0a\x20x")
    same("the name in JSON", listed(f"socket show port {PORT}")[0]["processes"][0]["name"],
         f"{SHORT_JSON}\n x")


def case_file() -> None:
    configure({f"{LONG}.conf": "blacklist rds"})
    says(f"/run/modprobe.d/{IN_LINE}.conf:1: ", "rds-ctl", "check")
    details = [row["detail"] for row in json_of("rds-ctl", "check")]
    check("a finding has the name", any(LONG_JSON in text for text in details), ascii(details))


def link_local() -> str:
    """Returns an address that the tools print with its interface's name."""
    needs_ours()
    output_of("ip", "link", "add", SHORT, "up", "type", "veth")
    undo.callback(output_of, "ip", "link", "del", SHORT)
    output_of("ip", "address", "add", "fe80::1/64", "dev", SHORT, "nodad")
    return f"fe80::1%{socket.if_nametoindex(SHORT)}"


def case_interface_in_ping() -> None:
    address, shown = link_local(), f"fe80::1%{SHORT_SHOWN}"
    ping = ("rds-ping", "-c", 1, "-W", TIMEOUT, "-I", address, address)
    says(f"{shown}: 1 sent", *ping)
    says(f"{shown} port {PORT} over ", *ping, "--port", PORT, status=3)
    same("the address in JSON", json_of(*ping)["remote"], f"fe80::1%{SHORT_JSON}")


def case_interface_in_stress() -> None:
    address = link_local()
    output = output_of("rds-stress", "-r", address, "-s", address, "-p", PORT, "--show-params",
                       status=1)
    for words in ("recv-addr +", "send-addr +", "connecting to ", "cannot connect to "):
        check(f"the name follows '{words}'",
              re.search(words + re.escape(f"fe80::1%{SHORT_SHOWN}"), output), output)


def case_arguments() -> None:
    for command, status in (("rds-ctl", 2), ("rds-ctl zone del", 2), ("rds-info --count", 1),
                            ("rds-ping -c", 1), ("rds-stress", 1)):
        says(f"'{IN_LINE}'", *command.split(), LONG, status=status)


def case_options() -> None:
    """The C library has messages of its own for these."""
    for tool, status in (("rds-ctl", 2), ("rds-info", 1), ("rds-ping", 1), ("rds-stress", 2)):
        says(f"option '--{IN_LINE}'\n", tool, f"--{LONG}", status=status)
    says("option '-\\x1b'\n", "rds-ctl", "--json", "-\x1bj", status=2)
    says(f"option '--json={IN_LINE}'\n", "rds-ctl", f"--json={LONG}", status=2)
    says("option '-c' needs a value\n", "rds-ping", "-c", status=1)
    says("option '--port' needs a value\n", "rds-ping", "--port", status=1)


def case_program_name() -> None:
    output = output_of(LONG, "nonsense", status=2, program=shutil.which("rds-ctl"))
    check("the message starts with the name", output.startswith(f"{IN_LINE}: expected"), output)


def case_peer() -> None:
    """This program is the passive side, and fails with a hostile reason."""
    listener = undo.enter_context(socket.create_server((LOOPBACK, PORT)))
    listener.settimeout(TIMEOUT)
    stress = undo.enter_context(subprocess.Popen(
        ["rds-stress", "-s", LOOPBACK, "-p", str(PORT), "--json"], stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT))
    undo.callback(stress.kill)
    stream = undo.enter_context(listener.accept()[0])
    stream.sendall(GO_ACCEPT + GREETING + FAILURE + os.fsencode(LONG).ljust(REASON_SIZE, b"\0"))
    await_true("rds-stress ends", lambda: stress.poll() is not None)
    result, message = harmless(stress.communicate()[0]).splitlines()
    same("the message", message, f"rds-stress: the peer failed: {IN_LINE}")
    same("the error in JSON", json.loads(result)["error"], f"the peer failed: {LONG_JSON}")


if __name__ == "__main__":
    go_private()
    sys.exit(run_cases(cases_in(globals()), ()))
