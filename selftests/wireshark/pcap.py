# SPDX-License-Identifier: GPL-2.0
"""Reads and writes captures, and makes the packets and frames that the guests do not."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1)
PACKET_HEADER = struct.Struct("<4I")
TCP, UDP = 6, 17
RDS_PORT, ROCE_PORT = 16385, 4791
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 0, 1, 2, 4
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


def opening() -> bytes:
    body = b"RDX\1" + record(1, struct.pack("!QQQI", 9, 0, 0, 16384))
    return header(len(body), (0, 0), 1, 0) + body
