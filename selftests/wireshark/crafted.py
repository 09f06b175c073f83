# SPDX-License-Identifier: GPL-2.0
"""Cases on made-up packets: what the guests do not send, or not every time."""

import random
import struct

from . import tshark
from .pcap import (EXTENDED, JOIN, NUMBER, SEND_FIRST, SEND_LAST, SEND_MIDDLE, Packet, ack, connect,
                   greeting, handshake, header, join_opening, mapped, message, opening, option,
                   pieces, record, roce, stream, target)
from .plan import payload
from .tshark import Unit, dissect, kinds, problems, same

ACK = ack()
SILENT_RECEIPT = 0xA0
TOKEN = 0x1122334455667788
# A peer's own addresses, for each suffix of the fields. No packet here has them.
PEERS = {"": ("198.51.100.1", "198.51.100.2"), "6": ("2001:db8::1", "2001:db8::2")}


def reply(flags: int, data: bytes = b"", old_value: int = 0, length: int | None = None) -> bytes:
    length = len(data) if length is None else length
    return record(7, struct.pack("!QQI", NUMBER, old_value, length) + data, flags)


def address(text: str = "192.0.2.1", prefix: int = 120, flags: int = 0) -> bytes:
    return mapped(text) + bytes([prefix, flags])


def word(index: int, ports: int) -> bytes:
    return index.to_bytes(2, "big") + ports.to_bytes(8, "little")


def shown(unit: Unit, *names: str) -> list[str]:
    return [unit[name] for name in names]


def of_kind(units: list[Unit], kind: str) -> list[Unit]:
    return [unit for unit in units if unit["kind"] == kind]


def on_both_transports(records: bytes) -> list[Unit]:
    """Returns the records' units, twice over."""
    units = dissect([*stream([opening(), records]), roce(ACK + message(b""), 0),
                     roce(ACK + records, 1)])
    same("problems", problems(units), [])
    return [unit for unit in units if unit.packet in (1, 3) and unit["kind"]]


BAD_RECORDS = {
    "unknown type": record(10, b""),
    "flags on an ack": record(5, ACK, 1),
    "long ack": record(5, ACK + b"x"),
    "short ack": record(5, ACK[:-1]),
    "short message": record(2, bytes(15)),
    "message with the map flag": message(b"", 0x01),
    "message without its cookie": message(b"", 0x08),
    "message above 1 MiB": message(b"", length=(1 << 20) + 1),
    "too much payload": message(b"ab", length=1),
    "too much more": message(b"a", length=2) + record(3, b"bc"),
    "short greeting": record(1, greeting()[4:-1]),
    "incarnation 0": greeting(incarnation=0),
    "low frame limit": greeting(option(1, (16383).to_bytes(4, "big"))),
    "no channels": greeting(option(3, b"\0")),
    "17 channels": greeting(option(3, b"\x11")),
    "option of the wrong size": greeting(option(4, b"x")),
    "option without its size": greeting(b"\x09"),
    "option that overruns": greeting(option(9, b"ab")[:-1]),
    "unknown map": record(4, b"", 0x02),
    "words out of order": record(4, word(1, 1) + word(1, 1)),
    "word out of range": record(4, word(1024, 1)),
    "half a word": record(4, bytes(5)),
    "unknown opcode": record(6, target(4)),
    "READ with data": record(6, target(0) + b"x"),
    "atomic of 4 bytes": record(6, target(2, 4) + bytes(32)),
    "short reply": record(7, reply(0)[4:-1]),
    "unknown reply": reply(0x20),
    "refused transfer with data": reply(0x01, b"x"),
    "duplicate with data": reply(0x08, b"x"),
    "no addresses": record(8, b""),
    "9 addresses": record(8, 9 * address()),
    "half an address": record(8, address() + address()[:9]),
    "prefix of 129": record(8, address(prefix=129)),
    "flags on addresses": record(8, address(), 1),
    "goodbye with a body": record(9, b"x"),
    "flags on a goodbye": record(9, b"", 1),
}


def case_bad_records() -> None:
    """Each is flagged on both transports, and the good one behind it is read."""
    packets: list[Packet] = []
    for at, bad in enumerate(BAD_RECORDS.values()):
        packets += stream([opening(), message(b"before"), bad, message(b"after")], 40000 + at)
        packets += [roce(ACK + records, psn, queue_pair=17 + at)
                    for psn, records in enumerate((message(b"before"), bad, message(b"after")))]
    units = dissect(packets)
    for at, name in enumerate(BAD_RECORDS):
        for bad_packet in (7 * at + 2, 7 * at + 5):
            same(name, problems(unit for unit in units if unit.packet == bad_packet), ["malformed"])
            same(f"after {name}", [unit.payload() for unit in units
                                   if unit.packet == bad_packet + 1][-1], b"after")


