#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Runs rds-ctl on host a against zones, queues and regions that are set up for it.

Host b only runs its kernel. The JSON must have exactly the expected members, and
the table the expected cells, each under its heading.
"""

import errno
import os
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A6, A_TCP, B4, PEER_STOCK, STOCK, Row, Skip, bound, cases_in, check,
                       ping, run_cases, undo)
from lib.ctl import (AS_NOBODY, ATOMIC, FREE_MR, INVALIDATE, NOBODY, PAGE, READ, REGION_FREE,
                     REGION_SHARE, STORED, WINDOW_BIND, WRITE, Monitor, acting_as, add_region,
                     bind_window, ctl, fails, listed, load, new_namespace, option, refused,
                     register, same, table, unload, unload_for_now)
from lib.genl import NESTED, Family, attribute, number, string

ZONE_ADD, ZONE_DEL, ZONE_GET, SRQ_SET, SRQ_GET, REGION_GET = range(1, 7)
ZONE_NAME, ZONE_TOS, ZONE_OWNER, ZONE_BUDGET, ZONE_PEER = range(2, 7)
PEER_ADDRESS, PEER_PREFIX = 1, 2
SRQ_DEVICE, SRQ_ZONE, SRQ_DEPTH = 2, 3, 6

# Far from the lanes of other programs. Only LINKED_TOS ever has a link.
TOS, LINKED_TOS = 250, 249
PORT, LOOPBACK = 24100, "127.0.0.1"
NAMELESS = 54321


def delete_later(name: str) -> None:
    undo.callback(Family().ask, ZONE_DEL, string(ZONE_NAME, name))


def add_zone(name: str, settings: str = f"tos {TOS} owner root") -> None:
    delete_later(name)
    same("the output of a change", ctl(f"zone add {name} {settings}"), "")


def zone_row(name: str, tos: int, owner: int = 0, **more: object) -> Row:
    return {"name": name, "tos": tos, "owner": owner, "budget": None, "pinned": 0, "sockets": 0,
            "peers": [], **more}


def shared_queue(zone: str) -> Row:
    queues = listed(f"srq show zone {zone}")
    check(f"{zone} has queues", queues and all(row["zone"] == zone for row in queues), queues)
    if len({row["device"] for row in queues}) > 1:
        raise Skip("this host has several adapters")
    if not queues[0]["shared"]:
        raise Skip("the adapter has no shared receive queue")
    return queues[0]


def classic_row(sock: socket.socket, size: int, windows: int, **more: object) -> Row:
    address, port = sock.getsockname()[:2]
    return {"address": address, "port": port, "zone": "default", "owner": 0, "bytes": size,
            "windows": windows, "classic": True, **more}


def region_row(sock: socket.socket, handle: int, size: int, windows: int = 0,
               **more: object) -> Row:
    return classic_row(sock, size, windows) | {
        "classic": False, "handle": handle, "access": ["read", "write", "atomic"],
        "pid": os.getpid(), **more}


def expect_regions(words: str, *wanted: Row) -> list[int]:
    """Returns the ids, which the kernel chooses."""
    rows = listed(words)
    ids = [row.pop("id") for row in rows if not row["classic"]]
    same("the list of regions", rows, list(wanted))
    return ids


def case_usage() -> None:
    text = ctl("--help")
    check("--help has the commands", "srq set dev DEVICE" in text, text)
    same("the help of an object", ctl("zone help"), text)
    for words in ("", "--bogus zone"):
        fails(words, text, status=2)
    with open("/dev/full", "w") as full:
        result = subprocess.run(["rds-ctl", "zone"], stdout=full, stderr=subprocess.PIPE, text=True)
    check("lost output is a failure", result.returncode == 1 and "cannot write" in result.stderr,
          result)


def case_bad_input() -> None:
    add = f"zone add x tos {TOS} owner root"
    delete_later("x")
    for words, message in (
            ("zones", "expected check, qualify, socket, peer, route, channel, monitor, zone, srq "
                      "or region, not 'zones'"),
            ("zone set", "expected add, del or show, not 'set'"),
            ("zone del", "zone del needs a value"),
            ("zone del x y", "expected nothing more, not 'y'"),
            ("zone del default", "'default' stands for the lanes that are in no zone"),
            ("zone add a.b", "only letters, digits, '-' and '_'"),
            (f"zone add {'x' * 16}", "a name of 1 to 15 characters"),
            (f"zone add x tos {TOS}", "needs both tos and owner"),
            ("zone add x tos 0", "tos takes a number from 1 to 255, not '0'"),
            ("zone add x tos 256", "tos takes a number from 1 to 255, not '256'"),
            ("zone add x owner no-such-user", "there is no user 'no-such-user'"),
            ("zone add x owner 4294967295", "there is no user"),
            (f"{add} tos 9", "tos is given twice"),
            (f"{add} colour red", "expected tos, owner, budget or peer, not 'colour'"),
            (f"{add} budget 16777216T", "budget takes a size"),
            (f"{add} budget {1 << 64}", "budget takes a size"),
            (f"{add} peer 192.0.2", "peer takes an IPv4 or IPv6 address"),
            (f"{add} peer 192.0.2.0/33", "must be from 0 to 32"),
            (f"{add} peer 2001:db8::/", "must be from 0 to 128"),
            (add + " peer ::1" * 65, "at most 64 peers"),
            ("srq set depth 100", "srq set needs dev"),
            ("srq set dev x", "needs depth, limit or both"),
            ("srq set dev x limit 4G", "limit takes a number from 0 to 4294967295"),
            ("--json srq show depth 1", "expected dev or zone, not 'depth'"),
            ("socket close", "expected show, not 'close'"),
            ("socket show tos 1", "expected local, port or pid, not 'tos'"),
            ("socket show port 65536", "port takes a number from 1 to 65535"),
            ("socket show pid 1 pid 2", "pid is given twice"),
            ("socket show local here", "local takes an IPv4 or IPv6 address, not 'here'"),
            ("peer del", "expected reset or show, not 'del'"),
            ("peer reset", "peer reset needs the peer's address"),
            ("peer reset tos 1", "peer reset needs the peer's address"),
            ("peer reset 192.0.2.0/24", "peer reset takes an IPv4 or IPv6 address"),
            ("peer reset ::1 ::2", "expected local or tos, not '::2'"),
            ("peer show tos 256", "tos takes a number from 0 to 255"),
            ("peer show local", "local needs a value"),
            ("route list", "expected add, del or show, not 'list'"),
            ("route add", "route add needs an address of this host"),
            ("route add 192.0.2.0/24", "route add takes an IPv4 or IPv6 address"),
            ("route del eth0", "route del takes an IPv4 or IPv6 address, not 'eth0'"),
            ("route del ::1 ::2", "expected nothing more, not '::2'"),
            ("route show ::1 ::2", "expected local or tos, not '::2'"),
            ("channel reset", "expected show, not 'reset'"),
            ("channel show tos 1 tos 2", "tos is given twice"),
            ("monitor all", "expected nothing more, not 'all'"),
            ("--json check ::1 all", "expected nothing more, not 'all'"),
            ("region del", "expected show, not 'del'")):
        fails(words, message, status=2)
    same("the list of zones", listed("zone"), [])


def case_zones() -> None:
    longest = "Az-09_" + "x" * 9
    peers = ["192.0.2.0/28", "192.0.2.77", "0.0.0.0/0", "2001:db8::/33", "2001:db8::7", "::/0"]
    add_zone("db", f"owner nobody budget 3T peer {' peer '.join(peers)} tos {TOS}")
    add_zone("odd", f"tos {TOS + 1} owner {NAMELESS} budget {(3 << 19) + 1}")
    delete_later(longest)
    same("the JSON of a change", listed(f"zone add {longest} tos 255 owner 0"), [])
    rows = [zone_row(longest, 255), zone_row("db", TOS, NOBODY, budget=3 << 40, peers=peers),
            zone_row("odd", TOS + 1, NAMELESS, budget=3 << 19)]
    lines = [f"{longest} 255 root none 0 0 any", f"db {TOS} nobody 3T 0 0 {','.join(peers)}",
             f"odd {TOS + 1} {NAMELESS} 1.5M 0 0 any"]
    same("the JSON", listed("zone show"), rows)
    same("the table", table("zone"), lines)
    same("one zone", table("zone show db"), lines[1:2])
    same("the output of a change", ctl("zone del db"), "")
    same("the JSON of a change", listed("zone del odd"), [])
    same("what is left", listed("zone"), rows[:1])


def case_most_peers() -> None:
    """These do not fit into one part of a small reader's dump."""
    peers = [f"2001:db8:1111:2222:3333:4444:5555:{0x1000 + 2 * i:x}/127" for i in range(64)]
    rows = [zone_row(f"z{i}", TOS + i, peers=peers) for i in range(4)]
    for row in rows:
        add_zone(row["name"], f"tos {row['tos']} owner root peer {' peer '.join(peers)}")
    same("the JSON", listed("zone"), rows)
    same("the table", table("zone show z3"), [f"z3 {TOS + 3} root none 0 0 {','.join(peers)}"])
    answer = Family().dump(ZONE_GET)
    check("each zone comes once, in several parts",
          len(set(answer.records)) == len(answer.records) == 4 and answer.parts > 1, answer)


