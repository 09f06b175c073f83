#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Stages the troubles of docs/runbook.md, and checks that rds-ctl names the culprit.

The client is on host a, and the server on b. Each case has peers that are new to both hosts,
so every total is known. No peer changes its route; tools-route.py has those that do.
"""

import errno
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from datetime import datetime
from functools import partial
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, B4, IFACE, PEER_STOCK, SOL_RDS, STOCK, Case, Row, Skip, bound, check,
                       run, undo)
from lib.ctl import (AS_NOBODY, FREE_MR, INVALIDATE, MEMORY, PAGE, Monitor, ageless, await_row,
                     bound_to_rdma, ctl, fails, holder, listed, memory, option, refused, register,
                     same, socket_row, socket_table_as_new, sockets_as_new, table, without_ages)
from lib.duet import ON_A, exchange_a_byte, meet, run_on_both, until

CLIENT, SERVER = 24200, 24201
# At the far end of the lanes and of the spare addresses that the other programs take in turn.
FIRST_LANE, SPARE_NETWORK = 240, "203.0.113"
CMSG_RDMA_ARGS, CMSG_RDMA_STATUS, WRITE_AND_NOTIFY, REMOTE_ERROR = 1, 4, 0x21, 1
ROCE_PORT, TCP_PORT = 4791, 16385
# It would not survive as a JSON number.
TOKEN = 0xFEDCBA9876543211


class Way:
    """This host's socket, toward a new peer. No two have the same @number."""

    def __init__(self, transport: str, number: int):
        self.transport, self.tos = transport, 0
        if transport == "rdma":
            hosts, self.tos = [A4, B4], FIRST_LANE + number
        else:
            hosts = [f"{SPARE_NETWORK}.{2 * number + end}" for end in (1, 2)]
        self.here, self.there = hosts if ON_A else reversed(hosts)
        if transport == "tcp":
            run(f"ip address add {self.here} peer {self.there} dev {IFACE}")
            undo.callback(run, f"ip address del {self.here} peer {self.there} dev {IFACE}")
        self.port = (CLIENT if ON_A else SERVER) + 10 * number
        self.to = (self.there, self.port + (1 if ON_A else -1))
        self.sock = self.open(self.port)
        self.name = f"{self.there} local {self.here} tos {self.tos}"
        self.show_peer, self.show_socket = f"peer show {self.name}", f"socket show port {self.port}"

    def open(self, port: int) -> socket.socket:
        if self.transport == "rdma":
            return bound_to_rdma(self.here, port, self.tos)
        return bound(self.here, port, tcp=True)

    def greet(self) -> None:
        """One byte each way, acknowledged."""
        exchange_a_byte(self.sock, self.to)
        await_row(self.show_peer, unsent=0, unacked=0)
        meet()

    def socket_row(self, **more: object) -> Row:
        return socket_row(self.sock, self.transport, tos=self.tos, **more)

    def peer_row(self, **more: object) -> Row:
        """After the greeting."""
        return {"address": self.there, "local": self.here, "tos": self.tos,
                "transport": self.transport, "state": "up", "protocol": "extended", "unsent": 0,
                "unacked": 0, "congested_ports": 0, "tx_messages": 1, "tx_bytes": 1,
                "rx_messages": 1, "rx_bytes": 1, "resent": 0, "resets": 0, "refusals": 0,
                "channels": int(more.get("state", "up") == "up"), "moves": 0,
                "route_local": self.here, "route_remote": self.there,
                "route_transport": self.transport, **more}

    def expect_peer(self, **more: object) -> Row:
        row = await_row(self.show_peer, **more)
        same("the peer", without_ages(row), self.peer_row(**more))
        return row

    def expect_table(self, cells: str, *notes: str) -> None:
        same("the peer's table", ageless(table(self.show_peer)),
             [f"{self.there} {self.here} {self.tos} {self.transport} {cells}",
              *(f"+ {note}" for note in notes)])


