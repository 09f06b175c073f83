#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""The lists of sockets, peers, routes and channels, and the monitor, as one host can stage them."""

import errno
import os
import re
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import A4, A6, A_TCP, STOCK, Skip, bound, cases_in, check, run, run_cases, undo
from lib.ctl import (AS_NOBODY, NOBODY, PAGE, Monitor, acting_as, add_region, ageless, await_row,
                     bind_window, ctl, holder, libc, listed, new_namespace, refused, register,
                     same, socket_row, socket_table_as_new, sockets_as_new, table, without_ages)
from lib.genl import Family, attribute, number

SOCKET_GET, PEER_GET, PEER_RESET, PEER_CHANGED = range(7, 11)
ADDRESS_ADD, ADDRESS_DEL, ADDRESS_GET, ROUTE_GET, CHANNEL_GET = range(11, 16)
PEER_ADDRESS, PEER_LOCAL, PEER_TOS = 1, 4, 6
PR_SET_NAME, MAX_AWAITED = 15, 8
PORT, TOS, LOOPBACK = 24300, 251, "127.0.0.1"
# In a namespace that has no route to them.
ISLAND, ABSENT = "192.0.2.1", "198.51.100"


def me() -> str:
    return f"{os.getpid()}/{holder()['name']}"


def fork_named(name: bytes) -> int:
    """A child that has this process's sockets, and stops itself."""
    pid = os.fork()
    if not pid:
        libc.prctl(PR_SET_NAME, name)
        os.kill(os.getpid(), signal.SIGSTOP)
        os._exit(0)
    undo.callback(os.waitpid, pid, 0)
    undo.callback(os.kill, pid, signal.SIGKILL)
    os.waitpid(pid, os.WUNTRACED)
    return pid


def case_sockets() -> None:
    """The rows are in order of address and port, after those that have neither."""
    ctl(f"zone add db tos {TOS} owner root")
    undo.callback(ctl, "zone del db")
    ipv6, tcp, zoned, local = (bound(A6, PORT), bound(A_TCP, PORT), bound(A4, PORT + 1, tos=TOS),
                               bound(LOOPBACK, PORT))
    undo.callback(os.close, os.dup(local.fileno()))
    with acting_as(NOBODY):
        fresh = undo.enter_context(socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET))
    unbound = {key: value for key, value in socket_row(local, "", owner=NOBODY).items()
               if key not in ("address", "port", "transport", "tos", "zone")}
    for sock in (tcp, zoned):
        handle = add_region(sock, 2 << 20)
        bind_window(sock, handle)
        bind_window(sock, handle)
        register(sock, 2 * PAGE)
    for size in (0, 10, 200):
        local.sendto(bytes(size), (LOOPBACK, PORT))
    held = {"pinned": (2 << 20) + 2 * PAGE, "keys": 3}
    rows = [unbound | {"inode": os.fstat(fresh.fileno()).st_ino},
            socket_row(local, "loopback", recv_messages=3, recv_bytes=210),
            socket_row(zoned, "rdma", tos=TOS, zone="db", **held), socket_row(tcp, "tcp", **held),
            socket_row(ipv6, "rdma")]
    same("the JSON", sockets_as_new("socket"), rows)
    same("the table", socket_table_as_new("socket show"), [f"{cells} ok {me()}" for cells in (
        "- - - 0 0 0 0 0 0", f"{LOOPBACK} {PORT} loopback 0 0 3 210 0 0",
        f"{A4} {PORT + 1} rdma 0 0 0 0 2.0M 3", f"{A_TCP} {PORT} tcp 0 0 0 0 2.0M 3",
        f"{A6} {PORT} rdma 0 0 0 0 0 0")])
    for words, wanted in ((f"port {PORT + 1}", rows[2:3]), (f"local {A6} port {PORT}", rows[4:]),
                          (f"local {A6} port {PORT + 1}", []), (f"pid {os.getpid()}", rows),
                          ("pid 1", [])):
        same(f"with {words}, the JSON", sockets_as_new(f"socket show {words}"), wanted)
    same("for a user who cannot see the process", sockets_as_new("socket", AS_NOBODY),
         [row | {"processes": []} for row in rows])


