# SPDX-License-Identifier: GPL-2.0
"""Reads and writes captures, and makes the packets and frames that the guests do not."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address
from pathlib import Path

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1)
PACKET_HEADER = struct.Struct("<4I")
TCP, UDP = 6, 17
RDS_PORT, ROCE_PORT = 16385, 4791
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY, UD_SEND = 0, 1, 2, 4, 100
CM_REQUEST, CM_ACCEPT = 0x10, 0x13
EXTENDED, JOIN = 0x02, 0x04
# Offsets in a packet of IPv4.
TRANSPORT, BTH = 34, 42

# The time of the packets made here, and a number such as our modules would have then.
NOW = 1_800_000_000
NUMBER = NOW * 10**9


@dataclass(frozen=True)
class Packet:
    data: bytes
    # On the wire; more than the data's if the capture has cut it short.
    size: int
    seconds: int = NOW

    def cut(self, size: int) -> "Packet":
        return Packet(self.data[:size], self.size, self.seconds)

    def patched(self, at: int, patch: bytes) -> "Packet":
        return Packet(self.data[:at] + patch + self.data[at + len(patch):], self.size, self.seconds)

    def reversed(self) -> "Packet":
        """Swaps its IPv4 addresses, and on TCP its ports."""
        packet = self.patched(26, self.data[30:34] + self.data[26:30])
        ports = self.data[TRANSPORT + 2:TRANSPORT + 4] + self.data[TRANSPORT:TRANSPORT + 2]
        return packet.patched(TRANSPORT, ports) if self.data[23] == TCP else packet

    def payload_offset(self) -> int | None:
        """If it is IPv4 to or from RDS's TCP port or RoCE's, where its payload starts."""
        ports = struct.unpack_from("!HH", self.data, TRANSPORT)
        if self.data[12:14] != b"\x08\x00":
            return None
        if self.data[23] == TCP and RDS_PORT in ports:
            return TRANSPORT + 4 * (self.data[TRANSPORT + 12] >> 4)
        return BTH + 12 if self.data[23] == UDP and ports[1] == ROCE_PORT else None


def load(path: Path) -> list[Packet]:
    data, at, packets = path.read_bytes(), len(FILE_HEADER), []
    while at < len(data):
        seconds, _, captured, size = PACKET_HEADER.unpack_from(data, at)
        at += PACKET_HEADER.size + captured
        packets.append(Packet(data[at - captured:at], size, seconds))
    return packets


def dump(packets: Iterable[Packet]) -> bytes:
    return FILE_HEADER + b"".join(
        PACKET_HEADER.pack(packet.seconds, number, len(packet.data), packet.size) + packet.data
        for number, packet in enumerate(packets))


def ipv4(protocol: int, body: bytes) -> Packet:
    data = bytes(12) + struct.pack("!HBBHIBBH8B", 0x0800, 0x45, 0, 20 + len(body), 0x4000, 64,
                                   protocol, 0, 192, 0, 2, 1, 192, 0, 2, 2) + body
    return Packet(data, len(data))


def stream(segments: Iterable[bytes], port: int = 40000) -> list[Packet]:
    packets, sequence = [], 1
    for segment in segments:
        packets.append(ipv4(TCP, struct.pack("!HHIIBBHI", port, RDS_PORT, sequence, 1, 0x50, 0x18,
                                             0xFFFF, 0) + segment))
        sequence += len(segment)
    return packets


def roce(payload: bytes, psn: int, opcode: int = SEND_ONLY, queue_pair: int = 17) -> Packet:
    padding = -len(payload) % 4
    body = struct.pack("!BBHII", opcode, padding << 4, 0xFFFF, queue_pair, psn % (1 << 24))
    body += payload + bytes(padding + 4)
    return ipv4(UDP, struct.pack("!4H", 50000, ROCE_PORT, 8 + len(body), 0) + body)


def management(attribute: int, body: bytes) -> Packet:
    datagram = struct.pack("!II4B12xH6x232s", 0x80010000, 1, 1, 7, 2, 3, attribute, body)
    return roce(datagram, 0, UD_SEND, 1)


def connect(request: bytes, accept: bytes, queue_pair: int = 17,
            ipv6: bool = False) -> list[Packet]:
    """Takes the private data of both ends, which give their queue pairs the same number."""
    service = 0x0106_0000 + (RDS_PORT if ipv6 else 18634)
    request = struct.pack("!I4xQ16xI104xxB34x", queue_pair, service, queue_pair << 8,
                          0x40) + request
    accept = struct.pack("!II4xI20x", 1, queue_pair, queue_pair << 8) + accept
    return [management(CM_REQUEST, request), management(CM_ACCEPT, accept).reversed()]


def handshake(source: str, destination: str, features: int, tos: int = 0, channel: int = 0,
              token: int = 0) -> bytes:
    version, minors = (0xFF00, 0) if features & JOIN else (0x0301, 3)
    return (ip_address(source).packed + ip_address(destination).packed +
            struct.pack("!HHBB2xQ4x3sB", version, minors, tos, channel, token, b"RDX", features))


def pieces(data: bytes, size: int) -> list[bytes]:
    return [data[at:at + size] for at in range(0, len(data), size)]


def header(length: int, ports: tuple[int, int] = (7, 8), flags: int = 0, number: int = 5,
           options: bytes = b"", checked: bool = False) -> bytes:
    plain = struct.pack("!QQIHHB7x16s", number, 0, length, *ports, flags, options)
    checksum: int = -sum(struct.unpack("!24H", plain)) % 0xFFFF if checked else 0
    return plain[:30] + checksum.to_bytes(2, "big") + plain[32:]


def record(kind: int, body: bytes, flags: int = 0) -> bytes:
    return struct.pack("!BBH", kind, flags, len(body)) + body


def message(data: bytes, flags: int = 0, ports: tuple[int, int] = (7, 8),
            length: int | None = None) -> bytes:
    length = len(data) if length is None else length
    return record(2, struct.pack("!QIHH", NUMBER, length, *ports) + data, flags)


def target(opcode: int, length: int = 8) -> bytes:
    return struct.pack("!BIQI", opcode, 0x1234, 0, length)


def ack(number: int = 0, last_reply: int = 0, window: int = 1 << 18) -> bytes:
    return struct.pack("!QQI", number, last_reply, window)


def option(kind: int, value: bytes = b"") -> bytes:
    return bytes([kind, len(value)]) + value


def greeting(options: bytes = b"", incarnation: int = 9) -> bytes:
    return record(1, struct.pack("!4QI", incarnation, 10, 11, 12, 13) + options)


def mapped(address: str) -> bytes:
    return IPv6Address(address if ":" in address else f"::ffff:{address}").packed


def opening(features: int = EXTENDED, rest: bytes = greeting()) -> bytes:
    body = b"RDX" + bytes([features]) + rest
    return header(len(body), (0, 0), 1, 0) + body


def join_opening(source: str, destination: str, tos: int = 0, transport: int = 0, channel: int = 0,
                 token: int = 0) -> bytes:
    return opening(EXTENDED | JOIN, mapped(source) + mapped(destination) +
                   struct.pack("!BBBxQ", tos, transport, channel, token) + greeting())