def be_stopped_server(way: Way) -> None:
    way.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    way.sock.setblocking(True)
    server = undo.enter_context(
        subprocess.Popen("cat", stdin=way.sock.fileno(), stdout=subprocess.DEVNULL))
    undo.callback(server.kill)
    server.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)
    idle = way.socket_row(processes=[holder(server.pid)])
    way.sock.close()
    meet()

    meet()
    same("the server's socket", sockets_as_new(way.show_socket), [idle | {
        "recv_messages": 5, "recv_bytes": 5120, "recv_limit": 4096, "congested": True,
        "processes": [{"pid": server.pid, "name": "cat", "stopped": True}]}])
    same("its table", socket_table_as_new(way.show_socket),
         [f"{way.here} {way.port} {way.transport} 0 0 5 5K 0 0 congested {server.pid}/cat",
          f"+ process {server.pid}/cat is stopped"])
    way.expect_peer(rx_messages=6, rx_bytes=5121)
    server.send_signal(signal.SIGCONT)
    meet()
    same("once it has read", await_row(way.show_socket, recv_messages=0), idle)


def be_starved_clients(way: Way) -> None:
    """One is refused, and one sleeps. The fifth message takes the server past its limit."""
    culprit = [{"address": way.there, "port": way.to[1]}]
    meet()
    for _ in range(5):
        way.sock.sendto(bytes(1024), way.to)
    way.expect_peer(congested_ports=1, tx_messages=6, tx_bytes=5121, unsent=0, unacked=0)
    way.expect_table("up AGE extended 0 0 5.0K 1 0 0", "congested ports: 1")
    same("a socket that has not been stopped", listed(way.show_socket), [way.socket_row()])
    try:
        outcome = way.sock.sendto(b"more", way.to)
    except OSError as error:
        outcome = -(error.errno or 0)
    same("the outcome of a send", outcome, -errno.ENOBUFS)
    same("the client's socket", listed(way.show_socket), [way.socket_row(awaited=culprit)])
    same("its table", table(way.show_socket),
         [f"{way.here} {way.port} {way.transport} 0 0 0 0 0 0 waiting "
          f"{os.getpid()}/{holder()['name']}",
          f"+ waits for port {way.to[1]} of {way.there}, which is congested"])

    blocking = way.open(way.port + 2)
    blocking.setblocking(True)
    sleeper = threading.Thread(target=blocking.sendto, args=(b"more", way.to), daemon=True)
    sleeper.start()
    await_row(f"socket show port {way.port + 2}", awaited=culprit)
    meet()

    until("the sleeper's send ends", lambda: not sleeper.is_alive())
    way.expect_peer(congested_ports=0, tx_messages=7, tx_bytes=5125, unsent=0, unacked=0)
    same("who still waits", [row for row in listed("socket") if row["awaited"]], [])
    meet()


def stopped_server(transport: str) -> None:
    way = Way(transport, 0)
    way.greet()
    (be_starved_clients if ON_A else be_stopped_server)(way)


def be_silent(ways: list[Way]) -> None:
    """At ingress, since Soft-RoCE never recovers from an error in transmission."""
    try:
        for protocol, end, port in ((socket.IPPROTO_UDP, "dport", ROCE_PORT),
                                    (socket.IPPROTO_TCP, "dport", TCP_PORT),
                                    (socket.IPPROTO_TCP, "sport", TCP_PORT)):
            run(f"tc filter add dev {IFACE} ingress protocol ip u32 match ip protocol {protocol:d} "
                f"0xff match ip {end} {port} 0xffff action drop")
        meet()
        meet()
    finally:
        run(f"tc filter del dev {IFACE} ingress")
    for way in ways:
        same("what arrives", [way.sock.recv(200) for _ in range(3)], [bytes(100)] * 3)
        await_row(way.show_peer, rx_messages=4, rx_bytes=301)