def case_zone_refusals() -> None:
    add_zone("db")
    delete_later("other")
    for tos in (TOS, TOS + 1):
        bound(A4, tos=tos)
    reasons = [refused(f"zone add db tos {TOS + 2} owner root", errno.EEXIST),
               refused(f"zone add other tos {TOS} owner root", errno.EEXIST),
               refused(f"zone add other tos {TOS + 1} owner root", errno.EBUSY),
               refused("--json zone del other", errno.ENOENT),
               refused("zone del db", errno.EBUSY)]
    same("the kernel's text", Family().ask(ZONE_DEL, string(ZONE_NAME, "db")).text, reasons[-1])
    same("the list of zones", listed("zone"), [zone_row("db", TOS, sockets=1)])


def case_unknown_names() -> None:
    for words in ("zone show", "--json srq show zone", "region show zone"):
        fails(f"{words} absent", "there is no zone 'absent'")
    fails("srq show dev absent", "RDS uses no device 'absent'")
    add_zone("idle")
    same("an idle zone's table", table("region show zone idle"), [])
    same("the default zone's regions", listed("region show zone default"), [])


def case_srq_show() -> None:
    add_zone("db")
    idle = shared_queue("db")
    device, size, buffers = idle["device"], idle["size"], idle["buffers"]
    check("the device exists", Path("/sys/class/infiniband", device).exists(), idle)
    check("the buffers fit", 0 < buffers <= idle["depth"] <= size, idle)
    same("a new queue", idle, {
        "device": device, "zone": "db", "shared": True, "links": 0, "size": size, "depth": 768,
        "limit": 16, "buffers": buffers, "posted": buffers, "closed": 0, "events": 0,
        "retired": False})
    same("its row", table(f"srq show zone db dev {device}"),
         [f"{device} db yes 0 {size} 768 16 {buffers} {buffers} 0 0 no -"])
    ping(bound(A4), B4)
    queues = listed("srq")
    same("the zones", list(dict.fromkeys(row["zone"] for row in queues)), ["default", "db"])
    check("the default zone has the link", any(row["links"] for row in queues[:-1]), queues)


