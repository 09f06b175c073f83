#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""rds-ctl on host a, about TCP sockets in a namespace that has a name and one that has a process.

    rdsblue: blue0, fe80::1  <-- veth -->  no name: green0, fe80::2
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import A_TCP, STOCK, Row, Skip, bound, cases_in, run, run_cases, undo
from lib.ctl import (AS_NOBODY, CLONE_NEWNET, PAGE, Monitor, add_region, await_true, ctl, fails,
                     libc, listed, new_namespace, same)

NAME, PORT = "rdsblue", 4100


@contextmanager
def inside(path: str) -> Iterator[None]:
    with open("/proc/self/ns/net") as original, open(path) as there:
        same("the result of setns", libc.setns(there.fileno(), CLONE_NEWNET), 0)
        try:
            yield
        finally:
            same("the result of setns", libc.setns(original.fileno(), CLONE_NEWNET), 0)


def bind_link_local(path: str, interface: str, address: str) -> socket.socket:
    with inside(path):
        run(f"ip link set {interface} up")
        run(f"ip address add {address}/64 dev {interface} nodad")
        return bound(address, PORT, tcp=True, scope=socket.if_nametoindex(interface))


class Namespaces:
    """Each has a socket, and so has the host. The two namespaces have a link."""

    def __init__(self) -> None:
        if STOCK:
            raise Skip("stock has no netlink family")
        run(f"ip netns add {NAME}")
        undo.callback(run, f"ip netns del {NAME}")
        with new_namespace():
            process = undo.enter_context(subprocess.Popen(["sleep", "infinity"]))
        undo.callback(process.kill)
        self.pid = process.pid
        named, unnamed = f"/run/netns/{NAME}", f"/proc/{self.pid}/ns/net"
        self.blue: Row = {"name": NAME, "inode": os.stat(named).st_ino}
        self.green: Row = {"inode": os.stat(unnamed).st_ino, "pid": self.pid, "process": "sleep"}

        run(f"ip link add blue0 netns {NAME} type veth peer name green0 netns {self.pid}")
        bound(A_TCP, PORT)
        self.sender = bind_link_local(named, "blue0", "fe80::1")
        receiver = bind_link_local(unnamed, "green0", "fe80::2")
        self.sender.sendto(b"x", ("fe80::2", PORT, 0, self.sender.getsockname()[3]))
        receiver.recv(1)


def case_all() -> None:
    spaces = Namespaces()
    # A name with nothing mounted on it is passed over.
    Path("/run/netns/stale").touch()
    undo.callback(os.unlink, "/run/netns/stale")
    rows = listed(f"--all-netns socket show port {PORT}")
    same("the host's namespace", rows[0]["netns"]["inode"], os.stat("/proc/self/ns/net").st_ino)
    same("the others", [(row["netns"], row["address"], row["interface"]) for row in rows[1:]],
         [(spaces.green, "fe80::2", "green0"), (spaces.blue, "fe80::1", "blue0")])
    same("the rows without the flag", len(listed(f"socket show port {PORT}")), 1)

    same("the table", [line.split()[:2] for line in ctl("-a peer show fe80::1").splitlines()],
         [["NETNS", "ADDRESS"], [f"{spaces.green['inode']},{spaces.pid}/sleep", "fe80::1"],
          ["on", "green0"]])
    add_region(spaces.sender, PAGE)
    same("the region", [line.split()[:2] for line in ctl("-a region").splitlines()[1:]],
         [[NAME, "fe80::1"]])


def case_one() -> None:
    spaces = Namespaces()
    for name, interface in ((NAME, "blue0"), (spaces.pid, "green0")):
        same(f"the sockets of {name}",
             [row["interface"] for row in listed(f"--netns {name} socket")], [interface])
    monitor = Monitor(f"--netns {NAME}")
    ctl(f"-n {NAME} peer reset fe80::2")
    monitor.await_text("fe80::2 local fe80::1")
    await_true("the reset is counted", lambda: listed(f"-n {NAME} peer")[0]["resets"])


def case_added_address() -> None:
    spaces, address = Namespaces(), "198.51.100.1"
    run(f"ip -n {NAME} address add {address}/24 dev blue0")
    ctl(f"-n {NAME} route add {address}")
    same("the added addresses", listed(f"-a route show local {address}"),
         [{"netns": spaces.blue, "local": address, "state": "added"}])
    for words in ("route", "channel"):
        same(f"the {words}s", [(row["netns"], row["interface"], row["route_local"])
                               for row in listed(f"-a {words} show fe80::2")],
             [(spaces.blue, "blue0", "fe80::1")])
    ctl(f"-n {NAME} route del {address}")
    same("what is left", listed(f"-a route show local {address}"), [])


def case_bad_input() -> None:
    for words, message in (("-a -n 1 peer", "not both"),
                           ("-a peer reset 192.0.2.9", "expected show with --all-netns"),
                           ("-a route add 192.0.2.9", "expected show with --all-netns"),
                           ("-a monitor", "only for the show commands"),
                           ("-n 1 check", "ip netns exec"),
                           ("-n ../x peer", "takes a name from `ip netns` or a pid")):
        fails(words, message, 2)
    fails("-n absent peer", "there is no network namespace or process 'absent'")
    fails("-a peer", "needs CAP_SYS_ADMIN", prefix=AS_NOBODY)


if __name__ == "__main__":
    sys.exit(run_cases(cases_in(globals()), ()))
