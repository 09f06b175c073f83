# SPDX-License-Identifier: GPL-2.0
"""Runs tshark with the dissector, and returns what that has put in the trees."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from . import pcap

JOIN = Path(__file__).resolve().parents[2] / "tools/wireshark/join.sh"
PROBLEMS = ("malformed", "bad_checksum", "truncated", "gap", "repeated")


class Mismatch(Exception):
    """Why a case failed."""


def same(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Mismatch(f"{what}: found {found!r:.300}, expected {expected!r:.300}")


def holds(what: str, condition: object) -> None:
    if not condition:
        raise Mismatch(f"not so: {what}")


@dataclass
class Unit:
    """A frame or a record. Its fields are named without "rds.", and bytes are in hex."""

    packet: int
    source: str
    protocol: str
    # Of its link, if that is a join.
    channel: str = ""
    fields: dict[str, list[str]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return ",".join(self.fields.get(name, []))

    def numbers(self, name: str) -> list[int]:
        return [int(text, 0) for text in self.fields.get(name, [])]

    def flags(self, name: str) -> list[bool]:
        return [text in ("1", "True") for text in self.fields.get(name, [])]

    def flag(self, name: str) -> bool:
        return self.flags(name) == [True]

    def payload(self) -> bytes:
        return bytes.fromhex(self["payload"])


@cache
def dissector() -> bytes:
    """The rds.lua that the build makes, from the parts as they are now."""
    return subprocess.check_output([JOIN])


def run(packets: Iterable[pcap.Packet], *options: str) -> str:
    """The dissector is installed as the manual says, in an otherwise empty home directory."""
    with tempfile.TemporaryDirectory() as home:
        plugins = Path(home, ".local/lib/wireshark/plugins")
        plugins.mkdir(parents=True)
        (plugins / "rds.lua").write_bytes(dissector())
        Path(home, "in.pcap").write_bytes(pcap.dump(packets))
        done = subprocess.run(["tshark", "-n", "-r", f"{home}/in.pcap", *options], text=True,
                              env={"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
                              capture_output=True, timeout=120)
    complaints = [line for line in done.stderr.splitlines() if "Running as user" not in line]
    same("tshark's status and complaints", (done.returncode, complaints), (0, []))
    same("Lua errors", re.findall("Lua Error[^\n]*", done.stdout)[:1], [])
    return done.stdout


def gather(element: ElementTree.Element, unit: Unit) -> Iterator[Unit]:
    """Adds the fields below `element` to `unit`, but yields each record as a unit of its own."""
    for child in element:
        name = child.get("name", "")
        if name == "rds.record":
            inner = Unit(unit.packet, unit.source, unit["protocol"])
            yield inner
            yield from gather(child, inner)
            continue
        if name.startswith("rds."):
            text = child.get("value" if name in ("rds.payload", "rds.data") else "show", "")
            unit.fields.setdefault(name.removeprefix("rds."), []).append(text)
        yield from gather(child, unit)


def units_of(number: int, packet: ElementTree.Element) -> Iterator[Unit]:
    shown = {item.get("name"): item.get("show", "") for item in packet.iter("field")}
    for tree in packet.iterfind(".//proto[@name='rds']"):
        unit = Unit(number, shown.get("ip.src") or shown["ipv6.src"], "")
        records = list(gather(tree, unit))
        unit.protocol = unit["protocol"]
        for part in (unit, *records):
            part.channel = unit["join.channel"]
            yield part


def dissect(packets: Iterable[pcap.Packet], *options: str) -> list[Unit]:
    root = ElementTree.fromstring(run(packets, "-Tpdml", "-J", "ip ipv6 rds _ws.lua", *options))
    return [unit for number, packet in enumerate(root.iter("packet"))
            for unit in units_of(number, packet)]


def kinds(units: Iterable[Unit]) -> list[str]:
    return [unit["kind"] for unit in units if unit["kind"]]


def problems(units: Iterable[Unit]) -> list[str]:
    return [name for unit in units for name in PROBLEMS if name in unit.fields]