def case_bad_frames() -> None:
    good = header(1, checked=True) + b"x"
    frames = (good, good[:47], good + b"y", header(5000, checked=True) + bytes(4000),
              header(1 << 21, checked=True) + bytes(4096), b"\1" + good[1:], header(1) + b"x")
    units = dissect(roce(frame, psn) for psn, frame in enumerate(frames))
    same("problems", problems(units), 4 * ["malformed"] + ["bad_checksum"])
    same("no checksum", units[-1]["checksum.status"], "absent")
    overrun = [roce(ACK + message(b"x"), 0), roce(ACK + message(b"xy")[:-1], 1)]
    same("a record that overruns", problems(dissect(overrun)), ["malformed"])


def case_kinds() -> None:
    records = (message(b"", SILENT_RECEIPT), record(6, target(0)), message(b"", SILENT_RECEIPT),
               message(b"", SILENT_RECEIPT), message(b"key!", SILENT_RECEIPT | 0x10, length=0),
               message(b"", 0x20), message(b"", 0x02, (1, 1)), record(200, b"later"),
               record(9, b""))
    same("kinds", kinds(on_both_transports(b"".join(records))),
         2 * ["port probe", "operation", "message", "port probe", "message", "message",
              "heartbeat", "optional", "goodbye"])


def case_greeting() -> None:
    options = (option(1, (16384).to_bytes(4, "big")) + option(200, b"\3\1\5") +
               option(2, TOKEN.to_bytes(8, "big")) + option(3, b"\x10") + option(4))
    units = on_both_transports(greeting() + greeting(options))
    names = ("incarnation", "your_incarnation", "delivered", "last_reply", "epoch")
    same("the fixed part", [[int(unit[f"greeting.{name}"], 0) for name in names] for unit in units],
         4 * [[9, 10, 11, 12, 13]])
    same("options", [(*shown(unit, "greeting.frame_limit", "greeting.unknown", "token",
                             "greeting.channels"), unit.flag("greeting.direct")) for unit in units],
         2 * [("", "", "", "", False), ("16384", "200", hex(TOKEN), "16", True)])


def case_acks() -> None:
    body = ack(NUMBER, NUMBER - 1, 70000)
    units = dissect([*stream([opening(), record(5, body)]), roce(body + message(b"x"), 0),
                     roce(body, 1), roce(body[:-1], 2)])
    same("acks", [shown(unit, "ack", "ack.reply", "ack.window", "kind")
                  for unit in units if unit["ack.window"]],
         [[str(NUMBER), str(NUMBER - 1), "70000", kind] for kind in ("ack", "", "ack")])
    same("problems", [(unit.packet, problems([unit])) for unit in units if problems([unit])],
         [(4, ["malformed"])])


def case_maps() -> None:
    units = on_both_transports(record(4, word(0, 1) + word(1023, 1 << 63)) +
                               record(4, word(1, 2), 0x01) + record(4, b"", 0x01))
    same("maps", [(*shown(unit, "congested", "full"), unit.flag("congestion.full"))
                  for unit in units],
         2 * [("0,65535", "", False), ("", "65", True), ("", "", True)])


def case_replies() -> None:
    names = ("transfer_refused", "atomic_refused", "no_port", "duplicate", "cpu_only")
    units = on_both_transports(b"".join(reply(flags) for flags in (0, 1, 2, 4, 8, 16)))
    same("flags", [[name for name in names if unit.flag(f"reply.{name}")] for unit in units],
         2 * [[], *([name] for name in names)])
    same("refusals", ["refused" in unit.fields for unit in units],
         2 * [False, True, True, True, False, False])
    units = on_both_transports(reply(0, b"read", 77) + reply(0x02, b"too"))
    same("a READ and an atomic", [(unit.payload(), unit.numbers("reply.old_value"))
                                  for unit in units], 2 * [(b"read", [77]), (b"too", [0])])


def case_addresses() -> None:
    units = on_both_transports(record(8, address("192.0.2.1", 120, 0x03) +
                                      address("2001:db8::7", 128, 0x06)) + record(8, 8 * address()))
    same("counts", [len(unit.numbers("address.prefix")) for unit in units], 2 * [2, 8])
    for unit in units[::2]:
        same("addresses", shown(unit, "address.ip", "address.ip6", "address.prefix"),
             ["192.0.2.1", "2001:db8::7", "120,128"])
        same("flags", [unit.flags(f"address.flags.{name}") for name in ("rdma", "tcp", "added")],
             [[True, False], [True, True], [False, True]])


