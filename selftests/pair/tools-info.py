#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Runs rds-info on host a against sockets, links and queues that are set up for it.

Host b only runs its kernel. Each section must have the expected rows in the
JSON, and the same rows, to the byte, in the classic table and in that of -a.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A6, A_TCP, B4, B6, B_TCP, IFACE, TIMEOUT, PEER_STOCK, STOCK, Row, Skip,
                       bound, cases_in, check, ping, run, run_cases, undo)

RDS_TCP_PORT = 16385
PORT, TOS = 24000, 3
NOBODY4, NOBODY6 = "192.0.2.254", "2001:db8::1111:2222:3333:4444"


class Section(NamedTuple):
    letter: str
    title: str
    # Each column as "heading:width:JSON key".
    columns: str


ADDRESSES = "LocalAddr:15:local_addr RemoteAddr:15:remote_addr"
ENDS = "LocalAddr:15:local_addr LPort:5:local_port RemoteAddr:15:remote_addr RPort:5:remote_port"
MESSAGES = f"{ENDS} Tos:4:tos Seq:16:seq Bytes:10:bytes"
SECTIONS = {
    "ib_connections": Section(
        "I", "RDS IB Connections:",
        f"{ADDRESSES} Tos:4:tos SL:3:sl LocalDev:32:local_dev RemoteDev:32:remote_dev"),
    "tcp_connections": Section(
        "T", "TCP Connections:",
        f"{ENDS} HdrRemain:10:hdr_remain DataRemain:10:data_remain SentNxt:10:sent_nxt"
        " ExpectUna:10:expect_una SeenUna:10:seen_una"),
    "counters": Section("c", "Counters:", "CounterName:25:name Value:16:value"),
    "sockets": Section(
        "k", "RDS Sockets:",
        "BoundAddr:15:bound_addr BPort:5:bound_port ConnAddr:15:conn_addr CPort:5:conn_port"
        " SndBuf:10:sndbuf RcvBuf:10:rcvbuf Inode:8:inode"),
    "connections": Section(
        "n", "RDS Connections:",
        f"{ADDRESSES} Tos:4:tos NextTX:16:next_tx NextRX:16:next_rx Flgs:4:flags"),
    "receive_queue": Section("r", "Receive Message Queue:", MESSAGES),
    "send_queue": Section("s", "Send Message Queue:", MESSAGES),
    "retransmit_queue": Section("t", "Retransmit Message Queue:", MESSAGES),
    "paths": Section(
        "p", "RDS Paths:",
        f"{ADDRESSES} Tos:4:tos Via:4:transport Path:4:path State:10:state"
        " FromAddr:15:route_local ToAddr:15:route_remote Over:4:route_transport"),
}
DETAILS = ("send_wr", "recv_wr", "send_sge", "rdma_mr_max", "rdma_mr_size", "cache_allocs")


def listed(key: str) -> list[Row]:
    return list(json.loads(run(f"rds-info --json -{SECTIONS[key].letter}").stdout)[key])


def line(key: str, row: Row | None = None, wide: bool = False) -> str:
    """A row of the table, or its headings. What JSON gives as null is 0 there."""
    cells = []
    for heading, width, member in (column.split(":") for column in SECTIONS[key].columns.split()):
        widened = wide and heading.endswith(("Addr", "Dev"))
        cells.append(str(row[member] or 0 if row else heading).rjust(39 if widened else int(width)))
    return " ".join(cells)


def is_ipv6(row: Row) -> bool:
    return ":" in row.get("local_addr", row.get("bound_addr", ""))


def await_rows(key: str, wanted: tuple[Row, ...]) -> tuple[list[Row], str, str, str]:
    """A row like each of `wanted`, and the tables of a time in which those did not change."""
    deadline = time.monotonic() + TIMEOUT
    command = f"rds-info -{SECTIONS[key].letter}"
    while True:
        before, classic, wide, after = listed(key), run(command), run(f"{command}a"), listed(key)
        found = [[row for row in before if like.items() <= row.items() and row in after]
                 for like in wanted]
        if all(found):
            check("-a hides nothing", not wide.stderr, wide.stderr)
            return [rows[0] for rows in found], classic.stdout, classic.stderr, wide.stdout
        check(f"{key} has {wanted}", time.monotonic() < deadline, after)


