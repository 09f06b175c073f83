# SPDX-License-Identifier: GPL-2.0
"""Speaks to the netlink family of RDS directly, for requests that rds-ctl would never make."""

import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from .cases import TIMEOUT, check, undo

NETLINK_GENERIC, SOL_NETLINK, CAP_ACK, EXT_ACK = 16, 270, 10, 11
REQUEST, ACK, DUMP = 0x1, 0x4, 0x300
ERROR, DONE, ERROR_TEXT = 2, 3, 1
NESTED = 0x8000
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 16, 3, 1, 2
HEADER = struct.Struct("=IHHII")
# The kernel makes each part of a dump as large as the reader's buffer.
PART_SIZE = 8192


class Answer(NamedTuple):
    error: int
    text: str
    # The attributes of each message, and the number of reads that returned those messages.
    records: list[bytes]
    parts: int


def attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("=HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def string(kind: int, value: str) -> bytes:
    return attribute(kind, value.encode() + b"\0")


def number(kind: int, size: str, value: int) -> bytes:
    return attribute(kind, struct.pack(f"={size}", value))


def attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind = struct.unpack_from("=HH", data)
        yield kind & ~NESTED, data[4:length]
        data = data[length + -length % 4:]


def messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind, *_ = HEADER.unpack_from(data)
        yield kind, data[HEADER.size:length]
        data = data[length + -length % 4:]


class Family:
    def __init__(self) -> None:
        self.sock = undo.enter_context(
            socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC))
        self.sock.settimeout(TIMEOUT)
        for option in (CAP_ACK, EXT_ACK):
            self.sock.setsockopt(SOL_NETLINK, option, 1)
        self.id = CONTROLLER
        found = self.ask(GET_FAMILY, string(FAMILY_NAME, "rds"))
        check("the family exists", found.records, found)
        self.id, = struct.unpack("=H", dict(attributes(found.records[0]))[FAMILY_ID])

    def ask(self, command: int, body: bytes = b"", flags: int = ACK) -> Answer:
        body = struct.pack("=BBH", command, 1, 0) + body
        self.sock.send(HEADER.pack(HEADER.size + len(body), self.id, REQUEST | flags, 0, 0) + body)
        records: list[bytes] = []
        parts = 0
        while True:
            before = len(records)
            for kind, payload in messages(self.sock.recv(PART_SIZE)):
                if kind in (ERROR, DONE):
                    more = dict(attributes(payload[4 + HEADER.size * (kind == ERROR):]))
                    return Answer(-struct.unpack_from("=i", payload)[0],
                                  more.get(ERROR_TEXT, b"").rstrip(b"\0").decode(), records, parts)
                parts += len(records) == before
                records.append(payload[4:])

    def dump(self, command: int) -> Answer:
        answer = self.ask(command, flags=DUMP)
        check("the dump succeeds", not answer.error, answer)
        return answer
