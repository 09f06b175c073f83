# SPDX-License-Identifier: GPL-2.0
"""Runs test programs on a pair of guests, and keeps the score."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from . import Failure, differences, skips
from .guest import Guest
from .pair import SETUP_SECONDS, Pair, Setup, booted
from .stage import TOP, Stage
from .tap import Case, Merger, Verdict

KUNIT = "kunit"
KUNIT_FOLDER = "/sys/kernel/debug/kunit"
# Maps each folder of programs in a guest to the folder of their sources.
GROUPS = {"local": "local", "local32": "local", "pair": "pair", "outside": "outside"}
ONE_HOST = ("local", "local32")
# A program with this suffix opens a link to the other guest. That would disturb the counts of a
# program running there, so it gets both guests to itself.
NEEDS_THE_OTHER = "/info"
LABELS = {Verdict.PASSED: "ok  ", Verdict.SKIPPED: "skip", Verdict.FAILED: "FAIL"}


@dataclass(frozen=True)
class Test:
    program: str
    case: str = ""
    # The cases that must fail on stock, and how. Only check_differences() sets this.
    listed: differences.Reasons | None = None
    # The guests that the test has to itself. A program for one host runs in the first of them.
    sides: str = "ab"

    @property
    def group(self) -> str:
        return self.program.partition("/")[0]

    def command(self) -> str:
        if self.group == KUNIT:
            # The suite ran when its module was loaded. Its results are TAP, indented by one level.
            results = f"{KUNIT_FOLDER}/{self.program.partition('/')[2]}/results"
            return shlex.join(["sed", "-n", "s/^    //p", results])
        selection = ["-t", self.case] if self.case else []
        return shlex.join([f"/stage/selftests/{self.program}", *selection])


class Score:
    def __init__(self) -> None:
        self.counts: Counter[Verdict] = Counter()
        self.failures: list[str] = []
        self.context = ""
        # Tells whether the current boot expects a skip with the given reason.
        self.expects: Callable[[str], bool] = lambda reason: False

    def add(self, program: str, case: Case) -> None:
        name = ":".join(filter(None, (program, case.name)))
        if case.verdict is Verdict.SKIPPED and not self.expects(case.reason):
            case = replace(case, verdict=Verdict.FAILED, reason=f"unexpected skip: {case.reason}")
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
    """Returns whether `name` selects `program`.

    A program is selected by its group, by group/name, or by its bare name. The bare name does not
    select the 32-bit copy.
    """
    group, _, own = program.partition("/")
    return name in (program, group) or (name == own and group != "local32")


def select(stage: Stage, names: Sequence[str]) -> list[Test]:
    """Returns the tests for `names`, each of which is PROGRAM[:CASE], or all if there are none."""
    folder = stage.folder / "selftests"
    programs = [KUNIT] if stage.checking else []
    # Ignore a program that has no source, which is left over from an earlier build.
    programs += [f"{group}/{path.name}" for group, sources in GROUPS.items()
                 for path in sorted(folder.glob(f"{group}/*"))
                 if any(TOP.glob(f"selftests/{sources}/{path.name}.*"))]
    tests = [] if names else [Test(name) for name in programs]
    for wanted, _, case in (name.partition(":") for name in names):
        # A case is shown as fixture.variant.name, and selected by its name.
        found = [Test(program, case.rpartition(".")[2]) for program in programs
                 if is_called(program, wanted)]
        if not found:
            raise Failure(f"no test program is called {wanted}; there are: {' '.join(programs)}")
        tests += found
    return tests


def share_out(tests: Sequence[Test]) -> list[Test]:
    """Divides the single-host programs between the two guests, so that two run at a time."""
    apart = [test for test in tests
             if test.group in ONE_HOST and not test.program.endswith(NEEDS_THE_OTHER)]
    half = (len(apart) + 1) // 2
    return ([replace(test, sides="a" if index < half else "b") for index, test in enumerate(apart)]
            + [test for test in tests if test not in apart])


class Job:
    """A test that has been started."""

    def __init__(self, pair: Pair, test: Test):
        self.test = test
        self.started = self.last_result = time.monotonic()
        sides = test.sides[0] if test.group in ONE_HOST else test.sides
        self.guests = [guest for guest in pair.guests if guest.side in sides]
        self.merger = Merger(sides)
        # In a check of the differences, results are held here and judged together at the end.
        self.held: list[Case] = []
        for guest in self.guests:
            guest.start(test.command())

    def has_ended(self) -> bool:
        return all(guest.status is not None for guest in self.guests)

    def report(self, case: Case, score: Score) -> None:
        if self.test.listed is None:
            score.add(self.test.program, case)
        else:
            self.held.append(case)

    def close(self, score: Score) -> None:
        for case in self.merger.close([guest.status or 0 for guest in self.guests]):
            self.report(case, score)
        if self.test.listed is not None:
            for case in differences.judge(self.held, self.test.listed):
                score.add(self.test.program, case)
        for guest in self.guests:
            guest.request("sweep")
        print(f"       {self.test.program} took {time.monotonic() - self.started:.0f} s")


class Run:
    """The tests of one boot. Each waits for the earlier tests that need one of its guests.

    No test starts after a failure, which may have left the guests in a state where every case would
    time out. The remaining tests get a new boot.
    """

    def __init__(self, tests: Sequence[Test], seconds: float, score: Score):
        self.left = list(tests)
        self.total = len(tests)
        self.running: list[Job] = []
        self.seconds = seconds
        self.score = score
        self.earlier_failures = len(score.failures)

    def may_go_on(self) -> bool:
        return bool(self.left) and len(self.score.failures) == self.earlier_failures

    def start_all_that_can(self, pair: Pair) -> None:
        taken = {side for job in self.running for side in job.test.sides}
        for test in tuple(self.left):
            if taken.isdisjoint(test.sides):
                self.left.remove(test)
                print(f"[{self.total - len(self.left)}/{self.total}] {test.program} "
                      f"({self.score.context})")
                self.running.append(Job(pair, test))
            taken.update(test.sides)

    def take(self, guest: Guest, line: str) -> None:
        with (guest.results / f"output-{guest.side}.log").open("a") as log:
            print(line, file=log)
        for job in self.running:
            if guest in job.guests and (case := job.merger.feed(guest.side, line)):
                job.report(case, self.score)
                job.last_result = time.monotonic()

    def await_one(self, pair: Pair) -> None:
        """Waits until a job ends. Each job has its own deadline, renewed by each result."""
        while not any(map(Job.has_ended, self.running)):
            deadline = min(job.last_result for job in self.running) + self.seconds
            for guest, line in pair.listen(deadline, self.seconds):
                self.take(guest, line)

    def complete(self, pair: Pair) -> None:
        while self.may_go_on() or self.running:
            if self.may_go_on():
                self.start_all_that_can(pair)
            self.await_one(pair)
            if complaints := pair.complaints():
                self.score.fail(self.programs(), f"the kernel complained{complaints}")
            for job in filter(Job.has_ended, tuple(self.running)):
                job.close(self.score)
                self.running.remove(job)

    def programs(self) -> str:
        return " or ".join(job.test.program for job in self.running)


def with_kunit_suites(pair: Pair, tests: Sequence[Test], score: Score) -> list[Test]:
    """Replaces the test called "kunit" with a test for each KUnit suite in the modules."""
    others = [test for test in tests if test.program != KUNIT]
    if len(others) == len(tests):
        return others
    pair.run(f"ls -1 {KUNIT_FOLDER}", [pair.a], SETUP_SECONDS)
    suites = [] if pair.a.status else pair.a.output
    if not suites:
        score.fail(KUNIT, "the modules hold no KUnit suite")
    return [Test(f"{KUNIT}/{suite}", sides="a") for suite in suites] + others


def run_in_one_boot(stage: Stage, setup: Setup, tests: Sequence[Test], seconds: float,
                    score: Score) -> list[Test]:
    """Runs `tests` until one fails, and returns those that are left for another boot."""
    run = Run(tests, seconds, score)
    try:
        with booted(stage, setup) as pair:
            run = Run(with_kunit_suites(pair, tests, score), seconds, score)
            run.complete(pair)
    except Failure as failure:
        has_begun = len(run.left) < run.total
        score.fail(run.programs() or ("unload" if has_begun else "boot"), str(failure))
        if not has_begun:
            for test in run.left:
                score.fail(test.program, "not run, since the guests were lost")
            return []
    return run.left


def run_tests(stage: Stage, setup: Setup, tests: Sequence[Test], seconds: float,
              score: Score) -> None:
    """Runs `tests`, and boots again after each failure.

    If the guests have different modules, only the programs of pair/ run.
    """
    mixed = len(set(setup.modules)) > 1
    tests = [test for test in tests if test.group == "pair" or not mixed]
    if not tests:
        return
    if "stock" not in setup.modules:
        tests = share_out(tests)
    score.context = f"{stage.kernel}, {' + '.join(setup.modules)}{setup.device}"
    score.expects = lambda reason: skips.is_expected(reason, stage, setup)
    if not setup.ipv6_in_a:
        score.context += ", no IPv6 in a"
    while tests:
        tests = run_in_one_boot(stage, setup, tests, seconds, score)
        setup = replace(setup, kunit=any(test.group == KUNIT for test in tests))


def check_differences(stage: Stage, names: Sequence[str], seconds: float, score: Score) -> None:
    """Runs the local/ programs among `names` on stock, where exactly the listed cases must fail."""
    table = differences.listed_cases()
    tests = []
    for test in select(stage, names):
        if test.group == "local":
            listed = {name: reason for name, reason in table.get(test.program, {}).items()
                      if test.case in ("", name)}
            tests.append(replace(test, listed=listed))
    if not tests:
        return
    run_tests(stage, Setup(("stock", "stock")), tests, seconds, score)
    for program in table.keys() - {test.program for test in select(stage, [])}:
        for case in differences.judge([], table[program]):
            score.add(program, case)
