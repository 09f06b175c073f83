# SPDX-License-Identifier: GPL-2.0
"""Cases on made-up packets: what the guests do not send, or not every time."""

import random
import struct

from . import tshark
from .pcap import (NUMBER, SEND_FIRST, SEND_LAST, SEND_MIDDLE, Packet, header, message, opening,
                   pieces, record, roce, stream, target)
from .plan import payload
from .tshark import dissect, kinds, problems, same

ACK = bytes(8)
SILENT_RECEIPT = 0xA0


def reply(flags: int, data: bytes = b"") -> bytes:
    return record(7, struct.pack("!QI", NUMBER, len(data)) + data, flags)


def word(index: int, ports: int) -> bytes:
    return index.to_bytes(2, "big") + ports.to_bytes(8, "little")


BAD_RECORDS = {
    "unknown type": record(10, b""),
    "flags on an ack": record(5, ACK, 1),
    "long ack": record(5, ACK + b"x"),
    "short message": record(2, bytes(15)),
    "message with the map flag": message(b"", 0x01),
    "message without its cookie": message(b"", 0x08),
    "message above 1 MiB": message(b"", length=(1 << 20) + 1),
    "too much payload": message(b"ab", length=1),
    "too much more": message(b"a", length=2) + record(3, b"bc"),
    "incarnation 0": record(1, struct.pack("!QQQI", 0, 0, 0, 16384)),
    "low frame limit": record(1, struct.pack("!QQQI", 1, 0, 0, 16383)),
    "words out of order": record(4, word(1, 1) + word(1, 1)),
    "word out of range": record(4, word(1024, 1)),
    "half a word": record(4, bytes(5)),
    "unknown opcode": record(6, target(4)),
    "READ with data": record(6, target(0) + b"x"),
    "atomic of 4 bytes": record(6, target(2, 4) + bytes(32)),
    "unknown reply": reply(0x05),
    "receipt with data": reply(0x08, b"x"),
    "short old value": reply(0x01, b"x"),
    "empty inquiry": record(8, b""),
    "inquiry about an atomic": record(8, target(2)),
    "65 queries": record(8, 65 * target(0)),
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
               message(b"", SILENT_RECEIPT), message(b"", 0x20), message(b"", 0x02, (1, 1)),
               record(200, b"later"), record(4, word(0, 1) + word(1023, 1 << 63)),
               reply(0x04, (1 << 63 | 1 << 9).to_bytes(8, "big")))
    units = dissect(stream([opening(), b"".join(records)]))
    same("kinds", kinds(units), ["opening", "greeting", "port probe", "operation", "message",
                                 "port probe", "message", "heartbeat", "optional", "congestion",
                                 "reply"])
    same("the map's ends", [unit["congested"] for unit in units if unit["congested"]], ["0,65535"])
    same("bad queries", sorted(units[-1].numbers("reply.bad_query")), [9, 63])
    same("problems", problems(units), [])


def case_goodbye() -> None:
    for runs, offered in ((0x10, True), (0x0F, False)):
        greeting = record(1, struct.pack("!QQQII", 9, 0, 0, 16384, runs))
        units = dissect([roce(ACK + greeting + message(b"x"), 0), roce(ACK + record(9, b""), 1)])
        same("kinds on RDMA", kinds(units), ["greeting", "message", "goodbye"])
        same("the offer", next(unit for unit in units if unit["kind"] == "greeting")
             .flag("greeting.runs.goodbyes"), offered)
        same("problems on RDMA", problems(units), [])
    units = dissect(stream([opening(), record(9, b"")]))
    same("kinds on TCP", kinds(units), ["opening", "greeting", "goodbye"])
    same("problems on TCP", problems(units), [])


def case_options() -> None:
    options = (b"\5\0\x08\6\1\2\3\4\1\0\0\3\1", b"\4" + bytes(8) + b"\2\0\0\0\7", b"\x09\5\0\1",
               b"\3" + bytes(8) + b"\3")
    units = dissect(stream(header(0, options=some) for some in options))
    names = ("option.streams", "option.generation", "option.version", "used_key", "option.unknown")
    same("options", [{name: int(unit[name], 0) for name in names if unit[name]} for unit in units],
         [{"option.streams": 8, "option.generation": 0x01020304, "option.version": 0x301},
          {"used_key": 7}, {"option.unknown": 9}, {"option.unknown": 3}])


def case_options_of_stock_7_3() -> None:
    probe, transfer = dissect(stream([
        header(0, (1, 0), options=b"\5\0\x08\6\1\2\3\4\x08\0"),
        header(0, flags=0x20, options=b"\2\0\0\0\7\4\0\0\x10\0\2\0\0\0")]))
    same("a probe", [probe[name] for name in ("option.generation", "option.port_lanes",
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
    packets = stream([opening(), message(b"abc") + record(4, word(1, 3)), record(10, b"")])
    same("columns", tshark.run(packets, "-Y", "rds", "-o",
                               'gui.column.format:"P","%p","I","%i"').splitlines(),
         ["RDS Opening; Greeting", "RDS Message 7 → 8 Len=3; Congestion Ports=64,65",
          "RDS [malformed]"])
