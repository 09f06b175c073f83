#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""What rds-ctl and rds-info say of routes, channels and moves, with one cable.

An RDMA peer's second route is TCP between the same addresses. A TCP peer's is between the
addresses on lo, which both hosts add. Each case has a peer that is new to both hosts.
"""

import errno
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A_TCP, B4, B_TCP, IFACE, PEER_STOCK, STOCK, Case, Row, Skip, bound,
                       cases_in, check, run, undo)
from lib.ctl import (AS_NOBODY, Monitor, ageless, await_row, ctl, fails, listed, new_namespace,
                     refused, same, table, without_ages)
from lib.duet import ON_A, exchange_a_byte, meet, run_on_both, until

PORT, ROCE_PORT, MAX_ADDED = 24400, 4791, 4
# Near the far end of the lanes and of the spare addresses that the other programs take in turn.
FIRST_LANE, SPARE_NETWORK, FIRST_SPARE = 230, "203.0.113", 21
OWN_ADDED, PEER_ADDED = (A_TCP, B_TCP) if ON_A else (B_TCP, A_TCP)


class Route(NamedTuple):
    route_local: str
    route_remote: str
    route_transport: str

    def cells(self) -> str:
        return " ".join(self)


class Peer:
    """A socket that was bound by default, and its peer. No two have the same @number."""

    def __init__(self, transport: str, number: int):
        tos = FIRST_LANE + number if transport == "rdma" else 0
        hosts = [A4, B4] if tos else [f"{SPARE_NETWORK}.{FIRST_SPARE + 2 * number + end}"
                                      for end in (0, 1)]
        here, there = hosts if ON_A else reversed(hosts)
        self.primary = Route(here, there, transport)
        self.second = Route(here, there, "tcp") if tos else Route(OWN_ADDED, PEER_ADDED, "tcp")
        if not tos:
            run(f"ip address add {here} peer {there} dev {IFACE}")
            undo.callback(run, f"ip address del {here} peer {there} dev {IFACE}")
        self.sock, self.to = bound(here, PORT, tcp=not tos, tos=tos), (there, PORT)
        self.name = f"{there} local {here} tos {tos}"
        self.cells = f"{there} {here} {tos} {transport}"
        self.members: Row = {"address": there, "local": here, "tos": tos, "transport": transport}
        self.labels = f'local="{here}",remote="{there}",transport="{transport}",tos="{tos}"'

    def greet(self) -> None:
        """One byte each way, acknowledged."""
        exchange_a_byte(self.sock, self.to)
        await_row(f"peer show {self.name}", unsent=0, unacked=0)
        meet()

    def route_row(self, route: Route, channels: int, state: str = "usable", **more: object) -> Row:
        return self.members | route._asdict() | {"state": state, "channels": channels, **more}

    def await_routes(self, *wanted: Row) -> None:
        until(f"the routes are {wanted}", lambda: listed(f"route show {self.name}") == list(wanted))

    def await_both_routes(self) -> None:
        self.await_routes(self.route_row(self.primary, 1), self.route_row(self.second, 0))

    def expect_path(self, route: Route) -> None:
        own = {"local_addr": self.members["local"], "remote_addr": self.members["address"],
               "tos": self.members["tos"], "transport": self.members["transport"]}
        paths = json.loads(run("rds-info -p --json").stdout)["paths"]
        same("the paths", [row for row in paths if own.items() <= row.items()],
             [own | {"path": 0, "state": "up"} | route._asdict()])

    def expect_metrics(self, labels: str = "", **wanted: int) -> None:
        lines = run("rds-info --prometheus").stdout.splitlines()
        for name, value in wanted.items():
            line = f"rds_{name}{{{self.labels}{labels}}} {value}"
            check(f"the metrics have {line}", line in lines,
                  [line for line in lines if self.labels in line])


def route_labels(route: Route) -> str:
    return ',from="{}",to="{}",over="{}"'.format(*route)


def added(*addresses: str) -> list[Row]:
    return [{"local": address, "state": "added"} for address in addresses]


@contextmanager
def offering(address: str) -> Iterator[None]:
    ctl(f"route add {address}")
    try:
        yield
    finally:
        ctl(f"route del {address}")


@contextmanager
def silenced(route: Route) -> Iterator[None]:
    """At ingress, since Soft-RoCE never recovers from an error in transmission."""
    match = f"src {route.route_remote}"
    if route.route_transport == "rdma":
        match = f"protocol 17 0xff match ip dport {ROCE_PORT} 0xffff"
    run(f"tc filter add dev {IFACE} ingress protocol ip u32 match ip {match} action drop")
    try:
        meet()
        yield
        meet()
    finally:
        run(f"tc filter del dev {IFACE} ingress")


def case_addresses() -> None:
    """Each family has its own limit, and each namespace its own list."""
    ipv4 = [f"198.51.100.{index + 1}" for index in range(MAX_ADDED + 1)]
    ipv6 = [f"2001:db8:1::{index + 1}" for index in range(MAX_ADDED + 1)]
    with new_namespace():
        for address in ipv4:
            run(f"ip address add {address} dev lo")
        for address in ipv6:
            run(f"ip address add {address} dev lo nodad")
        for *first, last in (ipv6, ipv4):
            for address in reversed(first):
                same("the output of a change", ctl(f"route add {address}"), "")
            refused(f"route add {last}", errno.ENOSPC)
        addresses = ipv4[:-1] + ipv6[:-1]
        same("the JSON", listed("route"), added(*addresses))
        same("for an ordinary user", listed("route show", AS_NOBODY), added(*addresses))
        same("the table", table("route"), [f"- {each} - - - - - added -" for each in addresses])
        same("one of them", listed(f"route show local {ipv6[0]}"), added(ipv6[0]))
        same("those of a peer", listed(f"route show {ipv6[0]}"), [])
        check("the metrics count them", f"\nrds_added_addresses {len(addresses)}\n"
              in run("rds-info --prometheus").stdout, "")

        same("the JSON of a change", listed(f"route del {ipv4[0]}"), [])
        ctl(f"route add {ipv4[-1]}")
        same("after a swap", listed("route"), added(*ipv4[1:], *ipv6[:-1]))
    same("the addresses in our own namespace",
         [row for row in listed("route") if "address" not in row], [])


def case_refusals() -> None:
    own = "198.51.100.1"
    undo.enter_context(new_namespace())
    run(f"ip address add {own} dev lo")
    run("ip address add fe80::1/64 dev lo nodad")
    for address in ("127.0.0.1", "::1", "fe80::1", "0.0.0.0", "::", "224.0.0.1", "ff0e::1"):
        refused(f"route add {address}", errno.EINVAL)
    for address in ("198.51.100.2", "2001:db8:1::2", A4, B4):
        refused(f"route add {address}", errno.EADDRNOTAVAIL)
    refused(f"route del {own}", errno.ENOENT)
    fails(f"route add {own}", "changes need CAP_NET_ADMIN", prefix=AS_NOBODY)
    same("the list", listed("route"), [])

    ctl(f"route add {own}")
    refused(f"route add {own}", errno.EEXIST)
    fails(f"route del {own}", "changes need CAP_NET_ADMIN", prefix=AS_NOBODY)
    same("the list", listed("route"), added(own))
    run(f"ip address del {own}/32 dev lo")
    ctl(f"route del {own}")
    same("once it has left the host and the list", listed("route"), [])


def case_rdma_peer() -> None:
    peer = Peer("rdma", 0)
    peer.greet()
    peer.await_both_routes()
    same("the routes", table(f"route show {peer.name}"),
         [f"{peer.cells} {peer.primary.cells()} usable 1",
          f"{peer.cells} {peer.second.cells()} usable 0"])
    same("the channels", [without_ages(row) for row in listed(f"channel show {peer.name}")],
         [peer.members | peer.primary._asdict() | {
             "channel": 0, "state": "up", "direct": True, "unsent": 0, "unacked": 0,
             "tx_messages": 1, "tx_bytes": 1, "rx_messages": 1, "rx_bytes": 1, "resent": 0}])
    same("their table", ageless(table(f"channel show {peer.name}", AS_NOBODY)),
         [f"{peer.cells} 0 up AGE {peer.primary.cells()} yes 0 0 1 1 0"])
    same("the notes of the peer", table(f"peer show {peer.name}")[1:], [])
    peer.expect_path(peer.primary)
    peer.expect_metrics(peer_channels=1, peer_moves_total=0, peer_rerouted=0)
    peer.expect_metrics(route_labels(peer.primary), route_usable=1, route_channels=1)
    peer.expect_metrics(route_labels(peer.second), route_usable=1, route_channels=0)
    peer.expect_metrics(',channel="0"', channel_up=1, channel_direct=1, channel_unsent_messages=0,
                        channel_unacked_messages=0, channel_sent_bytes_total=1,
                        channel_received_bytes_total=1)


def case_added_pair() -> None:
    """The route comes and goes under a link that is up. Host a's address makes none alone."""
    peer = Peer("tcp", 1)
    alone = peer.route_row(peer.primary, 1)
    if ON_A:
        undo.enter_context(offering(OWN_ADDED))
    peer.greet()
    same("the routes", listed(f"route show {peer.name}"), [alone])
    meet()
    if ON_A:
        peer.await_both_routes()
        same("the first row", listed("route")[:1], added(OWN_ADDED))
        meet()
    else:
        with offering(OWN_ADDED):
            peer.await_both_routes()
            meet()
    peer.await_routes(alone)


