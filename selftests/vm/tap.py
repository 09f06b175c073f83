# SPDX-License-Identifier: GPL-2.0
"""Reads TAP, and merges the results of a program's copies on several guests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

PLAN = re.compile(r"1\.\.(\d+)\s*(?:#\s*SKIP\S*\s*(.*))?", re.IGNORECASE)
RESULT = re.compile(r"(not )?ok \d+\s*(?:- )?([^#]*?)\s*(?:#\s*(\S*)\s*(.*))?")
KSFT_SKIP = 4


class Verdict(IntEnum):
    """A case's result. The values are ordered so that max() combines those of two guests."""

    PASSED = 0
    SKIPPED = 1
    FAILED = 2


@dataclass(frozen=True)
class Case:
    name: str
    verdict: Verdict
    reason: str = ""
    log: Sequence[str] = ()


@dataclass
class Stream:
    """The output of one program on one guest."""

    side: str
    plan: int | None = None
    skip_reason: str | None = None
    cases: list[Case] = field(default_factory=list)
    # The lines that the program has printed since its last result.
    log: list[str] = field(default_factory=list)

    def feed(self, line: str) -> None:
        if plan := PLAN.fullmatch(line):
            self.plan, self.skip_reason = int(plan[1]), plan[2]
        elif result := RESULT.fullmatch(line):
            self.add(result)
        else:
            self.log.append(f"{self.side}| {line}")

    def add(self, result: re.Match[str]) -> None:
        negative, name, directive, rest = result.groups("")
        if negative:
            case = Case(name, Verdict.FAILED, f"{directive} {rest}".strip(), self.log)
        elif directive.upper() in ("SKIP", "XFAIL"):
            case = Case(name, Verdict.SKIPPED, rest, self.log)
        else:
            case = Case(name, Verdict.PASSED, "", self.log)
        self.cases.append(case)
        self.log = []

    def close(self, status: int) -> Case | None:
        """Returns a verdict on the whole program, or None if its cases' results say everything."""
        verdicts = {case.verdict for case in self.cases}
        if self.skip_reason is not None and not self.cases and status in (0, KSFT_SKIP):
            return Case("", Verdict.SKIPPED, self.skip_reason)
        if self.plan is None:
            problem = f"printed no plan, and ended with status {status}"
        elif self.plan != len(self.cases):
            problem = f"ended with status {status} after {len(self.cases)} of {self.plan} cases"
        elif not self.cases:
            problem = "ran no case"
        elif status and Verdict.FAILED not in verdicts:
            problem = f"ended with status {status}"
        else:
            return None
        return Case("", Verdict.FAILED, f"{problem} on {self.side}", self.log)


def merge(copies: Sequence[Case]) -> Case:
    worst = max(copies, key=lambda case: case.verdict)
    log = [line for case in copies for line in case.log]
    if len(names := {case.name for case in copies} - {""}) > 1:
        return Case(worst.name, Verdict.FAILED, f"the guests are out of step: {names}", log)
    return Case(worst.name, worst.verdict, worst.reason, log)


class Merger:
    """Merges the guests' output. feed() returns a case once every guest has reported it."""

    def __init__(self, sides: Sequence[str]):
        self.streams = {side: Stream(side) for side in sides}
        self.given = 0

    def feed(self, side: str, line: str) -> Case | None:
        streams = self.streams.values()
        self.streams[side].feed(line)
        if any(len(stream.cases) <= self.given for stream in streams):
            return None
        self.given += 1
        return merge([stream.cases[self.given - 1] for stream in streams])

    def close(self, statuses: Sequence[int]) -> list[Case]:
        """Returns the cases that only one guest reported, and any verdict on the whole program."""
        streams = self.streams.values()
        cases = [Case(case.name, Verdict.FAILED, f"only {stream.side} reported it", case.log)
                 for stream in streams for case in stream.cases[self.given:]]
        ends = [end for end in map(Stream.close, streams, statuses) if end]
        return cases + ([merge(ends)] if ends else [])