def expect(key: str, *wanted: Row) -> list[Row]:
    rows, classic, hint, wide = await_rows(key, wanted)
    for table, is_wide in ((classic, False), (wide, True)):
        start = f"\n{SECTIONS[key].title}\n{line(key, wide=is_wide)}\n"
        check(f"the table starts with{start}", table.startswith(start), table)
    for row in rows:
        check(f"-a shows {row}", line(key, row, wide=True) in wide.splitlines(), wide)
        if is_ipv6(row):
            check("the classic table omits IPv6", line(key, row) not in classic, classic)
            check("stderr points to -a", "not shown: add -a" in hint, hint)
            continue
        if STOCK and key in ("send_queue", "retransmit_queue"):
            row = row | {"local_addr": "0.0.0.0", "remote_addr": "0.0.0.0"}
        check(f"the table shows {row}", line(key, row) in classic.splitlines(), classic)
    return rows


def path(local: str, remote: str, **more: object) -> Row:
    return {"local_addr": local, "remote_addr": remote, **more}


def send(sock: socket.socket, peer: str, size: int) -> Row:
    """Returns what the sender's queues must show."""
    sock.sendto(bytes(size), (peer, PORT + 1))
    local, port = sock.getsockname()[:2]
    return path(local, peer, local_port=port, remote_port=PORT + 1, bytes=size)


def case_usage() -> None:
    check("--help", "Retransmit Message Queue" in run("rds-info --help").stdout, "")
    for flag in ("-h", "-x"):
        result = run(f"rds-info {flag}", status=1)
        check("usage on stderr", "Usage: rds-info" in result.stderr and not result.stdout, result)


def case_order() -> None:
    titles = [section.title for section in SECTIONS.values()]
    for flags, wanted in (("", titles[:-1]), ("-tkI", [titles[0], titles[3], titles[7]])):
        parts = run(f"rds-info {flags}").stdout.split("\n\n")
        check(f"the sections are {wanted}", [part.strip().partition("\n")[0] for part in parts]
              == wanted, parts)
    members = list(json.loads(run("rds-info --json").stdout))
    check("the JSON has all but the paths", members == ["ok", "error", *SECTIONS][:-1], members)


def case_ib_connections() -> None:
    ping(bound(A4, tos=TOS), B4)
    ping(bound(A6), B6)
    row, _ = expect("ib_connections", path(A4, B4, tos=TOS), path(A6, B6, tos=0))
    check("a link that is up has GIDs and queues",
          "::" != row["local_dev"] != row["remote_dev"] != "::" and row["send_wr"], row)
    # The last of them changes by itself.
    details = ", ".join(f"{name}={row[name]}" for name in DETAILS).rpartition("=")[0]
    table = run("rds-info -Iv").stdout
    check(f"-v appends {details}", f"\n{line('ib_connections', row)}  {details}=" in table, table)


def case_tcp_connections() -> None:
    ping(bound(A_TCP), B_TCP)
    ping(bound(A6, tcp=True), B6)
    idle = {"hdr_remain": "48", "data_remain": "0"}
    for row in expect("tcp_connections", path(A_TCP, B_TCP, **idle), path(A6, B6, **idle)):
        check("one end is the listener", RDS_TCP_PORT in (row["local_port"], row["remote_port"]),
              row)


def case_counters() -> None:
    name = "recv_delivered"
    before = next(int(row["value"]) for row in listed("counters") if row["name"] == name)
    ping(ping(bound(A4), B4), B4)
    expect("counters", {"name": name, "value": str(before + 2)})


