# SPDX-License-Identifier: GPL-2.0
"""Checks the table in docs/differences.md against what local/ does on the stock modules.

The cases assert our behaviour, so one that fails on stock shows a difference.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .stage import TOP
from .tap import Case, Verdict

TABLE = "docs/differences.md"
CITATION = re.compile(r"`([\w-]+):(\w+)`")
UNLISTED = "differs, but is not listed"
AGREES = "is listed, but agrees"
UNTRIED = "is listed, but was skipped"
UNKNOWN = "is listed, but does not exist"


def listed_cases() -> dict[str, set[str]]:
    """The names that the table's last column cites, by program."""
    listed = defaultdict(set)
    path = TOP / TABLE
    for line in path.read_text().splitlines() if path.exists() else []:
        if line.startswith("|"):
            for program, name in CITATION.findall(line.rstrip("| ").rpartition("|")[2]):
                listed[f"local/{program}"].add(name)
    return listed


def judge_variants(name: str, variants: Sequence[Case], listed: bool) -> Case:
    failed = [case for case in variants if case.verdict is Verdict.FAILED]
    if failed:
        where = ", ".join(case.name.rpartition(".")[0] for case in failed)
        if listed:
            return Case(name, Verdict.PASSED, f"differs as listed, in {where}")
        return Case(name, Verdict.FAILED, f"{UNLISTED}; in {where}", failed[0].log)
    if all(case.verdict is Verdict.SKIPPED for case in variants):
        if listed:
            return Case(name, Verdict.FAILED, UNTRIED)
        return Case(name, Verdict.SKIPPED, variants[0].reason)
    return Case(name, Verdict.FAILED, AGREES) if listed else Case(name, Verdict.PASSED)


def judge(cases: Sequence[Case], listed: set[str]) -> Iterator[Case]:
    """One verdict for each name that a program has reported, or that is listed for it."""
    variants = defaultdict(list)
    for case in cases:
        variants[case.name.rpartition(".")[2]].append(case)
    # A verdict on the whole program has no name, and no row excuses it.
    yield from variants.pop("", [])
    for name in variants:
        yield judge_variants(name, variants[name], name in listed)
    for name in sorted(listed - variants.keys()):
        yield Case(name, Verdict.FAILED, UNKNOWN)