def case_srq_set() -> None:
    add_zone("db")
    device = shared_queue("db")["device"]
    default = shared_queue("default")
    for words, wanted in (("depth 300 limit 20", (300, 20)), ("limit 0", (300, 0)),
                          ("depth 0x100", (256, 0))):
        same("the output of a change", ctl(f"srq set dev {device} zone db {words}"), "")
        queue = shared_queue("db")
        same(f"after {words}, the pair", (queue["depth"], queue["limit"]), wanted)
    undo.callback(ctl, f"srq set dev {device} limit {default['limit']}")
    same("the JSON of a change", listed(f"srq set zone default limit 7 dev {device}"), [])
    refused("srq set dev absent depth 100", errno.ENODEV)
    refused(f"srq set dev {device} zone absent depth 100", errno.ENOENT)
    for words in ("limit 256", "depth 0", "depth 1G"):
        refused(f"srq set dev {device} zone db {words}", errno.ERANGE)
    same("what is set", [(row["zone"], row["depth"], row["limit"]) for row in listed("srq")
                         if not row["retired"] and "vector" not in row],
         [("default", default["depth"], 7), ("db", 256, 0)])


def case_srq_retired() -> None:
    add_zone("db", f"tos {LINKED_TOS} owner root")
    old = shared_queue("db")
    ping(bound(A4, tos=LINKED_TOS), B4)
    ctl(f"srq set dev {old['device']} zone db depth {old['size'] + 1}")
    queues = listed("srq show zone db")
    same("the queues", [(row["retired"], row["links"] > 0, row["size"] > old["size"])
                        for row in queues], [(False, False, True), (True, True, False)])
    same("their column", [line.split()[-2] for line in table("srq show zone db")], ["no", "yes"])


