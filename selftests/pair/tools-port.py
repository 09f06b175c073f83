#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Host b puts a port into each state, and rds-ping --port on host a must name that state."""

import json
import select
import signal
import socket
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, B4, B6, B_TCP, IFACE, TIMEOUT, PEER_STOCK, STOCK, Row, Skip, bound,
                       cases_in, check, run, undo)
from lib.ctl import await_row, table
from lib.duet import ON_A, Program, meet, run_on_both
from lib.ports import congest

PORT = 24100
HOSTS = {B4: "rdma", B6: "rdma", B_TCP: "tcp"}
STATUSES = {"listening": 0, "host_down": 2, "nobody_listening": 3, "congested": 4, "host_up": 5,
            "stuck": 6}


def needs_ours() -> None:
    if STOCK:
        raise Skip("the stock modules cannot ask about a port")


def as_seen(state: str) -> str:
    """A stock host tells only of congestion."""
    return "host_up" if PEER_STOCK else state


def expect(state: str, host: str, flags: str = f"-W {TIMEOUT}") -> Row:
    answer: Row = json.loads(
        run(f"rds-ping --json --port {PORT} {flags} {host}", STATUSES[state]).stdout)
    wanted = {"state": state, "ok": state == "listening", "remote": host, "port": PORT}
    check(f"the JSON has {wanted}", wanted.items() <= answer.items(), answer)
    return answer


def expect_line(state: str, host: str, flags: str = f"-W {TIMEOUT}") -> None:
    result = run(f"rds-ping -p {PORT} {flags} {host}", STATUSES[state])
    words = state.replace("_", " ")
    check(f"one line says '{words}'",
          result.stdout.startswith("   1: ") and result.stdout.endswith(f" {words}\n"), result)
    check("stderr explains", f"{host} port {PORT} over " in result.stderr, result)


def unused_tos() -> int:
    links = json.loads(run("rds-info -n --json").stdout)["connections"]
    return max(set(range(1, 256)) - {link["tos"] for link in links})


def case_usage() -> None:
    for flags, complaint in (("-p 1", "from 2 to 65535"), ("--port 65536", "from 2 to 65535"),
                             ("-p 2 -n 2", "does not go with -n")) if ON_A else ():
        result = run(f"rds-ping {flags} {B4}", status=1)
        check(f"it says '{complaint}'", complaint in result.stderr, result)


def case_stock_here() -> None:
    if not STOCK:
        raise Skip("host a has our modules")
    if ON_A:
        answer = json.loads(run(f"rds-ping --json -p {PORT} {B4}", status=1).stdout)
        check("it blames the module", "stock one" in answer["error"] and not answer["state"],
              answer)


def case_listening() -> None:
    needs_ours()
    listeners = [] if ON_A else [bound(host, PORT) for host in HOSTS]
    meet()
    if ON_A:
        for host, transport in HOSTS.items():
            answer = expect(as_seen("listening"), host, f"-c 3 -i 1ms -W {TIMEOUT}")
            check(f"three probes go over {transport}", answer["transport"] == transport and
                  answer["found"][answer["state"]] == answer["rtt_us"]["samples"] == 3, answer)
        expect_line(as_seen("listening"), B4)
    meet()
    for listener in listeners:
        listener.setblocking(False)
        try:
            check("the listener gets nothing", False, listener.recvmsg(1, 256))
        except BlockingIOError:
            pass


def case_nobody_listening() -> None:
    needs_ours()
    if ON_A:
        for host in HOSTS:
            expect(as_seen("nobody_listening"), host)
        expect_line(as_seen("nobody_listening"), B4)