def expect_detour(peer: Peer) -> None:
    """On host a, whose message has met the silence."""
    await_row(f"peer show {peer.name}", state="up", channels=1, moves=1, move_cause="silence",
              **peer.second._asdict())
    note = "route: from {} to {} over {}".format(*peer.second)
    same("the last notes", ageless(table(f"peer show {peer.name}"))[-2:],
         [f"+ {note}", "+ moves: 1, the last AGE ago: silence"])
    peer.await_routes(peer.route_row(peer.primary, 0, "failed", failure="silence"),
                      peer.route_row(peer.second, 1))
    same("the routes", table(f"route show {peer.name}"),
         [f"{peer.cells} {peer.primary.cells()} failed 0", "+ last failure: silence",
          f"{peer.cells} {peer.second.cells()} usable 1"])
    await_row(f"channel show {peer.name}", state="up", direct=False, **peer.second._asdict())
    peer.expect_path(peer.second)
    peer.expect_metrics(peer_moves_total=1, peer_rerouted=1)
    peer.expect_metrics(route_labels(peer.primary), route_usable=0, route_failed=1)
    text = run("rds-info --prometheus").stdout
    check("the metrics have the cause",
          f'rds_peer_move_age_seconds{{{peer.labels},cause="silence"}} ' in text, text)


