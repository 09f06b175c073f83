# SPDX-License-Identifier: GPL-2.0
"""Runs rds-ping and rds-stress from guest a to guest b, and reads their JSON."""

import json
from typing import Any

from . import Failure
from .pair import Pair, quoted

# Guest b's address for each transport, as a variable in a job's environment.
SERVER = {"RDMA": "$RDS_B4", "TCP": "$RDS_B_TCP"}
STRESS_PORT = 4000
TOOL_SECONDS = 120

Report = dict[str, Any]


class CommandFailed(Failure):
    """A program failed, but the guests can still run others."""


def client_output(pair: Pair, command: str) -> list[str]:
    """Runs a command in guest a and returns its output. Raises CommandFailed if it fails."""
    pair.run(command, [pair.a], TOOL_SECONDS * pair.slow)
    if pair.a.status:
        raise CommandFailed(f"{command} failed{quoted(pair.a, pair.a.output)}")
    return pair.a.output


def parse_report(lines: list[str]) -> Report:
    for line in lines:
        if line.startswith("{"):
            return dict(json.loads(line))
    raise CommandFailed(f"expected JSON, and got: {lines}")


def ping(pair: Pair, count: int, address: str = SERVER["RDMA"]) -> Report:
    # The time-out is long because the first probe has to wait for the connection.
    return parse_report(client_output(
        pair, f"rds-ping --json --strict -c {count} -i 100ms -W {10 * pair.slow} {address}"))


def start_passive_stress(pair: Pair, prefix: str = "") -> None:
    pair.serve(f"{prefix} rds-stress --json", STRESS_PORT)


def active_stress(pair: Pair, arguments: str, prefix: str = "") -> Report:
    """Runs the active side of rds-stress in guest a. It also fails if the passive side fails."""
    return parse_report(client_output(
        pair, f"{prefix} rds-stress --json --quick -s {SERVER['RDMA']} {arguments}"))