def case_carried_on_rdma() -> None:
    """Data spans frames, with other records in between."""
    data = payload(3000)
    between = record(4, b"") + record(8, address())
    frames = (message(b""), record(6, target(1, len(data)) + data[:1000]),
              between + record(3, data[1000:]) + message(b"", 0x80),
              reply(0, data[:2000], length=len(data)), between + record(3, data[2000:]))
    units = dissect(roce(ACK + frame, psn) for psn, frame in enumerate(frames))
    same("whole in", [unit.packet for unit in units if unit.payload() == data], [2, 4])
    same("problems", problems(units), [])


def check_join(packets: list[Packet], kind: str, suffix: str, transport: str) -> None:
    """They have a join of channel 17 that both ends use, and then a link that is no join."""
    units = dissect(packets)
    same("a second pass", dissect(packets, "-2"), units)
    same("problems", problems(units), [])
    first, *others = (unit for unit in units if unit["features"])
    same("the join", shown(first, "kind", f"connect.src{suffix}", f"connect.dst{suffix}",
                           "connect.tos", "connect.channel", "token"),
         [kind, *PEERS[suffix], "3", "17", hex(TOKEN)])
    same("which are joins", [unit.flag("features.join") for unit in (first, *others)],
         [True, False, False, False])
    same("messages", [(unit.payload(), unit.channel) for unit in of_kind(units, "message")],
         [(b"forth", "17"), (b"back", "17"), (b"forth", ""), (b"back", "")])
    same("the peer in each packet",
         [shown(unit, f"join.addr{suffix}", "join.tos", "join.transport")
          for unit in units if "join" in unit.fields],
         4 * [[",".join(PEERS[suffix]), "3", transport]])


def case_join_on_rdma() -> None:
    for suffix, peer in PEERS.items():
        packets: list[Packet] = []
        for queue_pair, request in ((17, handshake(*peer, EXTENDED | JOIN, 3, 17, TOKEN)),
                                    (18, handshake(*peer, EXTENDED))):
            packets += connect(request, handshake(peer[1], peer[0], EXTENDED), queue_pair,
                               ipv6=bool(suffix))
            packets += [roce(ACK + message(b"forth"), 0, queue_pair=queue_pair),
                        roce(ACK + message(b"back"), 0, queue_pair=queue_pair).reversed()]
        check_join(packets, "request", suffix, "0")


def case_join_on_tcp() -> None:
    """The second link is between the same ports."""
    for (suffix, peer), transport in zip(PEERS.items(), (2, 0)):
        forth = stream([join_opening(*peer, 3, transport, 17, TOKEN), message(b"forth"),
                        opening(), message(b"forth")])
        back = [packet.reversed() for packet in stream(2 * [opening(), message(b"back")])]
        check_join([packet for pair in zip(forth, back) for packet in pair], "opening", suffix,
                   str(transport))
    units = dissect([*stream([join_opening(*PEERS[""])], 40005), *stream([opening()], 40013)])
    same("another stream", [unit.channel for unit in of_kind(units, "opening")], ["0", ""])


def case_bad_joins() -> None:
    peer = PEERS[""]
    openings = (join_opening(*peer, channel=18), join_opening(*peer, transport=1),
                opening(EXTENDED | JOIN, mapped(peer[0])))
    packets = [stream([opening(), header(0), bad], 40000 + at) for at, bad in enumerate(openings)]
    packets += [connect(handshake(*peer, EXTENDED | JOIN, channel=18), b"")[:1]]
    for at, some in enumerate(packets):
        same(f"join {at}", problems(dissect(some)), ["malformed"])


def case_other_features() -> None:
    """Only bit 1 offers the extended protocol, and a join needs it."""
    for features in (0x01, JOIN):
        offer = handshake(*PEERS[""], features)
        units = dissect([*connect(offer, offer), roce(header(1, checked=True) + b"x", 0),
                         *stream([opening(features, b"anything"), header(1) + b"x"])])
        same("offers", [(unit.flag("features.extended"), unit.flag("features.join"))
                        for unit in units if unit["features"]], 3 * [(False, False)])
        same("protocols", [unit.protocol for unit in of_kind(units, "message")], 2 * ["base"])
        same("problems", problems(units), [])


def case_options() -> None:
    options = (b"\5\0\x08\6\1\2\3\4\1\0\0\3\1", b"\4" + bytes(8) + b"\2\0\0\0\7", b"\x09\5\0\1",
               b"\3" + bytes(8) + b"\3")
    units = dissect(stream(header(0, options=some) for some in options))
    names = ("option.streams", "option.generation", "option.version", "used_key", "option.unknown")
    same("options", [{name: int(unit[name], 0) for name in names if unit[name]} for unit in units],
         [{"option.streams": 8, "option.generation": 0x01020304, "option.version": 0x301},
          {"used_key": 7}, {"option.unknown": 9}, {"option.unknown": 3}])


