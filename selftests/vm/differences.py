# SPDX-License-Identifier: GPL-2.0
"""Checks the lists in docs/differences.md against what local/ does on the stock modules.

The cases assert our behaviour, so one that fails on stock shows a difference. The file CASES says
which cases show each item, and gives a pattern that a case's first complaint must match. A case
fails this check with one of these verdicts:

    UNLISTED   it failed on stock, but CASES does not list it
    AGREES     it is listed, but failed as listed in none of its variants
    OTHERWISE  it failed, but its first complaint does not match
    TIMED_OUT  it failed by a time-out, which does not show what stock does
    UNTRIED    stock skipped it, so it shows nothing
    UNKNOWN    no program reported it
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from . import Failure
from .stage import TOP
from .tap import Case, Verdict

PAGE = "docs/differences.md"
CASES = "selftests/local/differences.toml"
# Every list item above this heading needs a case.
UNCHECKED = "\n## Not compared by a test\n"
ITEM = re.compile(r"^- (.+)", re.MULTILINE)
# The harness's lines around a case, which are no complaints.
FRAMING = re.compile(r"\w\| (TAP version|# +(Starting \d|RUN |FAIL |"
                     r"\w+: Test (failed|terminated by assertion)))")
# The harness's time-out, and those of lib/stock.c and lib/case.c.
TIME_OUT = re.compile("terminated by timeout|stock is still waiting|waited in vain")
UNLISTED = "differs, but is not listed"
OTHERWISE = "is listed, but fails for another reason"
TIMED_OUT = "is listed, but timed out"
AGREES = "is listed, but agrees"
UNTRIED = "is listed, but was skipped"
UNKNOWN = "is listed, but does not exist"

# One variant of a case must fail as the first pattern says. The others may fail by any of them.
Reason = Sequence[re.Pattern[str]]
# By the name of a case.
Reasons = Mapping[str, Reason]


def check_items(listed: Mapping[str, Mapping[str, object]]) -> None:
    """Each key must be the start of one item, and each item must have a case."""
    items = ITEM.findall((TOP / PAGE).read_text().partition(UNCHECKED)[0])
    for start in listed:
        if (count := sum(item.startswith(start) for item in items)) != 1:
            raise Failure(f"{CASES}: {count} items of {PAGE} start with '{start}'")
    for item in items:
        if not any(cases and item.startswith(start) for start, cases in listed.items()):
            raise Failure(f"{CASES} has no case for the item '{item}'")


def listed_cases() -> dict[str, Reasons]:
    """The cases that must fail on stock, by program."""
    programs: dict[str, dict[str, Reason]] = defaultdict(dict)
    try:
        listed = tomllib.loads((TOP / CASES).read_text())
        for cases in listed.values():
            for case, value in cases.items():
                patterns = [value] if isinstance(value, str) else value
                program, _, name = case.partition(":")
                programs[f"local/{program}"][name] = [re.compile(text) for text in patterns]
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"{CASES}: {error}") from error
    except re.error as error:
        raise Failure(f"{CASES}: {error} in {error.pattern!r}") from error
    check_items(listed)
    return dict(programs)


def objection(failed: Case, reason: Reason) -> str:
    """What is wrong with this failure, if anything. Later complaints may follow from the first."""
    complaints = [line for line in failed.log if not FRAMING.match(line)]
    if not reason:
        return UNLISTED
    if any(map(TIME_OUT.search, complaints)):
        return TIMED_OUT
    if not complaints or not any(pattern.search(complaints[0]) for pattern in reason):
        return f"{OTHERWISE} than '{reason[0].pattern}'"
    return ""


def variant_of(case: Case) -> str:
    return case.name.rpartition(".")[0]


def judge_variants(name: str, variants: Sequence[Case], reason: Reason) -> Case:
    failed = [case for case in variants if case.verdict is Verdict.FAILED]
    for case in failed:
        if wrong := objection(case, reason):
            return Case(name, Verdict.FAILED, f"{wrong}; in {variant_of(case)}", case.log)
    if showing := [case for case in failed if not objection(case, reason[:1])]:
        where = ", ".join(map(variant_of, showing))
        return Case(name, Verdict.PASSED, f"differs as listed, in {where}")
    if all(case.verdict is Verdict.SKIPPED for case in variants):
        if reason:
            return Case(name, Verdict.FAILED, UNTRIED)
        return Case(name, Verdict.SKIPPED, variants[0].reason)
    return Case(name, Verdict.FAILED, AGREES) if reason else Case(name, Verdict.PASSED)


def judge(cases: Sequence[Case], listed: Reasons) -> Iterator[Case]:
    """One verdict for each name that a program has reported, or that is listed for it."""
    variants = defaultdict(list)
    for case in cases:
        variants[case.name.rpartition(".")[2]].append(case)
    # A verdict on the whole program has no name, and no item excuses it.
    yield from variants.pop("", [])
    for name in variants:
        yield judge_variants(name, variants[name], listed.get(name, ()))
    for name in sorted(listed.keys() - variants.keys()):
        yield Case(name, Verdict.FAILED, UNKNOWN)