def expect_moves(peer: Peer, cause: str, as_text: Monitor, as_json: Monitor) -> None:
    """Each move has an event, whether or not the state has changed with it."""
    start = f"{peer.name}: up; extended; "
    for line in (start + "route: from {} to {} over {}; ".format(*peer.second)
                 + "moves: 1, the last AGE ago: silence",
                 start + f"moves: 2, the last AGE ago: {cause}"):
        until(f"the monitor says '{line}'", lambda: line in ageless(
            [re.sub(r"^\S+ ", "", each) for each in as_text.lines()]))
    for moves, route in enumerate((peer.second, peer.primary), 1):
        wanted = peer.members | route._asdict() | {"moves": moves}
        until(f"an event has {wanted}",
              lambda: any(wanted.items() <= event.items() for event in as_json.events()))


def move_and_return(transport: str) -> None:
    peer = Peer(transport, 2)
    if transport == "tcp":
        undo.enter_context(offering(OWN_ADDED))
    peer.greet()
    peer.await_both_routes()
    monitors = (Monitor(""), Monitor()) if ON_A else None
    with silenced(peer.primary):
        if ON_A:
            peer.sock.sendto(b"around", peer.to)
            expect_detour(peer)
        else:
            same("the message", peer.sock.recv(100), b"around")

    cause = await_row(f"peer show {peer.name}", state="up", moves=2,
                      **peer.primary._asdict())["move_cause"]
    same("the last note", ageless(table(f"peer show {peer.name}"))[-1],
         f"+ moves: 2, the last AGE ago: {cause}")
    # Either host may be the one that finds the route mended.
    peer.sock.sendto(cause.encode(), peer.to)
    causes = (cause, peer.sock.recv(100).decode())
    check("a host has returned to the better route", "better-route" in causes, causes)
    if monitors:
        expect_moves(peer, cause, *monitors)


def needs_our_modules() -> None:
    raise Skip("the stock modules have one route")


CASES: dict[str, Case] = cases_in(globals()) | {
    f"move_and_return_{transport}": partial(move_and_return, transport)
    for transport in ("rdma", "tcp")}

if __name__ == "__main__":
    sys.exit(run_on_both(dict.fromkeys(CASES, needs_our_modules) if STOCK or PEER_STOCK else CASES))