def meet_silence(ways: list[Way]) -> None:
    """One message leaves on the link that dies, and two more join it when there is no link."""
    monitor = Monitor("")
    meet()
    began = time.monotonic()
    for way in ways:
        way.sock.sendto(bytes(100), way.to)
    for way in ways:
        way.expect_peer(unacked=1, tx_messages=2, tx_bytes=101)
    for way in ways:
        await_row(way.show_peer, state="connecting")
        for _ in range(2):
            way.sock.sendto(bytes(100), way.to)
        row = way.expect_peer(state="connecting", failure="silence", resets=1, unsent=3,
                              reset_cause="silence", tx_messages=2, tx_bytes=101)
        check("the ages run from the reset, and not from the last attempt",
              900 < row["state_age_ms"] < 1000 * (time.monotonic() - began - 2)
              and abs(row["state_age_ms"] - row["reset_age_ms"]) < 500, row)
        way.expect_table("connecting AGE extended 3 0 101 1 0 1", "last reset AGE ago: silence",
                         "last attempt failed: silence")
        same("the client's socket", listed(way.show_socket),
             [way.socket_row(send_messages=3, send_bytes=300)])
    meet()
    for way in ways:
        way.expect_peer(state="up", unsent=0, unacked=0, resent=1, resets=1,
                        reset_cause="silence", tx_messages=4, tx_bytes=301)
        monitor.await_text(f"{way.name}: up")
        same("the whole outage, in the monitor",
             ageless([line.split(": ", 1)[1] for line in monitor.lines() if way.name in line]),
             ["connecting; last reset AGE ago: silence", "up; extended"])


def silent_host() -> None:
    """On both transports at once, since it takes seconds."""
    ways = [Way(transport, number) for transport, number in (("rdma", 1), ("tcp", 2))]
    for way in ways:
        way.greet()
    (meet_silence if ON_A else be_silent)(ways)


def causes_at_owner() -> tuple[str, ...]:
    """An older Soft-RoCE fails the queue pair without saying why, so the issuer may be first."""
    if any(Path("/sys/class/infiniband").glob("rxe*")) and os.uname().release.startswith("6."):
        return "fault", "hangup"
    return ("peer-bad-key",)


def give_stale_key(way: Way) -> None:
    cookie = register(way.sock, PAGE)
    same("with the key live", listed(way.show_socket), [way.socket_row(pinned=PAGE, keys=1)])
    option(way.sock, FREE_MR, cookie, INVALIDATE)
    same("with the key dead", listed(way.show_socket), [way.socket_row()])
    way.sock.sendto(struct.pack("=Q", cookie), way.to)
    meet()
    if way.transport == "rdma":
        row = await_row(way.show_peer, resets=1, refusals=0)
        check("the cause at the key's owner", row["reset_cause"] in causes_at_owner(), row)
    else:
        await_row(way.show_peer, resets=0, refusals=0)


def use_stale_key(way: Way) -> None:
    cookie, = struct.unpack("=Q", way.sock.recv(8))
    # The list of local segments is at the start of the memory, and names a later part.
    struct.pack_into("=QQ", memory, 0, MEMORY + PAGE, 100)
    transfer = struct.pack("=7Q", cookie, 0, 100, MEMORY, 1, WRITE_AND_NOTIFY, TOKEN)
    way.sock.sendmsg([b"done"], [(SOL_RDS, CMSG_RDMA_ARGS, transfer)], 0, way.to)
    same("the client's socket", await_row(way.show_socket, statuses=1, pinned=0),
         way.socket_row(statuses=1))
    (_, kind, status), = way.sock.recvmsg(0, 100)[1]
    same("the status", (kind, *struct.unpack_from("=Qi", status)),
         (CMSG_RDMA_STATUS, TOKEN, REMOTE_ERROR))

    broken = way.transport == "rdma"
    row = await_row(way.show_peer, refusals=1, refused_port=way.port, refused_token=str(TOKEN),
                    resets=int(broken))
    same("the cause", row.get("reset_cause"), "bad-key" if broken else None)
    refusal = f"+ keys refused: 1, the last AGE ago, from port {way.port} here"
    reset = ["+ last reset AGE ago: bad-key"] if broken else []
    same("the notes", ageless(table(way.show_peer))[1:], [*reset, f"{refusal}, with token {TOKEN}"])
    same("for an ordinary user", ageless(table(way.show_peer, AS_NOBODY))[1:], [*reset, refusal])
    meet()


