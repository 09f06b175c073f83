# SPDX-License-Identifier: GPL-2.0
"""Checks the lists in docs/differences.md by running selftests/local/ on the stock modules.

The cases assert our behaviour, so one that fails on stock shows a difference. The file CASES says
which cases show each item of the lists, and gives a pattern that a case's first error message must
match. A case fails this check with one of these verdicts:

    UNLISTED   It failed on stock, but CASES does not list it.
    AGREES     It is listed, but none of its variants failed in the listed way.
    OTHERWISE  It failed, but its first error message does not match.
    TIMED_OUT  It timed out, which does not show what stock does.
    UNTRIED    It is listed, but was skipped on stock.
    UNKNOWN    It is listed, but no program reported it.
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
# Matches the lines that kselftest prints around a case, which are not error messages.
FRAMING = re.compile(r"\w\| (TAP version|# +(Starting \d|RUN |FAIL |"
                     r"\w+: Test (failed|terminated by assertion)))")
# Matches the time-out messages of kselftest, lib/stock.c and lib/case.c.
TIME_OUT = re.compile("terminated by timeout|stock is still waiting|waited in vain")
UNLISTED = "differs, but is not listed"
OTHERWISE = "is listed, but fails for another reason"
TIMED_OUT = "is listed, but timed out"
AGREES = "is listed, but agrees"
UNTRIED = "is listed, but was skipped"
UNKNOWN = "is listed, but does not exist"

# The patterns for one case's first error message. At least one variant of the case must match the
# first pattern. Other variants that fail may match any of the patterns.
Reason = Sequence[re.Pattern[str]]
# Maps the name of a case to its patterns.
Reasons = Mapping[str, Reason]


def check_items(listed: Mapping[str, Mapping[str, object]]) -> None:
    """Checks that each key of CASES starts exactly one item of PAGE, and each item has a case."""
    items = ITEM.findall((TOP / PAGE).read_text().partition(UNCHECKED)[0])
    for start in listed:
        if (count := sum(item.startswith(start) for item in items)) != 1:
            raise Failure(f"{CASES}: {count} items of {PAGE} start with '{start}'")
    for item in items:
        if not any(cases and item.startswith(start) for start, cases in listed.items()):
            raise Failure(f"{CASES} has no case for the item '{item}'")


def listed_cases() -> dict[str, Reasons]:
    """Returns the cases that must fail on stock, by program."""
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
    """Returns why a failure is not the listed one, or "" if it is.

    Only the first error message counts, because later ones may be its consequences.
    """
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
    """Yields one verdict for each case that a program has reported, or that is listed for it."""
    variants = defaultdict(list)
    for case in cases:
        variants[case.name.rpartition(".")[2]].append(case)
    # A verdict on the whole program has no case name. It cannot be listed, so it stands as it is.
    yield from variants.pop("", [])
    for name in variants:
        yield judge_variants(name, variants[name], listed.get(name, ()))
    for name in sorted(listed.keys() - variants.keys()):
        yield Case(name, Verdict.FAILED, UNKNOWN)
