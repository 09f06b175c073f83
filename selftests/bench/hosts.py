# SPDX-License-Identifier: GPL-2.0
"""Uses two real hosts instead of guests. Each needs this checkout, built, at the same path."""

import os
import secrets
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vm import Failure
from vm.guest import Guest
from vm.pair import SETUP_SECONDS, Pair, Setup, describe, new_results_folder
from vm.stage import BUILD, HERE

ADDRESSES = ("RDS_A4", "RDS_B4", "RDS_A_TCP", "RDS_B_TCP")


class Host(Guest):
    """A real host. It has no console, and each of its jobs is one run of ssh."""

    def __init__(self, destination: str, side: str, results: Path, environment: dict[str, str]):
        # Every process of our jobs inherits this mark in its environment, so a sweep can find them.
        self.mark = secrets.token_hex(8)
        super().__init__(side, "", results,
                         environment | {"RDS_SIDE": side, "RDS_MARK": self.mark})
        self.destination = destination
        self.console.touch()

    def __str__(self) -> str:
        return f"host {self.destination}"

    def ssh(self, script: str) -> list[str]:
        return ["ssh", "-n", "-o", "BatchMode=yes", "--", self.destination,
                f"bash -c {shlex.quote(script)}"]

    def launch(self, script: Path) -> None:
        subprocess.Popen(["sh", "-c", '"$@"; echo "@@done job $?"', "sh",
                          *self.ssh(script.read_text())],
                         stdout=self.far_end.fileno(), stderr=subprocess.STDOUT)

    def request(self, line: str) -> None:
        """Serves only the request "sweep", and kills only the processes that our jobs started."""
        if line == "sweep":
            script = (f"grep -lszx RDS_MARK={self.mark} /proc/[0-9]*/environ | cut -d/ -f3 | "
                      "xargs -r kill -KILL")
            subprocess.run(self.ssh(script), stderr=subprocess.DEVNULL, timeout=SETUP_SECONDS)

    def last_words(self) -> list[str]:
        return self.output[-200:]


def environment_of(setup: Setup) -> dict[str, str]:
    if missing := [name for name in ADDRESSES if name not in os.environ]:
        raise Failure(f"set {', '.join(missing)}, as in docs/testing.md")
    return describe(setup, 1) | {name: os.environ[name] for name in ADDRESSES} | {
        "PATH": f"{BUILD}/bin:/usr/local/bin:/usr/sbin:/usr/bin", "RDS_INSIDE": f"{HERE}/inside",
        "RDS_SELFTESTS": f"{BUILD}/selftests", "RDS_RESULTS": str(BUILD),
        "RDS_REAL_HOST": "1"}


@contextmanager
def reached(destinations: Sequence[str], setup: Setup) -> Iterator[Pair]:
    """Yields the hosts with their modules loaded, and unloads those if the block succeeds."""
    environment = environment_of(setup)
    results = new_results_folder("hosts")
    pair = Pair([Host(destination, side, results, environment)
                 for side, destination in zip("ab", destinations)], results)
    pair.require("load rdma_cm", "modprobe -a rdma_cm rdma_ucm && uname -r", pair.guests)
    for host in pair.guests:
        host.environment["RDS_MODULE_DIR"] = f"{BUILD}/modules/{host.output[-1]}/net/rds"
    try:
        pair.switch_to(setup.modules)
        yield pair
    finally:
        pair.sweep()
    pair.unload(pair.guests)