def case_options_of_stock_7_3() -> None:
    ping, transfer = dissect(stream([
        header(0, (1, 0), options=b"\5\0\x08\6\1\2\3\4\x08\0"),
        header(0, flags=0x20, options=b"\2\0\0\0\7\4\0\0\x10\0\2\0\0\0")]))
    same("a control ping", [ping[name] for name in ("option.generation", "option.port_lanes",
                                                    "option.unknown")], ["0x01020304", "0", ""])
    same("a READ", [transfer[name] for name in ("option.rdma_bytes", "option.direction")],
         ["4096", "2"])
    same("flag 0x20", (transfer.flag("flags.has_size"), transfer.flag("flags.receipt")),
         (True, False))


def case_segments() -> None:
    """Where TCP's segments end makes no difference."""
    texts = [payload(size) for size in (1, 300, 2, 90)]
    protocols = (b"".join(header(len(text)) + text for text in texts),
                 b"".join(message(text[:1], length=len(text)) + record(5, ACK) +
                          (record(3, text[1:]) if text[1:] else b"") for text in texts))
    streams = [[opening(), *pieces(data, size)]
               for data in protocols for size in (1, 3, 47, 49, 200)]
    packets = [packet for at, segments in enumerate(streams)
               for packet in stream(segments, 40000 + at)]
    for units in (dissect(packets), dissect(packets, "-2")):
        same("payloads", [unit.payload() for unit in units if unit["payload"]], 10 * texts)
        same("problems", problems(units), [])
    units = dissect(stream([opening(), *pieces(protocols[0], 200)]),
                    "-otcp.desegment_tcp_streams:FALSE")
    same("with no reassembly", [unit["len"] for unit in units if unit["kind"] == "message"][:2],
         ["1", "300"])


def case_mid_segment() -> None:
    """A capture may start inside a frame, and no later frame at the start of a segment."""
    for frames in (header(1) + b"x" + header(1) + b"y", message(b"x") + message(b"y")):
        units = dissect(stream([payload(500), payload(600) + frames]))
        same("kinds", kinds(units), ["continuation", "message", "message"])
    for kind, frame in (("reply", reply(0, old_value=(1 << 64) - 1)),
                        ("ack", record(5, ack(NUMBER)))):
        same("kinds", kinds(dissect(stream([payload(600) + frame]))), ["continuation", kind])


def case_roce_disorder() -> None:
    """Packets are lost, repeated and reordered while the sequence number wraps."""
    parts = pieces(ACK + message(payload(3001)), 1024)

    def send(psn: int) -> list[Packet]:
        return [roce(part, psn + at, opcode) for at, (part, opcode)
                in enumerate(zip(parts, (SEND_FIRST, SEND_MIDDLE, SEND_LAST)))]

    first, middle, last = send(-2)
    units = dissect([first, last, middle, last, *send(1)[::2], *send(4)])
    same("whole in", [unit.packet for unit in units if unit.payload() == payload(3001)], [2, 8])
    same("problems", problems(units), ["gap", "repeated", "gap"])


def case_other_protocols() -> None:
    rng = random.Random(1)
    texts = [b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n" * 3, bytes(48), bytes(4000),
             b"\xff" * 100, NUMBER.to_bytes(8, "big"), record(2, bytes(16)),
             *(rng.randbytes(rng.randrange(1, 4000)) for _ in range(300))]
    packets = [packet for at, text in enumerate(texts) for packet in
               (*stream([text], 40000 + at), roce(text, at), roce(text, at, SEND_FIRST),
                roce(text, at).cut(100))]
    same("packets claimed", tshark.run(packets, "-Y", 'rds || frame.protocols contains "rds"'), "")


def case_summary() -> None:
    packets = stream([join_opening(*PEERS[""], 3, 0, 2),
                      message(b"abc") + record(4, word(1, 3)) + record(4, word(1, 1), 0x01),
                      record(8, address() + address("2001:db8::7")) + reply(0x05),
                      record(5, ack(7)), record(10, b"")])
    same("columns", tshark.run(packets, "-Y", "rds", "-o",
                               'gui.column.format:"P","%p","I","%i"').splitlines(),
         ["RDS Opening to join 198.51.100.1 → 198.51.100.2 TOS=3 RDMA Channel=2; Greeting",
          "RDS Message 7 → 8 Len=3; Congestion Ports=64,65; Congestion Full=64",
          "RDS Addresses 192.0.2.1,2001:db8::7; Reply Len=0, transfer refused, found no socket",
          "RDS Ack 7 Window=262144", "RDS [malformed]"])