def case_hostile_names() -> None:
    """Each as it is, in JSON and in the table."""
    bad = "\ufffd"
    names = ((b"\x1b]0;x\x07\x1b[2J\r\n", "\x1b]0;x\x07\x1b[2J\r\n",
              r"\x1b]0;x\x07\x1b[2J\x0d\x0a"),
             (b'") R (\\x41\x7f', '") R (\\x41\x7f', r'")\x20R\x20(\x5cx41\x7f'),
             (b"\x9b2J\xc2\x9b\xe2\x80\xae", f"{bad}2J\x9b\u202e", r"\x9b2J\xc2\x9b\xe2\x80\xae"),
             (b"\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xff\xe2\x82", bad * 12,
              r"\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xff\xe2\x82"),
             ("é€😀".encode(), "é€😀", r"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"),
             (b"", "", ""))
    sock = bound(LOOPBACK, PORT)
    pids = [fork_named(raw) for raw, _, _ in names]
    sock.close()
    children = sorted(zip(pids, names))
    same("the processes", listed("socket")[0]["processes"],
         [{"pid": pid, "name": name, "stopped": True} for pid, (_, name, _) in children])
    labels = [f"{pid}/{shown}" for pid, (_, _, shown) in children]
    same("the table", table("socket"),
         [f"{LOOPBACK} {PORT} loopback 0 0 0 0 0 0 ok {labels[0]},+{len(names) - 1}",
          *(f"+ process {label} is stopped" for label in labels)])
    text = ctl("--json socket")
    check("the JSON is printable ASCII", re.fullmatch(r"[ -~]*\n", text), ascii(text))


def case_many_awaited() -> None:
    client = bound(LOOPBACK, PORT)
    servers = [bound(LOOPBACK, PORT + 1 + index) for index in range(MAX_AWAITED + 1)]
    for server in servers:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        for _ in range(2):
            with suppress(OSError):
                client.sendto(bytes(5000), server.getsockname())

    def awaited() -> list[int]:
        return [port["port"] for port in listed(f"socket show port {PORT}")[0]["awaited"]]

    ports = awaited()
    check("as many as fit, each once", len(ports) == len(set(ports)) == MAX_AWAITED
          and all(0 < port - PORT <= len(servers) for port in ports), ports)
    servers[ports[0] - PORT - 1].recv(1)
    servers[ports[1] - PORT - 1].close()
    same("after one has read and one has closed", awaited(), ports[2:])


def island() -> socket.socket:
    undo.enter_context(new_namespace())
    run(f"ip address add {ISLAND}/32 dev lo")
    return bound(ISLAND, PORT)


def case_unreachable() -> None:
    """And a namespace has its own sockets, peers and events."""
    bound(LOOPBACK, PORT)
    outside = Monitor()
    sock = island()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    same("the peers of a new namespace", listed("peer"), [])
    for _ in range(2):
        sock.sendto(bytes(2048), (f"{ABSENT}.1", PORT))
    same("the peer", without_ages(await_row("peer", failure="unreachable")), {
        "address": f"{ABSENT}.1", "local": ISLAND, "tos": 0, "transport": "tcp",
        "state": "connecting", "unsent": 2, "unacked": 0, "congested_ports": 0, "tx_messages": 0,
        "tx_bytes": 0, "rx_messages": 0, "rx_bytes": 0, "resent": 0, "resets": 0,
        "failure": "unreachable", "refusals": 0, "channels": 0, "moves": 0})
    same("its table", ageless(table("peer")),
         [f"{ABSENT}.1 {ISLAND} 0 tcp connecting AGE - 2 0 0 0 0 0",
          "+ last attempt failed: unreachable"])
    same("its channel", ageless(table("channel")),
         [f"{ABSENT}.1 {ISLAND} 0 tcp 0 connecting AGE - - - no 2 0 0 0 0"])
    same("its path", run("rds-info -p").stdout.splitlines()[-1].split(),
         [ISLAND, f"{ABSENT}.1", "0", "tcp", "0", "connecting", "-", "-", "-"])
    same("the sockets", table("socket"),
         [f"{ISLAND} {PORT} tcp 2 4K 0 0 0 0 full {me()}",
          f"+ its send buffer is held by {ABSENT}.1, which has not acknowledged 4096 bytes"])
    same("the hosts that hold its buffer", listed("socket")[0]["full_hosts"],
         [{"address": f"{ABSENT}.1", "send_bytes": 4096}])
    same("its events in the other namespace", [line for line in outside.lines() if ABSENT in line],
         [])