def case_regions() -> None:
    """On each transport. The rows are in order of address, port and handle."""
    ipv6, tcp, rdma, local = (bound(address, PORT) for address in (A6, A_TCP, A4, LOOPBACK))
    pool, small = add_region(rdma, 2 << 20), add_region(rdma, PAGE, READ)
    for _ in range(3):
        bind_window(rdma, pool)
    option(rdma, WINDOW_BIND, bind_window(rdma, small), 0, 0, 0, 0, 0, 0)
    option(rdma, REGION_FREE, add_region(rdma, PAGE), 0)
    for size in (PAGE, 2 * PAGE):
        register(rdma, size)
    rows = [region_row(local, add_region(local, 1000, READ | ATOMIC), 1000,
                       access=["read", "atomic"]),
            classic_row(rdma, 3 * PAGE, 2), region_row(rdma, pool, 2 << 20, 3),
            region_row(rdma, small, PAGE, access=["read"]),
            region_row(tcp, add_region(tcp, 1536, WRITE), 1536, access=["write"]),
            region_row(ipv6, add_region(ipv6, PAGE), PAGE)]
    rows.sort(key=lambda row: (":" in row["address"], ":" in row["address"]
                               or socket.inet_aton(row["address"])))
    ids = expect_regions("region show", *rows)
    same("the number of different ids", len(set(ids)), 5)
    sizes = {1000: "1000", 1536: "1.5K", 2 << 20: "2M"}
    same("the table", table("region"), [
        f"{row['address']} {PORT} default root "
        f"{sizes.get(row['bytes'], str(row['bytes'] >> 10) + 'K')} {row['windows']} "
        + ("yes - - - -" if row["classic"] else
           f"no {ids.pop(0)} {row['handle']} {','.join(row['access'])} {os.getpid()}")
        for row in rows])


def case_shared_region() -> None:
    """It is shown under each handle, with its first owner, and outlives its process."""
    with acting_as(NOBODY):
        first = bound(A4, PORT)
        handle = add_region(first, 4 * PAGE)
        register(first, PAGE)
    second = bound(A4, PORT + 1)
    shared = option(second, REGION_SHARE, first.fileno(), handle, STORED, 0)
    for sock, through in ((first, handle), (second, shared), (second, shared)):
        bind_window(sock, through)
    survivor = region_row(second, shared, 4 * PAGE, 2, owner=NOBODY)
    ids = expect_regions("region", classic_row(first, PAGE, 1, owner=NOBODY),
                         region_row(first, handle, 4 * PAGE, 1, owner=NOBODY), survivor)
    same("the second id", ids[1], ids[0])
    first.close()
    same("the survivor's id", expect_regions("region", survivor), ids[:1])


def case_orphaned_region() -> None:
    sock = bound(A4, PORT)
    if not (child := os.fork()):
        try:
            add_region(sock, PAGE)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    same("the rows", [(row["bytes"], row["pid"]) for row in listed("region")], [(PAGE, 0)])


def case_regions_in_zone() -> None:
    add_zone("db", f"tos {TOS} owner root budget 1M")
    inside, outside = bound(A4, PORT, tos=TOS), bound(A4, PORT + 1)
    rows = [region_row(inside, add_region(inside, 64 << 10), 64 << 10, zone="db"),
            region_row(outside, add_region(outside, PAGE), PAGE)]
    expect_regions("region", *rows)
    expect_regions("region show zone db", rows[0])
    expect_regions("region show zone default", rows[1])
    same("the zone", listed("zone show db"),
         [zone_row("db", TOS, budget=1 << 20, pinned=64 << 10, sockets=1)])
    same("its row", table("zone"), [f"db {TOS} root 1M 64K 1 any"])


