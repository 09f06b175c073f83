# SPDX-License-Identifier: GPL-2.0
"""Cases on the guests' captures, and on damaged copies of them."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vm.pair import IPV4, IPV6, Setup

from . import pcap, plan, tshark
from .plan import payload
from .tshark import Unit, dissect, holds, kinds, problems, same

A, B = IPV4["a"], IPV4["b"]
ECHOED = [payload(size) for size in (*plan.BURST, *plan.SIZES)]
MOST_ROUNDS_OF_DAMAGE = 20


@dataclass
class Capture:
    folder: Path
    peer: str
    transport: str
    seed: int

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.peer}-{self.transport}.{suffix}"

    @cached_property
    def packets(self) -> list[pcap.Packet]:
        return pcap.load(self.path("pcap"))

    @cached_property
    def units(self) -> list[Unit]:
        return dissect(self.packets)

    @property
    def cookie(self) -> int:
        return int(json.loads(self.path("json").read_text())["cookie"])

    def find(self, kind: str, source: str) -> list[Unit]:
        return [unit for unit in self.units if (unit["kind"], unit.source) == (kind, source)]

    def message(self, text: bytes) -> Unit:
        found = [unit for unit in self.units if unit.payload() == text]
        holds(f"there is a message {text!r}", found)
        return found[0]

    def reply(self, text: bytes) -> Unit:
        """A message that has not arrived when its link breaks goes again with a new number."""
        numbers = {unit["number"] for unit in self.units if unit.payload() == text}
        found = [unit for unit in self.find("reply", B) if unit["number"] in numbers]
        holds(f"there is a reply to {text!r}", found)
        return found[0]


def payloads(units: list[Unit], source: int, destination: int) -> list[bytes]:
    """Those that have come whole between these ports. A resent one counts once."""
    whole = {unit["number"]: unit.payload() for unit in units
             if (unit["srcport"], unit["dstport"]) == (str(source), str(destination))
             and (unit["payload"] or unit["len"] == "0")}
    return list(whole.values())


def messages(capture: Capture) -> None:
    for ports in ((plan.CLIENT, plan.SERVER), (plan.SERVER, plan.CLIENT)):
        same(f"payloads {ports}", payloads(capture.units, *ports)[:len(ECHOED)], ECHOED)
    sent = [unit for unit in capture.find("message", A) if unit.numbers("dstport") == [plan.SERVER]]
    lengths = {int(unit["number"]): int(unit["len"]) for unit in sent}
    same("lengths", list(lengths.values())[:len(ECHOED)], list(map(len, ECHOED)))
    same("numbers", list(lengths), sorted(lengths))
    same("protocols", {unit.protocol for unit in sent},
         {"extended" if capture.peer == "extended" else "base"})
    for a, b in ((A, B), (IPV6["a"], IPV6["b"])):
        same(f"pings from {a}", {unit["srcport"] for unit in capture.find("ping", a)},
             {str(plan.CLIENT)})
        same(f"pongs from {b}", {unit["dstport"] for unit in capture.find("pong", b)},
             {str(plan.CLIENT)})
    same("problems", set(problems(capture.units)) - {"repeated"}, set())


def congestion(capture: Capture) -> None:
    maps = [tuple(unit.numbers("congested")) for unit in capture.find("congestion", B)]
    same("b's maps", [ports for ports in dict.fromkeys(maps) if ports][:2],
         [plan.CONGESTED[:1], plan.CONGESTED])
    same("a's maps", {unit["congested"] for unit in capture.find("congestion", A)}, {""})


def acks(capture: Capture) -> None:
    sent = {int(unit["number"]) for unit in capture.units if unit.source == A and unit["srcport"]}
    acked = {ack for unit in capture.units if unit.source == B for ack in unit.numbers("ack")}
    holds("b acknowledges numbers that a sent", len(acked & sent) > 1)
    holds("b acknowledges no later one", max(acked) <= max(sent))
    holds("some acks travel alone", "ack" in kinds(capture.units))


def packing(capture: Capture) -> None:
    burst = [capture.message(payload(size)).packet for size in plan.BURST]
    holds(f"messages share packets: {burst}", len(set(burst)) < len(burst))


def connecting(capture: Capture) -> None:
    for suffix, hosts, tos in (("", IPV4, 0), ("6", IPV6, plan.TOS)):
        for kind, source, to in (("request", *hosts.values()),
                                 ("accept", *reversed(hosts.values()))):
            holds(f"{source} sends its {kind}", capture.find(kind, source))
            unit = capture.find(kind, source)[0]
            offers = capture.peer == "extended" or (capture.peer, kind) == ("stock", "request")
            same(f"{source}'s {kind}",
                 (unit[f"connect.src{suffix}"], unit[f"connect.dst{suffix}"],
                  unit.numbers("connect.version"), unit.flag("features.extended")),
                 (source, to, [0x301], offers))
        same("TOS", capture.find("request", hosts["a"])[0].numbers("connect.tos"), [tos])


def opening(capture: Capture) -> None:
    for source, offers in ((A, capture.peer != "base"), (B, capture.peer != "stock")):
        first = kinds(unit for unit in capture.units if unit.source == source)[0]
        same(f"{source}'s first frame", first, "opening" if offers else "congestion")


def greetings(capture: Capture) -> None:
    rdma = capture.transport == "rdma"
    first = capture.find("greeting", A)[0]
    same("the first greeting", [first.numbers(f"greeting.{name}") for name in (
        "your_incarnation", "delivered", "last_reply", "epoch")], 4 * [[0]])
    same("its options", (first["greeting.frame_limit"], first.flag("greeting.direct"),
                         len(first.numbers("token")), first["greeting.unknown"]),
         ("32768" if rdma else "", rdma, 1, ""))
    behind = [unit for unit in capture.units[capture.units.index(first) + 1:]
              if unit.source == A and unit["kind"] not in ("", "ack", "part", "repeat")]
    same("what follows it", [(unit["kind"], unit.flag("congestion.full")) for unit in behind[:3]],
         [("congestion", False), ("congestion", True), ("addresses", False)])
    same("b's channels", capture.find("greeting", B)[0].numbers("greeting.channels"), [Setup.cpus])


def reconnect(capture: Capture) -> None:
    """The first stale key breaks the link, when the message "lost" is the last to have arrived."""
    lost = capture.message(b"lost")
    again = [unit for unit in capture.find("greeting", B) if unit.packet > lost.packet][0]
    same("b's greeting", [again[f"greeting.{name}"] for name in ("your_incarnation", "delivered",
                                                                 "epoch")],
         [capture.find("greeting", A)[0]["greeting.incarnation"], lost["number"], "1"])
    holds("b has saved its last reply, or has had it acknowledged",
          again["greeting.last_reply"] in (lost["number"], "0"))


def addresses(capture: Capture) -> None:
    for source, field in ((A, "ip"), (B, "ip"), (IPV6["a"], "ip6"), (IPV6["b"], "ip6")):
        unit = capture.find("addresses", source)[0]
        same("the first address", unit.fields[f"address.{field}"][0], source)
        same("its flags", [unit.flags(f"address.flags.{name}")[0]
                           for name in (capture.transport, "added")], [True, False])


def ack_bodies(capture: Capture) -> None:
    windows = [window for unit in capture.units for window in unit.numbers("ack.window")]
    holds("every window is at least 64 KiB", min(windows) >= 1 << 16)
    replies = {int(unit["number"]) for unit in capture.find("reply", B)}
    acked = {number for unit in capture.units if unit.source == A
             for number in unit.numbers("ack.reply")}
    same("acks of replies that b did not send", acked - replies - {0}, set())
    if capture.transport == "rdma":
        holds("the next frame acknowledges a reply", int(capture.reply(b"add")["number"]) in acked)


def control_pings(capture: Capture) -> None:
    same("streams in a's control pings",
         {unit["option.streams"] for unit in capture.find("probe", A)}, {"1"})
    holds("b answers", capture.find("probe answer", B))


def checksums(capture: Capture) -> None:
    same("checksums", {unit["checksum.status"] for unit in capture.units if unit["checksum"]},
         {"good"})


def cookies(capture: Capture) -> None:
    key = capture.cookie & 0xFFFFFFFF
    window = capture.message(b"window")
    same("the cookie", (window.numbers("cookie"), window.numbers("key")), ([capture.cookie], [key]))
    for text in (b"write", b"read"):
        same(f"the key of {text!r}", capture.message(text).numbers("used_key"), [key])


def atomics(capture: Capture) -> None:
    add, swap = ([unit for unit in capture.find("operation", A) if unit["op"] == opcode][0]
                 for opcode in "23")
    names = ("op", "key", "op.address", "op.value", "op.compare")
    place = [capture.cookie & 0xFFFFFFFF, capture.cookie >> 32]
    same("ADD", [int(add[name], 0) for name in names], [2, *place, plan.ADDEND, 0])
    same("SWAP", [int(swap[name], 0) for name in names], [3, *place, plan.SWAP, plan.COMPARE])
    old = int.from_bytes(payload(plan.WINDOW)[:8], "little")
    same("old values", [capture.reply(text).numbers("reply.old_value")
                        for text in (b"add", b"swap")], [[old], [old + plan.ADDEND]])


def receipts(capture: Capture) -> None:
    for text, flags in ((b"found", 0), (b"lost", 0x04)):
        holds(f"{text!r} asks for one", capture.message(text).flag("flags.receipt"))
        same(f"the reply to {text!r}", capture.reply(text).numbers("reply"), [flags])


def port_probe(capture: Capture) -> None:
    probe, = capture.find("port probe", A)
    same("its port", probe.numbers("dstport"), [plan.SERVER])
    same("its reply's flags", {unit["reply"] for unit in capture.find("reply", B)
                               if unit["number"] == probe["number"]}, {"0x00"})


def transfers(capture: Capture) -> None:
    """On RDMA those before the refusal are posted. One that is sent again counts once."""
    key = capture.cookie & 0xFFFFFFFF
    tcp = capture.transport == "tcp"
    expected = [(1, key, plan.WINDOW), (0, key, plan.READ)] if tcp else []
    expected += [(0, plan.STALE_KEY, size) for size in plan.STALE_READS]
    expected += [(1, key, plan.CARRIED_WRITE), (0, key, plan.CARRIED_READ)]
    same("transfers", list(dict.fromkeys(
        tuple(int(unit[name], 0) for name in ("op", "key", "op.len"))
        for unit in capture.find("operation", A) if not unit["op.value"])), expected)
    for write, read in [(plan.CARRIED_WRITE, plan.CARRIED_READ)] + tcp * [(plan.WINDOW, plan.READ)]:
        same("the writer", capture.message(payload(write)).source, A)
        same("what was read from", capture.message(payload(write)[:read]).source, B)
    same("refusals", len({unit["number"] for unit in capture.find("reply", B)
                          if unit.flag("reply.transfer_refused") and "refused" in unit.fields}),
         len(plan.STALE_READS))


def join(capture: Capture) -> None:
    """Either end may dial it. Joins that test the failed route have other addresses."""
    own = {A: plan.OWN["a"], B: plan.OWN["b"]}
    first = [unit for unit in capture.units if unit["features"]][0]
    same("the first link", (first.source in own.values(), first.channel), (True, ""))
    unit = [unit for unit in capture.units if unit.flag("features.join") and unit.source in own][0]
    sender, receiver = own[unit.source], own[B if unit.source == A else A]
    same("the join", [unit[f"connect.{name}"] for name in ("src", "dst", "tos", "channel")],
         [sender, receiver, "0", "0"])
    same("its token", unit["token"], capture.find("greeting", receiver)[0]["token"])
    same("its transport", unit["join.transport"], "2" if capture.transport == "tcp" else "0")
    same("messages on it", {(unit.source, unit.channel) for unit in capture.units
                            if unit.payload() == b"after" and unit.source in own},
         {(A, "0"), (B, "0")})
    for added, source in own.items():
        listed = capture.find("addresses", source)[0]
        same(f"{source}'s addresses", (listed["address.ip"], listed.flags("address.flags.added")),
             (f"{source},{added}", [False, True]))
    same("problems", set(problems(capture.units)) - {"repeated"}, set())


def two_passes(capture: Capture) -> None:
    """The second pass sees packets again, as the graphical program does."""
    for options in (["-2"], ["-2", "-Y", "frame"]):
        holds(f"{options} gives the same", dissect(capture.packets, *options) == capture.units)


def mid_link(capture: Capture) -> None:
    """It starts inside the message of 20001 bytes, and must have all that follow."""
    marks = pcap.pieces(payload(20001)[10000:10032], 16)
    start = min(at for at, packet in enumerate(capture.packets) for mark in marks
                if mark in packet.data)
    units = dissect(capture.packets[start:])
    for ports in ((plan.CLIENT, plan.SERVER), (plan.SERVER, plan.CLIENT)):
        whole = [ECHOED[-1], *payloads(capture.units, *ports)[len(ECHOED):]]
        same(f"payloads {ports}", payloads(units, *ports)[-len(whole):], whole)
    same("problems", set(problems(units)) - {"gap", "repeated"}, set())


def snapshot(capture: Capture) -> None:
    """As from tcpdump -s 400: headers, but no whole payloads. The long packets come again."""
    again = [packet for packet in capture.packets if packet.size > 400]
    units = dissect(packet.cut(400) for packet in (*capture.packets, *again))
    lengths = {unit["len"] for unit in units if unit["kind"] == "message"}
    same("long messages not seen", {"4096", "20001", "70000"} - lengths, set())
    same("problems", set(problems(units)) - {"gap", "repeated"}, {"truncated"})


def damage(packets: list[pcap.Packet], rng: random.Random, rate: float) -> list[pcap.Packet]:
    damaged = []
    for packet in packets:
        start = packet.payload_offset() or packet.size
        while start < len(packet.data) and rng.random() < rate:
            at = rng.randrange(start, min(len(packet.data), start + rng.choice((16, 64, 300))))
            byte = bytes([rng.choice((0, 1, 2, 8, 255, rng.randrange(256)))])
            if rng.random() < 0.3 and start + 32 <= len(packet.data):
                # A base header with no checksum gets further.
                packet = packet.patched(start + 30, bytes(2))
            packet = packet.cut(at) if rng.random() < 0.2 else packet.patched(at, byte)
        if start == pcap.BTH + 12 and rng.random() < rate:
            # Another opcode, padding or sequence number.
            at, value = rng.choice(((0, rng.randrange(5)), (1, 0x30), (11, rng.randrange(256))))
            packet = packet.patched(pcap.BTH + at, bytes([value]))
        damaged += [packet] * rng.choices((0, 1, 2), (rate, 8, rate))[0]
    return damaged


def relocate(packet: pcap.Packet, network: int) -> pcap.Packet:
    """Makes it part of another conversation."""
    return packet.patched(26, bytes([network])).patched(30, bytes([network]))


def damaged(capture: Capture) -> None:
    """Captures differ from run to run, and few hits land on a length. So the damage goes on until
    it has made both kinds of bad frame, and no round may cause an error."""
    rng = random.Random(capture.seed)
    ours = [packet for packet in capture.packets if packet.payload_offset()]
    malformed = truncated = False
    for _ in range(MOST_ROUNDS_OF_DAMAGE):
        copies = [relocate(packet, network) for network in range(1, 13)
                  for packet in damage(ours, rng, rng.choice((0.05, 0.2, 0.6)))]
        notes = tshark.run(copies, "-Tfields", "-e_ws.lua.error", "-e_ws.expert.message",
                           "-erds.malformed", "-erds.truncated").splitlines()
        same(f"Lua errors with seed {capture.seed}",
             [line for line in notes if line[0] != "\t"], [])
        columns = list(zip(*(line.split("\t") for line in notes)))
        malformed |= any(columns[2])
        truncated |= any(columns[3])
        if malformed and truncated:
            break
    holds("some frames are malformed, and some truncated", malformed and truncated)


def other_service(capture: Capture) -> None:
    """The same bytes are not RDS on a link that was made to another port."""
    service = bytes.fromhex("00000000010648ca")
    units = dissect(pcap.Packet(packet.data.replace(service, service[:-1] + b"\0"), packet.size,
                                packet.seconds) for packet in capture.packets)
    same("who speaks RDS", {unit.source for unit in units}, set(IPV6.values()))


def cases_for(capture: Capture) -> dict[str, Callable[[Capture], None]]:
    extended, rdma = capture.peer == "extended", capture.transport == "rdma"
    if capture.peer == plan.JOINED:
        return {case.__name__: case for case in (join, two_passes)}
    cases = [messages, congestion, two_passes, mid_link, snapshot, damaged]
    cases += [connecting, other_service] if rdma else [opening]
    cases += [acks, cookies] if rdma or extended else []
    if extended:
        cases += [greetings, addresses, ack_bodies, packing, atomics, receipts, port_probe]
        cases += [transfers, reconnect] if rdma else [transfers]
    else:
        cases += [checksums if rdma else control_pings]
    return {case.__name__: case for case in cases}