def case_sockets() -> None:
    wanted = []
    for own, peer in ((A4, B4), (A6, B6)):
        sock = bound(own, PORT)
        sock.connect((peer, PORT + 1))
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 30000)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 40000)
        wanted.append({"bound_addr": own, "bound_port": PORT, "conn_addr": peer,
                       "conn_port": PORT + 1, "sndbuf": 30000, "rcvbuf": 40000,
                       "inode": str(os.fstat(sock.fileno()).st_ino)})
    expect("sockets", *wanted)


def case_connections() -> None:
    sock = ping(bound(A4, tos=TOS), B4)
    ping(bound(A6), B6)
    ping(bound(A_TCP), B_TCP)
    # The IPv6 record ends before the TOS.
    row, *_ = expect("connections", path(A4, B4, tos=TOS, flags="--C-", transport="infiniband"),
                     path(A6, B6, tos=None, flags="--C-", transport="infiniband"),
                     path(A_TCP, B_TCP, tos=0, flags="--C-", transport="tcp"))
    ping(sock, B4)
    after = [str(int(row[name]) + 1) for name in ("next_tx", "next_rx")]
    expect("connections", path(A4, B4, tos=TOS, next_tx=after[0], next_rx=after[1]))


def case_paths() -> None:
    if STOCK:
        result = run("rds-info -p --json")
        check("the section is null, and stderr says why", "stock one" in result.stderr
              and json.loads(result.stdout)["paths"] is None, result)
        return
    wanted = []
    for own, peer, tos, transport in ((A4, B4, TOS, "rdma"), (A6, B6, 0, "rdma"),
                                      (A_TCP, B_TCP, 0, "tcp")):
        ping(bound(own, tos=tos), peer)
        wanted.append(path(own, peer, tos=tos, transport=transport, path=0, state="up",
                           route_local=own, route_remote=peer, route_transport=transport))
    expect("paths", *wanted)


def case_receive_queue() -> None:
    wanted = []
    for sender, receiver, size in (("127.0.0.1", "127.0.0.2", 123), ("::1", "::1", 4567)):
        bound(receiver, PORT + 1)
        send(bound(sender, PORT), receiver, size)
        wanted.append(path(receiver, sender, local_port=PORT + 1, remote_port=PORT, bytes=size))
    expect("receive_queue", *wanted)


def case_send_queue() -> None:
    """Nothing is transmitted to an address that nobody has."""
    if not A4.startswith("192.0.2."):
        raise Skip("no address is known to be unused on this network")
    sock = bound(A4, tos=TOS)
    expect("send_queue", send(sock, NOBODY4, 100) | {"tos": TOS}, send(sock, NOBODY4, 200),
           send(bound(A6), NOBODY6, 300))


def case_retransmit_queue() -> None:
    """Nothing is acknowledged while the peer's packets are dropped."""
    sock = ping(bound(A_TCP), B_TCP)
    run(f"tc filter add dev {IFACE} ingress protocol ip u32 match ip src {B_TCP} action drop")
    undo.callback(run, f"tc filter del dev {IFACE} ingress")
    expect("retransmit_queue", send(sock, B_TCP, 789))


def case_missing_transport() -> None:
    run("rmmod rds_tcp")
    undo.callback(run, f"insmod {os.environ['RDS_MODULE_DIR']}/rds_tcp.ko")
    result = run("rds-info -a")
    check("no word of TCP", "TCP Conn" not in result.stdout and not result.stderr, result)
    result = run("rds-info -T --json")
    check("the section is null", json.loads(result.stdout)["tcp_connections"] is None, result)
    for hint in (result.stderr, run(f"rds-ping --transport tcp {B4}", status=1).stderr,
                 run("rds-stress --transport tcp", status=1).stderr):
        check("the cure is named", "not loaded: run `modprobe rds_tcp`" in hint, hint)


if __name__ == "__main__":
    sys.exit(run_cases(cases_in(globals()),
                       ("usage", "missing_transport") if STOCK or PEER_STOCK else ()))