def case_many_regions() -> None:
    """The dump resumes both within a socket and between sockets."""
    rows = []
    for port, count in enumerate([450] + [2] * 100, PORT):
        sock = bound(LOOPBACK, port)
        register(sock, PAGE)
        rows.append(classic_row(sock, PAGE, 1))
        rows += [region_row(sock, add_region(sock, size), size) for size in range(1, count + 1)]
    expect_regions("region", *rows)
    answer = Family().dump(REGION_GET)
    same("the number of messages", len(answer.records), len(rows))
    check("rds-ctl's 32 KiB were filled twice", answer.parts > 8, answer.parts)


def case_no_keys() -> None:
    """An adapter's keys are small numbers that could appear by chance, so they are replaced
    instead, which must change nothing. The loopback socket's are random, and searched for."""
    family = Family()
    socks = [bound(address, PORT) for address in (A4, LOOPBACK)]
    handles = [add_region(sock, PAGE) for sock in socks]
    keys = [(bind_window(sock, handle), register(sock, PAGE))
            for sock, handle in zip(socks, handles)]

    def everything() -> tuple[str, list[bytes]]:
        return ctl("region") + ctl("--json region"), sorted(family.dump(REGION_GET).records)

    text, records = everything()
    same("the number of messages", len(records), 4)
    for value in (part for cookie in keys[1] for part in (cookie, cookie & 0xFFFFFFFF)):
        check(f"{value:#x} is not printed", not re.search(f"{value}|{value:x}", text), text)
        check(f"{value:#x} is not sent", struct.pack("=I", value & 0xFFFFFFFF)
              not in b"".join(records), records)
    for sock, handle, (window, classic) in zip(socks, handles, keys):
        check("the keys are new", bind_window(sock, handle, window) != window
              and register(sock, PAGE) != classic, keys)
        option(sock, FREE_MR, classic, INVALIDATE)
    same("with new keys, all that is shown", everything(), (text, records))


def case_unprivileged() -> None:
    add_zone("db", f"tos {TOS} owner nobody")
    delete_later("other")
    add_region(bound(A4, PORT), PAGE)
    shown = {words: listed(words) for words in ("zone", "srq show zone db", "region")}
    device = shown["srq show zone db"][0]["device"]
    for words in (f"zone add other tos {TOS + 1} owner nobody", "zone del db",
                  f"srq set dev {device} zone db depth 100"):
        fails(words, "changes need CAP_NET_ADMIN", prefix=AS_NOBODY)
    fails("zone del db", "changes need CAP_NET_ADMIN", prefix="setpriv --bounding-set -net_admin")
    for words, rows in shown.items():
        check(f"{words} shows something", rows, rows)
        same(f"for nobody, {words}", listed(words, AS_NOBODY), rows)


def case_other_namespace() -> None:
    add_zone("db")
    device = listed("srq")[0]["device"]
    add_region(bound(LOOPBACK, PORT), PAGE)
    with new_namespace():
        sock = bound(LOOPBACK, PORT + 1)
        expect_regions("region", region_row(sock, add_region(sock, 2 * PAGE), 2 * PAGE))
        same("zones and queues", listed("zone") + listed("srq"), [])
        for words in ("zone del db", f"srq set dev {device} zone db depth 100"):
            refused(words, errno.ENOENT)
        ctl(f"zone add other tos {TOS} owner root")
        same("the zones here", listed("zone"), [zone_row("other", TOS)])
        ctl("zone del other")
    same("the ports in our own namespace", [row["port"] for row in listed("region")], [PORT])
    same("the zones in our own namespace", listed("zone"), [zone_row("db", TOS)])


