# SPDX-License-Identifier: GPL-2.0
"""Runs commands and cases, and keeps the score."""

import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from vm import Failure

COMMAND_SECONDS = 3600
LINES_SHOWN = 40
# Long builds run at a lower priority, because guests that run meanwhile have deadlines.
NICE = ("nice", "-n", "5")


def output_of(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Runs a command, which must succeed, and returns its stdout and stderr together."""
    words = shlex.join(map(str, command))
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace",
                              timeout=COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"{words}: {error}") from None
    if done.returncode:
        ending = done.stdout.splitlines()[-LINES_SHOWN:]
        raise Failure("\n".join([f"exit status {done.returncode} from {words}", *ending]))
    return done.stdout


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: expected {wanted!r}, and found {found!r}")


def expect_options(config: Path, kernel: Path) -> None:
    """Checks that `kernel` has the options in `config`, which Kconfig may silently override."""
    wanted = config.read_text()
    on = set(re.findall(r"^(CONFIG_\w+)=", (kernel / ".config").read_text(), re.M))
    expect("options that stayed off", set(re.findall(r"^(CONFIG_\w+)=", wanted, re.M)) - on, set())
    expect("options that stayed on", set(re.findall(r"(CONFIG_\w+) is not", wanted)) & on, set())


class Tally:
    def __init__(self) -> None:
        self.passed = 0
        self.failed = 0

    def case(self, name: str, body: Callable[..., object], *arguments: object) -> bool:
        try:
            body(*arguments)
        except Failure as failure:
            self.fail(name, failure)
            return False
        print(f"ok {name}")
        self.passed += 1
        return True

    def fail(self, name: str, failure: Failure) -> None:
        print(f"failed: package/{name}: " + str(failure).replace("\n", "\n    "))
        self.failed += 1

    def total(self) -> bool:
        print(f"{self.passed} passed, {self.failed} failed, 0 skipped")
        return self.passed > 0 and not self.failed