def case_link_local() -> None:
    undo.enter_context(new_namespace())
    run("ip link add near type veth peer name far")
    run("ip address add fe80::1/64 dev near nodad")
    run("ip link set near up")
    scope = socket.if_nametoindex("near")
    plain = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    sock = undo.enter_context(socket.socket(socket.AF_INET6, plain.type, 0, plain.detach()))
    sock.bind(("fe80::1", PORT, 0, scope))
    sock.sendto(b"", ("fe80::2", PORT, 0, scope))
    for words, address in (("socket", "fe80::1"), ("peer", "fe80::2"), ("route", "fe80::2"),
                           ("channel", "fe80::2")):
        await_row(words, address=address, interface="near")
        same("the first note", table(words)[1], "+ on near")


def case_long_dumps() -> None:
    """Each fills rds-ctl's 32 KiB. A monitor that is stopped meanwhile loses events."""
    count = 250
    # Opened here, since only the initial namespace can set it.
    most = undo.enter_context(open("/proc/sys/net/core/rmem_max", "r+b", buffering=0))
    undo.callback(os.pwrite, most.fileno(), most.read(), 0)
    os.pwrite(most.fileno(), b"8192", 0)
    sock = island()
    slow, quick = Monitor(prefix=AS_NOBODY), Monitor()
    slow.process.send_signal(signal.SIGSTOP)
    hosts = [f"{ABSENT}.{index + 1}" for index in range(count)]
    for host in hosts:
        sock.sendto(b"", (host, PORT))
    socks = [sock, *(bound(ISLAND, PORT + index) for index in range(1, count))]
    same("the sockets", [(row["port"], row["inode"], row["processes"]) for row in listed("socket")],
         [(PORT + index, os.fstat(each.fileno()).st_ino, [process])
          for process in [holder()] for index, each in enumerate(socks)])
    for words in ("peer", "channel"):
        same(f"the {words}s", [(row["address"], row["unsent"]) for row in listed(words)],
             [(host, 1) for host in hosts])
    same("the routes", [row["route_remote"] for row in listed("route")], hosts)
    for command in (SOCKET_GET, PEER_GET, CHANNEL_GET):
        answer = Family().dump(command)
        check("over 32 KiB", len(answer.records) == count and answer.parts > 4, answer.parts)

    quick.await_text("connecting", count)
    same("the peers of the events", sorted(event["address"] for event in quick.events()[1:]),
         sorted(hosts))
    slow.process.send_signal(signal.SIGCONT)
    slow.await_text("lost")
    sock.sendto(b"", (f"{ABSENT}.{count + 1}", PORT))
    slow.await_text(f"{ABSENT}.{count + 1}")
    events = [event["event"] for event in slow.events()]
    check("the gap is marked where it is", 4 <= len(events) < count
          and events == ["started", *["peer"] * (len(events) - 3), "lost", "peer"], events)


def case_malformed() -> None:
    family = Family()
    address = attribute(PEER_ADDRESS, bytes(16))
    for what, body in {"no address": number(PEER_TOS, "B", 0),
                       "a short address": attribute(PEER_ADDRESS, bytes(4)),
                       "a short local address": address + attribute(PEER_LOCAL, bytes(4)),
                       "an empty tos": address + attribute(PEER_TOS, b""),
                       "an unknown attribute": address + number(99, "I", 0)}.items():
        answer = family.ask(PEER_RESET, body)
        check(f"a reset with {what} is refused", answer.error in (errno.EINVAL, errno.ERANGE),
              answer)
    for what, body in {"no address": b"", "a short address": attribute(PEER_LOCAL, bytes(4)),
                       "an unknown attribute": number(99, "I", 0)}.items():
        for command in (ADDRESS_ADD, ADDRESS_DEL):
            answer = family.ask(command, body)
            check(f"command {command} with {what} is refused",
                  answer.error in (errno.EINVAL, errno.ERANGE), answer)
    for command in (SOCKET_GET, PEER_GET, PEER_CHANGED, ADDRESS_GET, ROUTE_GET, CHANNEL_GET):
        same(f"the errno of command {command}", family.ask(command).error, errno.EOPNOTSUPP)
    for nobody in ("::", "0.0.0.0"):
        refused(f"peer reset {nobody}", errno.ENOENT)


def needs_our_modules() -> None:
    raise Skip("the stock modules have no netlink family")


if __name__ == "__main__":
    cases = cases_in(globals())
    sys.exit(run_cases(dict.fromkeys(cases, needs_our_modules) if STOCK else cases, ()))