def malformed_requests(device: bytes) -> dict[str, tuple[int, bytes]]:
    name, tos = string(ZONE_NAME, "x"), number(ZONE_TOS, "B", TOS)
    owner, depth = number(ZONE_OWNER, "I", 0), number(SRQ_DEPTH, "I", 100)
    address, prefix = attribute(PEER_ADDRESS, bytes(16)), number(PEER_PREFIX, "B", 64)
    good = name + tos + owner

    def peer(body: bytes) -> bytes:
        return attribute(ZONE_PEER | NESTED, body)

    additions = {
        "no name": tos + owner, "no tos": name + owner, "no owner": name + tos,
        **{f"the name '{bad}'": string(ZONE_NAME, bad) + tos + owner
           for bad in ("", "default", "a b", "a/b", "\xe9", "x" * 16)},
        "tos 0": name + number(ZONE_TOS, "B", 0) + owner,
        "the owner -1": name + tos + number(ZONE_OWNER, "i", -1),
        "a short owner": name + tos + number(ZONE_OWNER, "H", 0),
        "a short budget": good + number(ZONE_BUDGET, "I", PAGE),
        "an unknown attribute": good + number(99, "I", 0),
        "a peer without an address": good + peer(prefix),
        "a peer without a prefix": good + peer(address),
        "a short address": good + peer(attribute(PEER_ADDRESS, bytes(4)) + prefix),
        "prefix 129": good + peer(address + number(PEER_PREFIX, "B", 129)),
        "a bad peer before a good one": good + peer(prefix) + peer(address + prefix),
        "65 peers": good + peer(address + prefix) * 65,
    }
    return {f"zone add with {what}": (ZONE_ADD, body) for what, body in additions.items()} | {
        "zone del without a name": (ZONE_DEL, b""),
        "zone del with a long name": (ZONE_DEL, string(ZONE_NAME, "x" * 200)),
        "srq set without a device": (SRQ_SET, depth),
        "srq set without a setting": (SRQ_SET, device),
        "srq set with a short depth": (SRQ_SET, device + number(SRQ_DEPTH, "H", 100)),
        "srq set with a long zone": (SRQ_SET, device + depth + string(SRQ_ZONE, "x" * 200)),
    }


def case_malformed() -> None:
    """Netlink's own checks say ERANGE of a bad length or value."""
    family = Family()
    delete_later("x")
    requests = malformed_requests(string(SRQ_DEVICE, listed("srq")[0]["device"]))
    answers = {what: family.ask(*request) for what, request in requests.items()}
    same("what was not refused with a reason",
         {what: answer for what, answer in answers.items()
          if answer.error not in (errno.EINVAL, errno.ERANGE) or not answer.text}, {})
    for command in (0, ZONE_GET, SRQ_GET, REGION_GET, REGION_GET + 1):
        same(f"the errno of command {command}", family.ask(command).error, errno.EOPNOTSUPP)
    same("the list of zones", listed("zone"), [])


def case_missing_modules() -> None:
    device = listed("srq")[0]["device"]
    unload_for_now("rds_rdma")
    refused(f"zone add db tos {TOS} owner root", errno.ENODEV)
    refused(f"srq set dev {device} depth 100", errno.ENODEV)
    same("zones and queues", listed("zone") + listed("srq"), [])

    load("rds_rdma", "use_srq=0")
    try:
        rows = listed(f"srq show dev {device}")
        same("the row without a queue", [row | {"links": 0} for row in rows],
             [{"device": device, "zone": "default", "shared": False, "links": 0}])
        lines = table(f"srq show dev {device}")
        check("dashes", re.fullmatch(rf"{device} default no \d+( -){{9}}", lines[0]), lines)
        refused(f"srq set dev {device} depth 100", errno.EOPNOTSUPP)
    finally:
        unload("rds_rdma")

    unload_for_now("rds_tcp")
    monitor = Monitor()
    unload_for_now("rds")
    monitor.ends_cleanly()
    same("the events", [event["event"] for event in monitor.events()], ["started", "unloaded"])
    for words in ("--json zone", "monitor"):
        fails(words, "the rds module is not loaded")
    check("asking has loaded nothing", not Path("/sys/module/rds").exists(), "rds is loaded")


def case_stock_modules() -> None:
    if not STOCK:
        raise Skip("host a does not have the stock modules")
    for words in ("region", "socket", "peer", "route", "channel", "monitor",
                  f"--json zone add db tos {TOS} owner root"):
        fails(words, "the rds module that is loaded is the stock one")


def needs_our_modules() -> None:
    raise Skip("the stock modules have no netlink family")


def main() -> int:
    cases = cases_in(globals())
    if STOCK:
        return run_cases(dict.fromkeys(cases, needs_our_modules)
                         | {"stock_modules": case_stock_modules}, ())
    # The peer's modules matter only to a case that makes a link in a zone.
    return run_cases(cases, cases.keys() - {"srq_retired"} if PEER_STOCK else {"stock_modules"})


if __name__ == "__main__":
    sys.exit(main())