def case_stuck() -> None:
    """The server's own host says so too, until the message is read."""
    needs_ours()
    if PEER_STOCK:
        raise Skip("a stock host cannot say how long a message has waited")
    sock = bound(A4) if ON_A else bound(B4, PORT)
    meet()
    if ON_A:
        sock.sendto(b"unread", (B4, PORT))
    else:
        row = await_row(f"socket show port {PORT}", stuck=True)
        check("it has waited for 5 s", row["recv_age_ms"] >= 5000, row)
        lines = table(f"socket show port {PORT}")
        check("the table says so", " stuck " in lines[0] and "has waited for" in lines[1], lines)
    meet()
    if ON_A:
        answer = expect("stuck", B4)
        check("the age is given", answer["unread_ms"] >= 5000, answer)
    meet()
    if not ON_A:
        sock.recv(16)
    meet()
    if ON_A:
        expect("listening", B4)


def case_congested() -> None:
    """First on a new link, where the map is not yet known."""
    needs_ours()
    for host in () if ON_A else HOSTS:
        congest(bound(host, PORT))
    meet()
    if ON_A:
        expect("congested", B4, f"-Q {unused_tos()} -W {TIMEOUT}")
        for host in HOSTS:
            expect("congested", host)
        expect_line("congested", B4)


def case_large_packets_vanish() -> None:
    """Host b drops the RoCE packets of 2 KiB and more as they arrive."""
    if STOCK or PEER_STOCK:
        raise Skip("stock takes seconds over each new link")
    if not ON_A:
        undo.callback(run, f"tc filter del dev {IFACE} ingress")
        for bit in 0x800, 0x1000:
            run(f"tc filter add dev {IFACE} ingress protocol ip u32 match ip protocol "
                f"{socket.IPPROTO_UDP:d} 0xff match u16 {bit:#x} {bit:#x} at 2 action drop")
    meet()
    if ON_A:
        row = json.loads(run(f"rds-ctl --json check {B4}", 1).stdout)[-1]
        check("rds-ctl finds the size", (row["topic"], row["value"]) == ("path", "mtu")
              and "1280 bytes arrives, but not one of 3072" in row["detail"], row)
        text = run(f"rds-ping --transport rdma -c 1 -W 0.5 -s 4K {B4}", 1).stderr
        check("rds-ping suspects the MTU", "compare the MTUs" in text, text)
    meet()


def case_own_host() -> None:
    needs_ours()
    for host in (A4, "::1") if ON_A else ():
        expect("nobody_listening", host)
        listener = bound(host, PORT)
        expect("listening", host)
        check("the listener gets nothing", not select.select([listener], [], [], 0)[0], host)
        congest(listener)
        expect("congested", host)


def case_absent_host() -> None:
    needs_ours()
    if not A4.startswith("192.0.2."):
        raise Skip("no address is known to be unused on this network")
    if ON_A:
        answer = expect("host_down", "192.0.2.254", "-c 2 -i 0 -W 50ms")
        check("both probes count", answer["probes"] == answer["found"]["host_down"] == 2, answer)
        expect_line("host_down", "192.0.2.254", "-W 50ms")


def case_fallen_silent() -> None:
    """What this host remembers of the other must not pass for an answer."""
    needs_ours()
    if not ON_A:
        congest(bound(B_TCP, PORT))
    meet()
    if ON_A:
        expect("congested", B_TCP)
        run(f"tc filter add dev {IFACE} ingress protocol ip u32 match ip src {B_TCP} action drop")
        undo.callback(run, f"tc filter del dev {IFACE} ingress")
        answer = expect("host_down", B_TCP, "-W 100ms")
        check("the congestion is mentioned", answer["was_congested"], answer)


def case_change() -> None:
    """The status is that of the last probe; with --strict, of the last that failed."""
    needs_ours()
    if not ON_A:
        return
    command = ("rds-ping", "-p", PORT, "-c", 0, "-i", "50ms", "-W", TIMEOUT, A4)
    programs = {0: Program(*command), STATUSES["nobody_listening"]: Program(*command, "--strict")}
    for program in programs.values():
        program.await_output("usec, nobody listening\n")
    bound(A4, PORT)
    for status, program in programs.items():
        program.await_output("usec, listening\n")
        program.process.send_signal(signal.SIGINT)
        program.ends_with(status)


if __name__ == "__main__":
    sys.exit(run_on_both(cases_in(globals())))
