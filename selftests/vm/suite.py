# SPDX-License-Identifier: GPL-2.0
"""Runs test programs on a pair of guests, and keeps the score."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from . import Failure, differences
from .guest import Guest
from .pair import Pair, Setup, booted
from .stage import TOP, Stage
from .tap import Case, Merger, Verdict

KUNIT = "kunit"
KUNIT_FOLDER = "/sys/kernel/debug/kunit"
# The folders of the programs in a guest, and those of their sources.
GROUPS = {"local": "local", "local32": "local", "pair": "pair", "outside": "outside"}
# What a run of everything leaves out, for its time.
NOT_WHEN_LIGHT = ("outside/kernel",)
NOT_WHEN_CHECKING = ("outside/kernel", "local32/")
LABELS = {Verdict.PASSED: "ok  ", Verdict.SKIPPED: "skip", Verdict.FAILED: "FAIL"}


@dataclass(frozen=True)
class Test:
    program: str
    case: str = ""
    # In a check of the table of differences: the cases that it lists.
    listed: set[str] | None = None

    @property
    def group(self) -> str:
        return self.program.partition("/")[0]

    def command(self) -> str:
        selection = ["-t", self.case] if self.case else []
        return shlex.join([f"/stage/selftests/{self.program}", *selection])


class Score:
    def __init__(self) -> None:
        self.counts: Counter[Verdict] = Counter()
        self.failures: list[str] = []
        self.context = ""

    def add(self, program: str, case: Case) -> None:
        name = ":".join(filter(None, (program, case.name)))
        self.counts[case.verdict] += 1
        print(f"  {LABELS[case.verdict]} {name}{' - ' if case.reason else ''}{case.reason}")
        if case.verdict is Verdict.FAILED:
            why = case.reason.partition("\n")[0]
            self.failures.append(f"{name} ({self.context}){': ' if why else ''}{why}")
            print("".join(f"    {line}\n" for line in case.log), end="")

    def fail(self, program: str, reason: str) -> None:
        self.add(program, Case("", Verdict.FAILED, reason))

    def summary(self) -> str:
        order = (Verdict.PASSED, Verdict.FAILED, Verdict.SKIPPED)
        total = ", ".join(f"{self.counts[verdict]} {verdict.name.lower()}" for verdict in order)
        return "".join(f"failed: {name}\n" for name in self.failures) + total


def is_called(program: str, name: str) -> bool:
    """A program answers to its group, and to its own name unless it is the 32-bit copy."""
    group, _, own = program.partition("/")
    return name in (program, group) or (name == own and group != "local32")


def select(stage: Stage, names: Sequence[str], light: bool = False) -> list[Test]:
    """The tests for `names`, each PROGRAM[:CASE]; for no names, all."""
    folder = stage.folder / "selftests"
    programs = [KUNIT] if stage.checking else []
    # A program whose source has gone is a leftover of an earlier build.
    programs += [f"{group}/{path.name}" for group, sources in GROUPS.items()
                 for path in sorted(folder.glob(f"{group}/*"))
                 if any(TOP.glob(f"selftests/{sources}/{path.name}.*"))]
    slow = NOT_WHEN_CHECKING if stage.checking else NOT_WHEN_LIGHT if light else ()
    tests = [] if names else [Test(name) for name in programs if not name.startswith(slow)]
    for wanted, _, case in (name.partition(":") for name in names):
        # A case is shown as fixture.variant.name, and selected by its name.
        found = [Test(program, case.rpartition(".")[2]) for program in programs
                 if is_called(program, wanted)]
        if not found:
            raise Failure(f"no test program is called {wanted}; there are: {' '.join(programs)}")
        tests += found
    return tests


def run_tap(pair: Pair, guests: Sequence[Guest], command: str, seconds: float,
            report: Callable[[Case], None]) -> None:
    """Runs a command that prints TAP, and allows each of its cases `seconds`."""
    merger = Merger([guest.side for guest in guests])

    def watch(guest: Guest, line: str) -> bool:
        with (pair.results / f"output-{guest.side}.log").open("a") as log:
            print(line, file=log)
        case = merger.feed(guest.side, line) if guest in guests else None
        if case:
            report(case)
        return case is not None

    pair.run(command, guests, seconds, watch)
    for case in merger.close([guest.status or 0 for guest in guests]):
        report(case)


def run_kunit(pair: Pair, seconds: float, score: Score) -> None:
    """The suites ran when the modules were loaded. Their cases are TAP, indented once."""
    pair.run(f"ls -1 {KUNIT_FOLDER}", [pair.a], seconds)
    suites = [] if pair.a.status else pair.a.output
    if not suites:
        score.fail(KUNIT, "the modules hold no KUnit suite")
    for suite in suites:
        run_tap(pair, [pair.a], f"sed -n 's/^    //p' {KUNIT_FOLDER}/{shlex.quote(suite)}/results",
                seconds, partial(score.add, f"{KUNIT}/{suite}"))


def run_test(pair: Pair, test: Test, seconds: float, score: Score) -> None:
    if test.program == KUNIT:
        run_kunit(pair, seconds, score)
    elif test.listed is not None:
        cases: list[Case] = []
        run_tap(pair, [pair.a], test.command(), seconds, cases.append)
        for case in differences.judge(cases, test.listed):
            score.add(test.program, case)
    else:
        guests = pair.guests if test.group in ("pair", "outside") else [pair.a]
        run_tap(pair, guests, test.command(), seconds, partial(score.add, test.program))
    pair.sweep()
    if complaints := pair.complaints():
        score.fail(test.program, f"the kernel complained{complaints}")


def run_tests(stage: Stage, setup: Setup, tests: Sequence[Test], seconds: float,
              score: Score) -> None:
    """Boots a pair for `tests`. Guests of two kinds run only the tests that need both."""
    mixed = len(set(setup.modules)) > 1
    left = [test for test in tests if test.group == "pair" or not mixed]
    if not left:
        return
    score.context = f"{stage.kernel}, {' + '.join(setup.modules)}"
    step = "boot"
    try:
        with booted(stage, setup) as pair:
            for number, test in enumerate(tuple(left), 1):
                step, started = left.pop(0).program, time.monotonic()
                print(f"[{number}/{number + len(left)}] {step} ({score.context})")
                run_test(pair, test, seconds, score)
                print(f"       {time.monotonic() - started:.0f} s")
            step = "unload"
    except Failure as failure:
        score.fail(step, str(failure))
        for test in left:
            score.fail(test.program, "not run, since the guests were lost")


def check_differences(stage: Stage, names: Sequence[str], seconds: float, score: Score) -> None:
    """Runs those of `names` that are in local/ on stock, where just the listed cases must fail."""
    table = differences.listed_cases()
    tests = []
    for test in select(stage, names):
        if test.group == "local":
            listed = table[test.program]
            tests.append(replace(test, listed=listed & {test.case} if test.case else listed))
    if not tests:
        return
    run_tests(stage, Setup(("stock", "stock")), tests, seconds, score)
    for program in table.keys() - {test.program for test in select(stage, [])}:
        for case in differences.judge([], table[program]):
            score.add(program, case)