def stale_key(transport: str) -> None:
    way = Way(transport, 3)
    way.greet()
    (use_stale_key if ON_A else give_stale_key)(way)


def expect_events(way: Way, as_json: Monitor, as_text: Monitor) -> None:
    for monitor, stop in ((as_json, signal.SIGINT), (as_text, signal.SIGTERM)):
        monitor.process.send_signal(stop)
        monitor.ends_cleanly()
    events = [event for event in as_json.events()
              if (event.get("address"), event.get("tos")) == (way.there, way.tos)]
    same("the events", [(event["event"], event["state"], event.get("reset_cause"))
                        for event in events],
         [("peer", "connecting", None), ("peer", "up", None),
          *(("peer", state, "admin") for state in ("idle", "connecting", "up"))])
    same("the members", events[-1].keys() - {"time", "event"}, listed(way.show_peer)[0].keys())
    stamps, lines = zip(*(line.split(" ", 1) for line in as_text.lines() if way.name in line))
    same("the lines", ageless(list(lines)), [f"{way.name}: {text}" for text in (
        "connecting", "up; extended", "idle; last reset AGE ago: admin",
        "connecting; last reset AGE ago: admin", "up; extended")])
    for stamp in (*stamps, *(event["time"] for event in events)):
        check("the time is now", re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}[+-]\d\d:\d\d", stamp)
              and 0 <= time.time() - datetime.fromisoformat(stamp).timestamp() < 300, stamp)


def reset(transport: str) -> None:
    way, other = Way(transport, 4), Way(transport, 5)
    monitors = (Monitor(), Monitor("", f"{AS_NOBODY} env TZ=XYZ-5:30")) if ON_A else None
    way.greet()
    other.greet()
    if not monitors:
        meet()
        way.expect_peer(state="idle", resets=1, reset_cause="hangup")
        way.greet()
        meet()
        return
    fails(f"peer reset {way.name}", "changes need CAP_NET_ADMIN", prefix=AS_NOBODY)
    refused(f"peer reset {way.there} local {way.there}", errno.ENOENT)
    refused(f"peer reset {way.there} tos {FIRST_LANE - 1}", errno.ENOENT)
    way.expect_peer()
    same("the output of a change", ctl(f"peer reset {way.name}"), "")
    way.expect_peer(state="idle", resets=1, reset_cause="admin")
    other.expect_peer()
    meet()
    way.greet()
    way.expect_peer(resets=1, reset_cause="admin", tx_messages=2, tx_bytes=2, rx_messages=2,
                    rx_bytes=2)
    monitors[1].await_text(f"{way.name}: up", 2)
    monitors[0].await_text(f'"address": "{way.there}", "local": "{way.here}", "tos": {way.tos}', 5)
    expect_events(way, *monitors)
    meet()


def base_peer() -> None:
    """With its extensions off, host b speaks as stock does."""
    if not ON_A:
        setting = Path("/proc/sys/net/rds/extensions")
        undo.callback(setting.write_text, setting.read_text())
        setting.write_text("0")
    way = Way("rdma", 6)
    way.greet()
    way.expect_peer(protocol="base")
    way.expect_table("up AGE base 0 0 1 1 0 0")


def needs_our_modules() -> None:
    raise Skip("the stock modules have no netlink family")


CASES: dict[str, Case] = {
    f"{scenario.__name__}_{transport}": partial(scenario, transport)
    for scenario in (stopped_server, stale_key, reset) for transport in ("rdma", "tcp")
} | {"base_peer": base_peer, "silent_host": silent_host}

if __name__ == "__main__":
    sys.exit(run_on_both(dict.fromkeys(CASES, needs_our_modules) if STOCK or PEER_STOCK else CASES))
